//! The scheduler's events, as the kernel records them and the host reads them.
//!
//! All cores append to one buffer, so its order is the order of events. An event that hands
//! something over is recorded before the hand-over, and one that takes something, after.

use serde::{Deserialize, Serialize};

mod buffer;

pub use buffer::{BUFFER_BYTES, Damaged, Reader, Recorder};

/// Where and when an event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// Nanoseconds since boot.
    pub time: u64,
    /// The core, from 0.
    pub core: u8,
    /// The M on that core. An idle core that serves an interrupt has none.
    pub m: Option<u32>,
    /// The P which that M holds.
    pub p: Option<u16>,
}

/// Code addresses, innermost first: the low four bytes of each, little-endian.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Stack<'a>(pub &'a [u8]);

impl Stack<'_> {
    /// The whole addresses.
    pub fn addresses(self) -> impl Iterator<Item = u64> {
        self.0.as_chunks().0.iter().map(|&low| i32::from_le_bytes(low) as u64)
    }
}

/// Something that the scheduler did. Goroutines go by their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the sentence of each variant explains its fields")]
pub enum Event<'a> {
    /// GOMAXPROCS is now `count`. This is the first event, and new Ps begin idle.
    Procs { count: u16 },
    /// The core starts to run this M.
    CoreEnter,
    /// The core stops running this M, which sleeps or waits for its turn.
    CoreLeave,
    /// M `m` is given P `p` and woken, or created. It records `ProcStart` when it gets a core.
    Wake { m: u32, p: u16 },
    /// This M starts to use `p`.
    ProcStart { p: u16 },
    /// M `m` loses `p`. Only for [`Release::Removed`] can `m` be another M than this one, and
    /// then it may still have a goroutine, or may not have recorded its `ProcStart` yet.
    ProcStop { p: u16, m: u32, why: Release },
    /// `g` is new and runnable. `parent` is 0 if the runtime made it. `name` may be empty. For a
    /// thread of `std`, the line is in the C layer, and `callers` lead to the program's.
    Create {
        g: u64,
        parent: u64,
        name: &'a str,
        file: &'a str,
        line: u32,
        #[serde(borrow)]
        callers: Stack<'a>,
    },
    /// `g` is a thread of `std`, which names itself as it starts.
    Name { g: u64, name: &'a str },
    /// `g` moves to `queue`, leaving any queue that it was in.
    Enqueue { g: u64, queue: Queue },
    /// This P's ring was full. `Enqueue` events for the `count` goroutines follow.
    Overflow { count: u32 },
    /// This P took `count` goroutines. `Enqueue` events follow for all but the one it runs.
    Steal { victim: u16, count: u32 },
    /// `g` leaves its queue and runs on this M and P.
    Run { g: u64, from: Source },
    /// `g` stops and stays runnable.
    Stop { g: u64, why: Stop },
    /// `g` parks. Inside a blocking call it may have no P, and it records no `SyscallExit`. `on` is the
    /// address of the lock that it waits for, the goroutine that it joins, or 0.
    Park { g: u64, reason: WaitReason, on: u64, stack: Stack<'a> },
    /// `g` is runnable again. `by` woke it, or is 0 for a timer or a device.
    Ready { g: u64, by: u64 },
    /// `g` has ended.
    Exit { g: u64 },
    /// `g` starts a blocking call, or goes on with one in which it had parked.
    SyscallEnter { g: u64 },
    /// `g` is back from its call. A `ProcStart` came just before if it took a P.
    SyscallExit { g: u64, how: Return },
    /// `g` uses the lock or channel at the address `on`.
    Use { g: u64, operation: Operation, on: u64, stack: Stack<'a> },
    /// `g` prints what begins with `text`.
    Print { g: u64, text: &'a [u8], stack: Stack<'a> },
    /// `g` begins to panic, and may yet recover.
    Panic { g: u64, message: &'a str, stack: Stack<'a> },
    /// The timer has found this core running `stack`, after so many [`SAMPLE_PERIOD`]s. An empty one is
    /// the scheduler.
    Sample { periods: u32, stack: Stack<'a> },
    /// The program ends: by exit, crash or timeout. It gives the last slices their length.
    End { status: u8 },
    /// After the `End` of a crash: its report's headline, and the goroutine that it is about, or 0.
    Cause { g: u64, headline: &'a str, stack: Stack<'a> },
}

/// Nanoseconds between samples. It is no round number, so that it keeps in step with no program.
pub const SAMPLE_PERIOD: u64 = 997_000;

/// What a goroutine does with a lock or a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// It has got a `Mutex`.
    Lock,
    /// It has got an `RwLock`, to read.
    ReadLock,
    /// It has got an `RwLock`, to write.
    WriteLock,
    /// It is about to let go of any of those.
    Unlock,
    /// It is about to send.
    Send,
    /// It is about to receive.
    Receive,
    /// It is about to close.
    Close,
    /// Its `select!` has sent.
    SelectSend,
    /// Its `select!` has received.
    SelectReceive,
}

/// A place where runnable goroutines wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Queue {
    /// The `runnext` slot of a P.
    Next(u16),
    /// The tail of a P's ring.
    Local(u16),
    /// The tail of the global queue.
    Global,
    /// The head of the global queue.
    GlobalFront,
    /// Wherever the program's own policy keeps it.
    Policy,
}

/// The step of the search order that found a goroutine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// The global queue's turn on every 61st tick.
    GlobalTurn,
    /// The P's `runnext`.
    Next,
    /// The P's ring.
    Local,
    /// A batch from the global queue.
    GlobalBatch,
    /// Another P.
    Stolen,
    /// The choice of the program's own policy.
    Policy,
}

/// Why a runnable goroutine stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    /// It let others go first.
    Yielded,
    /// Its slice ran out.
    Preempted,
    /// A timer or a device woke another goroutine, or the program's own policy prefers one.
    Displaced,
    /// `gomaxprocs` removed its P.
    LostProc,
}

/// Why an M lost its P.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Release {
    /// It found no work.
    Idle,
    /// sysmon took it during a long call.
    Retaken,
    /// It went to sleep inside a call.
    Blocked,
    /// `gomaxprocs` removed the P.
    Removed,
}

/// How a goroutine came back from a blocking call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Return {
    /// The call was short and its M still has the P.
    Kept,
    /// The M took the P that it had lost.
    OldProc,
    /// The M took another P.
    IdleProc,
    /// No P was free: the goroutine is runnable and goes to the global queue.
    Queued,
}

/// What a parked goroutine waits for. Go: `waitReason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitReason {
    /// A value from a channel.
    ChanReceive,
    /// A receiver, or room in a buffer.
    ChanSend,
    /// A value from a nil channel.
    ChanReceiveNil,
    /// A receiver on a nil channel.
    ChanSendNil,
    /// Any case of a `select!`.
    Select,
    /// A `select!` with no channels.
    SelectNoCases,
    /// The end of a sleep.
    Sleep,
    /// The network.
    Io,
    /// A `Mutex`.
    Mutex,
    /// An `RwLock`, to read.
    RwLockRead,
    /// An `RwLock`, to write.
    RwLockWrite,
    /// A notification.
    Condvar,
    /// A `WaitGroup`'s counter to reach zero.
    WaitGroup,
    /// The function of a `Once` to end.
    Once,
    /// Another goroutine's end.
    Join,
    /// A futex, which is under the locks and channels of `std`.
    Futex,
    /// The end of a delay that `--chaos` has chosen.
    Chaos,
}

impl WaitReason {
    /// The words that a dump shows, which are Go's where Go has them.
    pub const fn text(self) -> &'static str {
        match self {
            Self::ChanReceive => "chan receive",
            Self::ChanSend => "chan send",
            Self::ChanReceiveNil => "chan receive (nil chan)",
            Self::ChanSendNil => "chan send (nil chan)",
            Self::Futex => "futex",
            Self::Select => "select",
            Self::SelectNoCases => "select (no cases)",
            Self::Sleep => "sleep",
            Self::Io => "IO wait",
            Self::Mutex => "sync.Mutex.Lock",
            Self::RwLockRead => "sync.RWMutex.RLock",
            Self::RwLockWrite => "sync.RWMutex.Lock",
            Self::Condvar => "sync.Cond.Wait",
            Self::WaitGroup => "sync.WaitGroup.Wait",
            Self::Once => "sync.Once.Do",
            Self::Join => "join",
            Self::Chaos => "chaos delay",
        }
    }
}
