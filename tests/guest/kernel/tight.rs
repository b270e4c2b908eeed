//! The runtime's own needs when memory is nearly full. For one core on the virtual clock.

use super::support::*;
use alloc::vec::Vec;
use burrow::runtime::{gc, gosched, mem_stats};
use burrow::time::{Duration, sleep};
use burrow::{Builder, go};
use core::hint::black_box;

/// Takes all free memory but for `bytes`.
fn leave_free(bytes: usize) -> Vec<u8> {
    gc();
    black_box(Vec::with_capacity(mem_stats().free - bytes))
}

/// A heap of this many would take 6 MiB more if it doubled.
#[burrow::test]
fn the_timer_heap_grows_in_small_steps() {
    let start = |_| {
        Builder::new().go(|| sleep(Duration::from_secs(100))).unwrap();
        gosched();
    };
    (0..131_000).for_each(start);
    let _ballast = leave_free(5 * MIB);
    (0..200).for_each(|_| _ = go(|| sleep(Duration::from_secs(100))));
    sleep(Duration::from_secs(101));
}

/// A queue of this many would take 4 MiB more if it doubled. Preemption must be off,
/// or they would run before it was that long.
#[burrow::test]
fn so_does_the_global_queue() {
    (0..262_000).for_each(|_| _ = go(|| {}));
    let _ballast = leave_free(3 * MIB);
    (0..1000).for_each(|_| _ = go(|| {}));
}

#[burrow::test]
fn waking_a_crowd_takes_linear_time() {
    let [few, many] = [10_000, 100_000].map(|count| {
        let crowd = Crowd::park(count);
        let _ballast = leave_free(4 * MIB);
        timed(|| crowd.wake())
    });
    assert!(many < 13 * few, "ten times as many took {many:?}, after {few:?}");
}
