//! The tests of the lab on run queues.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use alloc::vec::Vec;
use burrow::runtime::{gomaxprocs, gosched, stats};
use burrow::{go, scope};
use support::*;

cases![
    a_new_goroutine_runs,
    the_ring_is_first_in_first_out,
    the_newest_goroutine_runs_first,
    a_full_ring_overflows_by_half,
    the_global_queue_has_every_61st_turn,
    an_empty_ring_takes_a_batch,
    owner_and_thieves_never_take_the_same,
    the_trace_tells_the_truth,
];

#[burrow::main]
fn main() {
    report_passed(run_case());
}

/// Starts `count` goroutines, waits, and returns the order in which they ran.
fn order_of(count: usize) -> Vec<usize> {
    let log = &Log::with_room(count);
    scope(|s| (0..count).for_each(|number| _ = s.go(move || log.note(number))));
    log.has_each_once();
    log.read()
}

fn a_new_goroutine_runs() {
    assert_eq!(go(|| 6 * 7).join(), 42);
}

fn the_ring_is_first_in_first_out() {
    // In all, these go round the ring twice.
    for _ in 0..6 {
        let mut order = order_of(100);
        order.retain(|&number| number != 99);
        assert!(order.is_sorted(), "but for the last, they must run as started: {order:?}");
    }
}

fn the_newest_goroutine_runs_first() {
    let order = order_of(5);
    assert!(order == [4, 0, 1, 2, 3], "five goroutines ran as {order:?}, not [4, 0, 1, 2, 3]");
}

fn a_full_ring_overflows_by_half() {
    let log = &Log::with_room(258);
    scope(|s| {
        let start = |number| _ = s.go(move || log.note(number));
        (0..257).for_each(start);
        let early = stats().global_queue;
        assert!(early == 0, "257 fit in the ring and runnext, but {early} overflowed");
        start(257);
        let moved = stats().global_queue;
        assert!(moved == 129, "the 258th must send 129 to the global queue, and sent {moved}");
        assert!(stats().overflows == 1, "the overflow must be counted once");
    });
    log.has_each_once();
    let order = log.read();
    let place = |wanted| order.iter().position(|&number| number == wanted);
    assert!(place(255) < place(127), "the older half must be the one that moves");
    assert!(place(127) < place(256), "the goroutine that did not fit must go behind that half");
}

fn the_global_queue_has_every_61st_turn() {
    let log = &Log::with_room(250);
    scope(|s| {
        (0..250).for_each(|number| _ = s.go(move || log.note(number)));
        // This goroutine waits in the global queue, while the ring stays busy.
        let turns = [(); 3].map(|()| {
            gosched();
            log.count()
        });
        assert!(turns[0] <= 62, "{} goroutines ran before the global queue's turn", turns[0]);
        let between = turns[2] - turns[1];
        assert!(between == 60, "{between} ran between two of the global queue's turns, not 60");
    });
}

/// Runs `count` goroutines on this P, and returns the global queue's length before and after the
/// largest batch.
fn largest_batch(count: usize) -> (usize, usize) {
    let lengths = &Log::with_room(count);
    scope(|s| (0..count).for_each(|_| _ = s.go(|| lengths.note(stats().global_queue))));
    let lengths = lengths.read();
    let steps = lengths.windows(2).map(|pair| (pair[0], pair[1]));
    steps.max_by_key(|(before, after)| before.saturating_sub(*after)).unwrap()
}

fn an_empty_ring_takes_a_batch() {
    gomaxprocs(1);
    let (before, after) = largest_batch(700);
    assert!(before - after == 128, "one P took {} of {before}, not 128", before - after);

    gomaxprocs(2);
    // Preemption is off, so the other P does nothing else.
    let other = Background::spinner();
    assert!(spin_within(ms(5), || other.steps() > 0), "the second P found no work");
    let (before, after) = largest_batch(258);
    assert!(before - after == before / 2 + 1, "one P of two took {} of {before}", before - after);
}

fn owner_and_thieves_never_take_the_same() {
    spawn_in_bursts(10_000);
    let events = events_of(|| spawn_in_bursts(500));
    let is_stolen = |event: &Event| matches!(event, Event::Run { from: Source::Stolen, .. });
    assert!(events.iter().any(is_stolen), "on 4 Ps, no goroutine was run from Source::Stolen");
}

fn the_trace_tells_the_truth() {
    let mut ids = Vec::new();
    let events = events_of(|| scope(|s| ids.extend((0..258).map(|_| s.go(|| ()).id()))));
    let enqueue = |index: usize, queue| Event::Enqueue { g: ids[index], queue };
    let local = Queue::Local(0);
    expect(&events, [enqueue(0, Queue::Next(0)), enqueue(1, Queue::Next(0)), enqueue(0, local)]);
    expect(&events, [Event::Overflow { count: 129 }, enqueue(0, Queue::Global)]);
    expect(&events, [enqueue(100, Queue::Global), enqueue(100, local)]);
    let run = |index: usize, from| Event::Run { g: ids[index], from };
    expect(&events, [run(257, Source::Next), run(128, Source::Local)]);
    expect(&events, [run(0, Source::GlobalTurn)]);
    let is_batch = |event: &Event| matches!(event, Event::Run { from: Source::GlobalBatch, .. });
    assert!(events.iter().any(is_batch), "no goroutine is said to come from Source::GlobalBatch");
}
