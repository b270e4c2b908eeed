//! Memory comes back. For the virtual clock, on which waiting for the background costs nothing.

use super::support::*;
use alloc::vec;
use alloc::vec::Vec;
use burrow::runtime::{gc, mem_stats, stats};
use burrow::time::sleep;
use burrow::{chan, go};
use core::hint::black_box;

fn wait_for_the_background() {
    sleep(ms(10_000));
}

/// `waste` leaves at least `bytes` in use for nothing. Each kind of scavenging must return them.
fn returns<T>(bytes: usize, waste: impl Fn() -> T) {
    for (how, scavenge) in [("gc", gc as fn()), ("the background", wait_for_the_background)] {
        gc();
        let before = mem_stats();
        let _kept = waste();
        assert!(mem_stats().in_use >= before.in_use + bytes, "{before:?}\n{:?}", mem_stats());
        scavenge();
        let after = mem_stats();
        assert!(after.in_use < before.in_use + bytes / 8, "by {how}:\n{before:?}\n{after:?}");
    }
}

#[burrow::test]
fn cached_stacks_return() {
    returns(4 * MIB, || Crowd::park(1024).wake());
}

#[burrow::test]
fn the_unused_pages_of_a_live_stack_return() {
    returns(2 * MIB, || descend(2 * MIB, &mut || {}));
    returns(200 * KIB, || {
        let (sender, receiver) = chan::bounded(0);
        go(move || {
            descend(200 * KIB, &mut || {});
            receiver.iter().count()
        });
        sender.send(()).unwrap();
        sender
    });
}

#[burrow::test]
fn free_heap_spans_return() {
    let sizes = (16..2000).step_by(16).chain([3000]);
    returns(250 * KIB, || {
        black_box(sizes.clone().map(|size| vec![vec![1_u8; size]; 20]).collect::<Vec<_>>());
    });
}

#[burrow::test]
fn a_long_parked_goroutine_is_small() {
    const COUNT: usize = 20_000;
    gc();
    let before = mem_stats();
    let crowd = Crowd::park(COUNT as u64);
    wait_for_the_background();
    let each = (mem_stats().in_use - before.in_use) / COUNT;
    assert!(each <= 1350, "{each} bytes each:\n{before:?}\n{:?}", mem_stats());
    crowd.wake();
}

#[burrow::test]
fn it_rests_when_the_program_does() {
    let before = stats().scavenges;
    sleep(FOR_EVER);
    assert!((1..=3).contains(&(stats().scavenges - before)), "{before}, then {:?}", stats());
}
