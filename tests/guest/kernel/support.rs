//! What several groups of tests need.
#![allow(dead_code, reason = "the tests use one part, and the cases another")]

#[path = "../../../labs/support.rs"]
mod shared;

use alloc::sync::Arc;
use burrow::runtime::{current_cpu, num_cpu};
use burrow::time::Duration;
use burrow::{chan, go};
use core::hint::black_box;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
pub use shared::*;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const FOR_EVER: Duration = Duration::from_secs(1000);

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

pub fn run_on_every_core() {
    let (seen, all) = (AtomicU64::new(0), u64::MAX >> (64 - num_cpu()));
    in_parallel(num_cpu(), |_| {
        spin_until(|| seen.fetch_or(1 << current_cpu(), SeqCst) == all);
    });
}
