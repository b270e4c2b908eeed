//! The tests of the lab on work stealing. Preemption is off, so a goroutine that spins keeps its P.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use alloc::vec::Vec;
use burrow::runtime::{gomaxprocs, stats};
use burrow::{Scope, chan, go, scope};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use support::*;

cases![
    an_idle_p_takes_work,
    a_thief_takes_the_older_half,
    half_is_rounded_up,
    runnext_is_stolen_last,
    a_thief_goes_on_without_a_nap,
    a_pair_stays_on_one_core,
    work_reaches_every_core,
    victims_are_chosen_at_random,
    stolen_goroutines_run_once,
    the_trace_tells_the_truth,
];

#[burrow::main]
fn main() {
    report_passed(run_case());
}

const TIME_LIMIT: burrow::time::Duration = ms(5);

/// Queues `in_ring` goroutines and one in `runnext`, and only then lets a thief in. Returns the
/// order in which it ran the first `wanted`, and how many it took at first.
fn theft(in_ring: usize, wanted: usize) -> (Vec<usize>, u64) {
    gomaxprocs(1);
    let (log, first_haul) = (&Log::with_room(in_ring + 1), &AtomicU64::new(0));
    let before = stats().stolen;
    scope(|s| {
        for number in 0..=in_ring {
            s.go(move || {
                _ = first_haul.compare_exchange(0, stats().stolen - before, SeqCst, SeqCst);
                log.note(number);
            });
        }
        gomaxprocs(2);
        let is_done = spin_within(TIME_LIMIT, || log.count() >= wanted);
        assert!(is_done, "of {wanted} goroutines on a busy P, the idle P ran {}", log.count());
    });
    log.has_each_once();
    (log.read()[..wanted].to_vec(), first_haul.load(SeqCst))
}

fn an_idle_p_takes_work() {
    theft(8, 1);
}

fn a_thief_takes_the_older_half() {
    let (order, haul) = theft(20, 10);
    assert!(haul == 10, "from a ring of 20, stats() says that the thief took {haul}");
    let expected = [9, 0, 1, 2, 3, 4, 5, 6, 7, 8];
    assert!(order == expected, "the thief ran {order:?}, not {expected:?}");
}

fn half_is_rounded_up() {
    for (in_ring, half) in [(5, 3), (1, 1), (255, 128)] {
        let (order, _) = theft(in_ring, 1);
        let first = order[0];
        assert!(
            first == half - 1,
            "of {in_ring}, the thief must run number {}, not {first}",
            half - 1
        );
    }
}

fn runnext_is_stolen_last() {
    let (order, _) = theft(6, 7);
    assert!(order[6] == 6, "number 6 was in runnext, and the thief ran {order:?}");
    assert!(stats().stolen == 7, "7 were stolen, and stats() counts {}", stats().stolen);
}

fn a_thief_goes_on_without_a_nap() {
    let before = stats().wakeups;
    theft(200, 200);
    let wakeups = stats().wakeups - before;
    assert!(wakeups <= 3, "to empty one ring, Ms had to be woken {wakeups} times");
}

fn a_pair_stays_on_one_core() {
    const ROUNDS: u64 = 2000;
    // Never to steal from `runnext` is no way to pass.
    theft(0, 1);
    let ((ping, pinged), (pong, ponged)) = (chan::bounded(0), chan::bounded(0));
    go(move || pinged.iter().for_each(|()| pong.send(()).unwrap()));
    let before = stats().steals;
    for _ in 0..ROUNDS {
        ping.send(()).unwrap();
        ponged.recv().unwrap();
    }
    let steals = stats().steals - before;
    assert!(steals <= 10, "two goroutines that take turns were pulled apart {steals} times");
}

fn work_reaches_every_core() {
    let started = AtomicU64::new(0);
    let running = || started.load(SeqCst);
    in_parallel(4, |_| {
        started.fetch_add(1, SeqCst);
        assert!(spin_within(TIME_LIMIT, || running() == 4), "on 4 Ps, {} loops ran", running());
    });
}

/// Two busy Ps each queue 64 goroutines for a third. Returns how often it changed its victim.
fn changes_of_victim() -> usize {
    gomaxprocs(2);
    let log = &Log::with_room(128);
    let [started, may_fill, filled] = &[false; 3].map(AtomicBool::new);
    let wait_for = |done: &dyn Fn() -> bool| {
        assert!(spin_within(TIME_LIMIT, done), "work waited beside an idle P");
    };
    fn fill<'scope>(s: &'scope Scope<'scope, '_>, log: &'scope Log, victim: usize) {
        (0..64).for_each(|_| _ = s.go(move || log.note(victim)));
    }
    scope(|s| {
        s.go(|| {
            started.store(true, SeqCst);
            wait_for(&|| may_fill.load(SeqCst));
            fill(s, log, 1);
            filled.store(true, SeqCst);
            wait_for(&|| log.count() == 128);
        });
        wait_for(&|| started.load(SeqCst));
        fill(s, log, 0);
        may_fill.store(true, SeqCst);
        wait_for(&|| filled.load(SeqCst));
        gomaxprocs(3);
        wait_for(&|| log.count() == 128);
    });
    // The last two were in `runnext`.
    log.read()[..126].windows(2).filter(|pair| pair[0] != pair[1]).count()
}

fn victims_are_chosen_at_random() {
    let is_mixed = (0..8).any(|_| changes_of_victim() > 1);
    assert!(is_mixed, "8 times in a row, the thief emptied one ring before it tried the other");
}

fn stolen_goroutines_run_once() {
    spawn_in_bursts(10_000);
    assert!(stats().steals > 0, "stats() counts no steal");
}

fn the_trace_tells_the_truth() {
    let events = events_of(|| drop(theft(5, 6)));
    let is_queued = |it: &&Event| matches!(it, Event::Enqueue { queue: Queue::Local(1), .. });
    let queued: Vec<_> = events.iter().filter(is_queued).copied().collect();
    assert!(queued.len() == 2, "the thief has queued two goroutines, and the trace has {queued:?}");
    let steal = |count| Event::Steal { victim: 0, count };
    expect(&events, [steal(3), queued[0], queued[1], steal(1), steal(1), steal(1)]);
}
