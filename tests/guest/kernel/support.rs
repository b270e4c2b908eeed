//! What several groups of checks need.

use alloc::sync::Arc;
use alloc::vec::Vec;
use burrow::time::{Duration, Instant, sleep};
use burrow::{JoinHandle, chan, go, scope};
use core::hint::{black_box, spin_loop};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const SLICE: Duration = ms(10);
pub const FOR_EVER: Duration = Duration::from_secs(1000);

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

/// Calls `bottom` under at least `bytes` of stack, and checks the frames on the way back.
#[inline(never)]
pub fn descend(bytes: usize, bottom: &mut dyn FnMut()) {
    let mut frame = [bytes; KIB / size_of::<usize>()];
    black_box(&mut frame);
    match bytes.checked_sub(KIB) {
        Some(rest) => descend(rest, bottom),
        None => bottom(),
    }
    assert!(frame.iter().all(|&word| word == bytes), "a frame changed");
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
}

impl Drop for Background {
    fn drop(&mut self) {
        self.state.0.store(true, SeqCst);
        self.goroutine.take().unwrap().join();
    }
}

/// Goroutines that each start the next, until this is dropped.
pub struct SpawnChain(Arc<AtomicBool>);

impl SpawnChain {
    pub fn start() -> Self {
        fn link(stop: Arc<AtomicBool>) {
            if !stop.load(SeqCst) {
                go(|| link(stop));
            }
        }
        let stop = Arc::new(AtomicBool::new(false));
        link(stop.clone());
        Self(stop)
    }
}

impl Drop for SpawnChain {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Goroutines that wait on one channel, each with a number on its stack.
pub struct Crowd {
    gate: chan::Sender<()>,
    sum: Arc<AtomicU64>,
    count: u64,
}

impl Crowd {
    /// Returns once all have started.
    pub fn park(count: u64) -> Self {
        let (gate, opened) = chan::bounded(0);
        let sum = Arc::new(AtomicU64::new(0));
        for number in 1..=count {
            let (opened, sum) = (opened.clone(), sum.clone());
            go(move || {
                let kept = black_box(&number);
                sum.fetch_add(1, SeqCst);
                opened.recv().unwrap_err();
                sum.fetch_add(*kept, SeqCst);
            });
        }
        sleep_until(|| sum.load(SeqCst) == count);
        Self { gate, sum, count }
    }

    /// Checks that each wakes once, with its number.
    pub fn wake(self) {
        self.gate.close();
        sleep_until(|| Arc::strong_count(&self.sum) == 1);
        assert_eq!(self.sum.load(SeqCst), self.count + self.count * (self.count + 1) / 2);
    }
}
