//! G: a goroutine. Who may run one is the subject of [`rights`](super::rights).

use super::{panic::Unwinding, site::Site, timer::Place, times::Stamps};
use crate::machine::{PreemptGuard, clock::Nanos, context::Context, cpu};
use crate::memory::{stack::Stack, stack_pool};
use alloc::sync::Arc;
use burrow_abi::trace::WaitReason;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use core::{cell::Cell, ops::Deref, ptr, ptr::NonNull};

/// The numbers are Go's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// In a queue.
    Runnable = 1,
    /// On an M that has a P.
    Running = 2,
    /// On an M, inside `runtime::syscall`.
    Syscall = 3,
    /// Parked.
    Waiting = 4,
}

/// What can be unusual about a goroutine. Each is a bit of one byte, so one test finds that none is set.
#[derive(Clone, Copy)]
pub enum Flag {
    /// It is inside `runtime::syscall`, even if it is parked there.
    InCall = 1,
    /// The scavenger has seen it parked, and it has not run since.
    SeenParked = 2,
    /// The scavenger may have taken its stack's last page away.
    Frozen = 4,
    /// Its [times](super::times) are measured.
    Timed = 16,
}

/// One more such bit: it has never run, so it needs a stack and a first frame.
const NEW: u8 = 8;

/// Who a goroutine is.
#[derive(Clone)]
pub struct Identity {
    pub id: u64,
    /// The id of its creator, or 0.
    pub parent: u64,
    pub name: Option<Arc<str>>,
    pub site: Site,
}

/// The fields that every switch touches come first, so that they share a cache line.
#[repr(C)]
pub struct Goroutine {
    // For anyone.
    state: AtomicU8,
    /// Of all who could end this wait, one has won the right to. Go: `selectDone`.
    pub(super) claimed: AtomicBool,

    // For its holder: the M that runs it, the queue that it is in, or the one who wakes it.
    pub reason: Cell<WaitReason>,
    flags: Cell<u8>,
    /// Only a [custom](super::custom) policy looks at this.
    pub priority: Cell<i8>,
    pub context: Context,
    pub cpu_time: Cell<Nanos>,
    /// `None` until it first runs.
    stack: Cell<Option<Stack>>,
    /// While it waits for a lock or a goroutine: where the id of the one that it waits for is.
    pub waits_for: Cell<*const AtomicU64>,
    pub unwinding: Unwinding,
    pub stamps: Stamps,
    /// For a custom policy: its own word, and the CPU time at which it last picked this goroutine.
    pub picked: Cell<(u64, Nanos)>,
    /// Where the C layer keeps its thread-locals, once it has any.
    #[cfg(feature = "std")]
    pub locals: Cell<*const ()>,

    // Under the lock of a timer heap.
    pub timeout: Place,

    // These never change, but for the name that a thread of `std` gives itself as it starts.
    entry: extern "C" fn() -> !,
    pub identity: Identity,
}

impl Goroutine {
    #[inline]
    pub fn new(identity: Identity, entry: extern "C" fn() -> !, stack: Option<Stack>) -> Self {
        Self {
            state: AtomicU8::new(State::Runnable as u8),
            claimed: AtomicBool::new(false),
            reason: Cell::new(WaitReason::Sleep),
            flags: Cell::new(NEW),
            priority: Cell::new(0),
            context: Context::new(),
            cpu_time: Cell::new(0),
            stack: Cell::new(stack),
            waits_for: Cell::new(ptr::null()),
            unwinding: Unwinding::default(),
            stamps: Stamps::default(),
            picked: Cell::new((0, 0)),
            #[cfg(feature = "std")]
            locals: Cell::new(ptr::null()),
            timeout: Place::new(),
            entry,
            identity,
        }
    }

    /// One that stands for code which runs outside the scheduler's loop, on `stack`.
    pub fn stand_in(identity: Identity, stack: Stack) -> Self {
        extern "C" fn never() -> ! {
            unreachable!("it is in no queue")
        }
        let (state, flags) = (AtomicU8::new(State::Running as u8), Cell::new(0));
        Self { state, flags, ..Self::new(identity, never, Some(stack)) }
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.identity.id
    }

    #[inline]
    pub fn stack(&self) -> Option<Stack> {
        self.stack.get()
    }

    pub fn is_new(&self) -> bool {
        self.flags.get() & NEW != 0
    }

    pub(super) fn has_flags(&self) -> bool {
        self.flags.get() != 0
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.get() & flag as u8 != 0
    }

    pub fn mark(&self, flag: Flag, is_set: bool) {
        self.flags.update(|flags| if is_set { flags | flag as u8 } else { flags & !(flag as u8) });
    }

    /// The acquire pairs with [`Self::set_state`]: whoever sees `Waiting` sees the saved context.
    #[inline]
    pub fn state(&self) -> State {
        match self.state.load(Acquire) {
            1 => State::Runnable,
            2 => State::Running,
            3 => State::Syscall,
            _ => State::Waiting,
        }
    }

    #[inline]
    pub(super) fn set_state(&self, new: State) {
        self.state.store(new as u8, Release);
    }

    #[inline(always)]
    pub(super) fn become_runnable(&self) {
        if self.has(Flag::Timed) {
            self.stamps.note_runnable();
        }
        self.set_state(State::Runnable);
    }

    /// Moves a goroutine that is on an M from `Running` to `Syscall`, or back.
    #[inline]
    pub fn set_syscall(&self, is_syscall: bool) {
        debug_assert_eq!(self.state(), if is_syscall { State::Running } else { State::Syscall });
        self.set_state(if is_syscall { State::Syscall } else { State::Running });
    }

    /// Gives a goroutine that is about to run a stack that it can run on.
    #[inline(always)]
    pub(super) fn prepare_stack(&self, guard: &PreemptGuard) {
        if self.is_new() {
            let stack = self.stack().unwrap_or_else(|| stack_pool::take_default(guard));
            self.stack.set(Some(stack));
            stack.owner.store(ptr::from_ref(self).cast_mut().cast(), Relaxed);
            // SAFETY: the stack is this goroutine's alone, and unused so far.
            unsafe { self.context.prepare(stack.top(), self.entry) };
        } else if self.has(Flag::Frozen) {
            self.stack().inspect(|stack| stack.thaw());
        }
        self.flags.update(|flags| flags & (Flag::InCall as u8 | Flag::Timed as u8));
    }
}

/// A goroutine, as its own code sees it. It is not `Send`, so it cannot be left where it would outlive
/// that code.
#[derive(Clone, Copy)]
pub struct Current(pub(super) NonNull<Goroutine>);

impl Deref for Current {
    type Target = Goroutine;

    #[inline(always)]
    fn deref(&self) -> &Goroutine {
        // SAFETY: a goroutine outlives its own code.
        unsafe { self.0.as_ref() }
    }
}

/// The goroutine whose code is running. `None` in the scheduler and in interrupt work.
#[inline(always)]
pub fn try_current() -> Option<Current> {
    NonNull::new(cpu::goroutine().cast()).map(Current)
}

#[inline(always)]
pub fn current() -> Current {
    try_current().expect("only a goroutine gets here")
}
