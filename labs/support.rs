//! What the tests of all labs share.
#![allow(dead_code, reason = "each lab uses a part")]

use alloc::sync::Arc;
use alloc::vec::Vec;
use burrow::time::{Duration, Instant, sleep};
use burrow::{Builder, JoinHandle, env, eprintln, go, println, process, scope};
use core::hint::{black_box, spin_loop};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

#[allow(unused_imports, reason = "each lab uses a part")]
pub use burrow::__private::trace::{
    Event, Queue, Release, Return, Source, Stack, Stop, WaitReason,
};

pub const SLICE: Duration = ms(10);

/// The grader puts a text of its own here, so that only a test that runs to its end can print it.
const RECEIPT: &str = "passed";

/// Defines `run_case`, which calls the function that the program's first argument names. It is for
/// what `#[burrow::test]` cannot do: a case has the whole program, and is judged from outside.
#[macro_export]
macro_rules! cases {
    ($($case:path),* $(,)?) => {
        fn run_case() -> &'static str {
            support::run_one_of(&[$((stringify!($case), $case)),*])
        }
    };
}

pub fn run_one_of(cases: &[(&'static str, fn())]) -> &'static str {
    let wanted = env::args().nth(1).unwrap_or_default();
    let Some((name, case)) = cases.iter().find(|(name, _)| *name == wanted) else {
        eprintln!("Name one of these after `--`:");
        cases.iter().for_each(|(name, _)| eprintln!("  {name}"));
        process::exit(2);
    };
    case();
    name
}

/// Tells the grader that a test has run to its end.
pub fn report_passed(test: &str) {
    println!("{test} {RECEIPT}");
}

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn us(count: u64) -> Duration {
    Duration::from_micros(count)
}

pub fn sleep_until(done: impl Fn() -> bool) {
    while !done() {
        sleep(ms(1));
    }
}

/// Never gives the scheduler a chance.
pub fn spin_until(done: impl Fn() -> bool) {
    while !done() {
        (0..500).for_each(|step| _ = black_box(step));
        spin_loop();
    }
}

pub fn spin_for(duration: Duration) {
    let deadline = Instant::now() + duration;
    spin_until(|| Instant::now() >= deadline);
}

pub fn timed(f: impl FnOnce()) -> Duration {
    let start = Instant::now();
    f();
    start.elapsed()
}

/// Starts a goroutine with a priority.
#[track_caller]
pub fn at<T: Send + 'static>(
    priority: i8,
    f: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    Builder::new().priority(priority).go(f).unwrap()
}

/// Runs `f`, and returns the events that a trace would show meanwhile, without their stacks. The kernel
/// must be a checked build.
pub fn events_of(f: impl FnOnce()) -> Vec<Event<'static>> {
    const ROOM: usize = 8192;
    static mut EVENTS: [MaybeUninit<Event>; ROOM] = [MaybeUninit::uninit(); _];
    static BEGUN: AtomicUsize = AtomicUsize::new(ROOM);
    static WRITTEN: AtomicUsize = AtomicUsize::new(0);
    fn keep(event: &Event) {
        let event = match *event {
            Event::Park { g, reason, on, .. } => Event::Park { g, reason, on, stack: Stack(&[]) },
            Event::Wake { m, p } => Event::Wake { m, p },
            Event::ProcStop { p, m, why } => Event::ProcStop { p, m, why },
            Event::Enqueue { g, queue } => Event::Enqueue { g, queue },
            Event::Overflow { count } => Event::Overflow { count },
            Event::Steal { victim, count } => Event::Steal { victim, count },
            Event::Run { g, from } => Event::Run { g, from },
            Event::Stop { g, why } => Event::Stop { g, why },
            Event::Ready { g, by } => Event::Ready { g, by },
            Event::SyscallEnter { g } => Event::SyscallEnter { g },
            Event::SyscallExit { g, how } => Event::SyscallExit { g, how },
            _ => return,
        };
        if let index @ ..ROOM = BEGUN.fetch_add(1, SeqCst) {
            // SAFETY: each index has one writer, and is read only once it is counted below.
            unsafe { EVENTS[index] = MaybeUninit::new(event) };
            WRITTEN.fetch_add(1, SeqCst);
        }
    }
    // SAFETY: it only copies.
    unsafe { burrow::__private::watch(keep) };
    WRITTEN.store(0, SeqCst);
    BEGUN.store(0, SeqCst);
    f();
    let count = BEGUN.swap(ROOM, SeqCst).min(ROOM);
    spin_until(|| WRITTEN.load(SeqCst) == count);
    // SAFETY: these have been written, and no more will be.
    (0..count).map(|index| unsafe { EVENTS[index].assume_init() }).collect()
}

/// Checks that these are among the `events`, in this order.
#[track_caller]
pub fn expect(events: &[Event], wanted: impl IntoIterator<Item = Event<'static>>) {
    let mut rest = events;
    for event in wanted {
        let Some(index) = rest.iter().position(|it| *it == event) else {
            panic!("the trace lacks {event:?}, and goes on with {:?}", &rest[..rest.len().min(8)]);
        };
        rest = &rest[index + 1..];
    }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// Runs `f(0)` to `f(count - 1)`, each in a goroutine.
pub fn in_parallel<T: Send>(count: usize, f: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let f = &f;
    scope(|s| {
        let all: Vec<_> = (0..count).map(|index| s.go(move || f(index))).collect();
        all.into_iter().map(|goroutine| goroutine.join()).collect()
    })
}

/// Spins until `done`, and returns false if that takes longer than `limit`.
pub fn spin_within(limit: Duration, done: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    spin_until(|| done() || Instant::now() >= deadline);
    done()
}

/// Numbers in the order in which goroutines noted them. It takes no lock, and never blocks.
pub struct Log {
    entries: Vec<AtomicUsize>,
    len: AtomicUsize,
}

impl Log {
    pub fn with_room(count: usize) -> Self {
        Self { entries: (0..count).map(|_| 0.into()).collect(), len: 0.into() }
    }

    pub fn note(&self, number: usize) {
        let entry = self.entries.get(self.len.fetch_add(1, SeqCst));
        entry.expect("a goroutine ran twice").store(number, SeqCst);
    }

    pub fn count(&self) -> usize {
        self.len.load(SeqCst)
    }

    pub fn read(&self) -> Vec<usize> {
        self.entries[..self.count()].iter().map(|entry| entry.load(SeqCst)).collect()
    }

    /// Checks that it holds each number that it has room for, once.
    pub fn has_each_once(&self) {
        let mut numbers = self.read();
        numbers.sort();
        let room = self.entries.len();
        assert!(numbers.into_iter().eq(0..room), "of {room}, some were lost or came twice");
    }
}

/// Starts goroutines in bursts of many sizes, and checks that each runs once.
pub fn spawn_in_bursts(total: usize) {
    let log = &Log::with_room(total);
    let mut numbers = 0..total;
    for size in [2, 3, 7, 40, 300].into_iter().cycle() {
        scope(|s| {
            numbers.by_ref().take(size).for_each(|number| _ = s.go(move || log.note(number)))
        });
        if numbers.is_empty() {
            return log.has_each_once();
        }
    }
}

/// A goroutine that repeats a step until this is dropped.
pub struct Background {
    state: Arc<(AtomicBool, AtomicU64)>,
    goroutine: Option<JoinHandle<()>>,
}

impl Background {
    pub fn repeat(mut step: impl FnMut() + Send + 'static) -> Self {
        let state = Arc::new((AtomicBool::new(false), AtomicU64::new(0)));
        let shared = state.clone();
        let goroutine = go(move || {
            let (stop, steps) = &*shared;
            while !stop.load(SeqCst) {
                step();
                steps.fetch_add(1, SeqCst);
            }
        });
        Self { state, goroutine: Some(goroutine) }
    }

    /// One that only preemption can stop.
    pub fn spinner() -> Self {
        Self::repeat(|| spin_for(us(10)))
    }

    pub fn steps(&self) -> u64 {
        self.state.1.load(SeqCst)
    }

    /// Tells it to end, and does not wait for that.
    pub fn stop(&self) {
        self.state.0.store(true, SeqCst);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop();
        self.goroutine.take().unwrap().join();
    }
}
