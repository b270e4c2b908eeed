//! The tests of the lab on priorities. On one P, a goroutine that is started with a higher priority than its
//! creator's runs until it blocks before `at` returns.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use alloc::vec::Vec;
use burrow::policy::Priority;
use burrow::runtime::{cpu_time, priority, set_policy, set_priority};
use burrow::sync::Mutex;
use burrow::time::{Instant, sleep};
use burrow::{JoinHandle, chan};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use support::*;

cases![
    the_highest_runs_first,
    a_higher_priority_preempts,
    equals_take_turns,
    the_highest_have_all_the_ps,
    a_mutex_goes_to_the_highest_waiter,
    a_holder_inherits,
    a_runnable_holder_moves_up,
    each_mutex_gives_its_own,
    inheritance_is_nested,
    a_waiter_that_inherits_moves_up,
    the_holder_can_change_unseen,
    a_deadlock_stops_nobody_else,
];

#[burrow::main]
fn main() {
    set_policy(Priority::default());
    report_passed(run_case());
}

static MUTEXES: [Mutex<()>; 8] = [const { Mutex::new(()) }; _];

/// Counts its calls, from 0.
fn next_place() -> usize {
    static PLACE: AtomicUsize = AtomicUsize::new(0);
    PLACE.fetch_add(1, SeqCst)
}

/// Starts a goroutine that holds these mutexes at once, and returns its place among those that have.
fn locker(
    priority: i8,
    mutexes: impl IntoIterator<Item = usize> + Send + 'static,
) -> JoinHandle<usize> {
    at(priority, || {
        let _held = Vec::from_iter(mutexes.into_iter().map(|index| MUTEXES[index].lock()));
        next_place()
    })
}

#[track_caller]
fn has_priority(expected: i8, when: &str) {
    let priority = priority();
    assert!(priority == expected, "{when}, the priority is {priority}, not {expected}");
}

fn the_highest_runs_first() {
    set_priority(i8::MAX);
    let places = [0, -128, 5, 0, 126, 5, -1].map(|it| at(it, next_place)).map(JoinHandle::join);
    assert!(
        places == [3, 6, 1, 4, 0, 2, 5],
        "0, -128, 5, 0, 126, 5 and -1 came in the places {places:?}"
    );
}

fn a_higher_priority_preempts() {
    assert!(at(1, || ()).is_finished(), "a new goroutine of a higher priority must run at once");
    assert!(!at(0, || ()).is_finished(), "one of the same priority must wait");
    let sleeper = at(1, || timed(|| sleep(ms(1))));
    spin_for(ms(3));
    let slept = sleeper.join();
    assert!(slept < us(1300), "above a loop, a sleep of 1 ms took {slept:?}");
}

fn equals_take_turns() {
    set_priority(1);
    let deadline = Instant::now() + ms(60);
    let run = move || (Instant::now(), spin_until(|| Instant::now() >= deadline), cpu_time());
    let [first, second, third, low] = [0, 0, 0, -1].map(|it| at(it, run)).map(JoinHandle::join);
    let (slice, shares) = (second.0 - first.0, [first.2, second.2, third.2]);
    assert!((us(9_500)..ms(11)).contains(&slice), "the first turn took {slice:?}");
    assert!(
        shares.iter().all(|it| (ms(15)..ms(25)).contains(it)),
        "of 60 ms, equals got {shares:?}"
    );
    assert!(low.0 >= deadline, "a lower priority ran while higher ones were runnable");
}

fn the_highest_have_all_the_ps() {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    let loops = [(); 6].map(|()| Background::spinner());
    let (gate, closed) = chan::bounded::<()>(0);
    let steps = move || loops.iter().map(Background::steps).sum::<u64>();
    set_priority(2);
    let high = [(); 3].map(|()| closed.clone()).map(|closed| {
        at(1, move || {
            _ = closed.recv();
            RUNNING.fetch_add(1, SeqCst);
            spin_until(|| RUNNING.load(SeqCst) == 0);
        })
    });
    sleep(ms(2));
    drop(gate);
    assert!(
        spin_within(ms(3), || RUNNING.load(SeqCst) == 3),
        "a loop kept its P from a higher priority"
    );
    let before = steps();
    spin_for(ms(15));
    assert!(steps() == before, "a low loop ran, though four higher goroutines wanted four Ps");
    RUNNING.store(0, SeqCst);
    _ = high.map(JoinHandle::join);
}

fn a_mutex_goes_to_the_highest_waiter() {
    let held = MUTEXES[0].lock();
    let waiters = [1, 3, 2, 3, 1].map(|it| (locker(it, [0]), sleep(us(50))).0);
    drop(held);
    let places = waiters.map(JoinHandle::join);
    assert!(places == [3, 0, 2, 1, 4], "waiters of 1, 3, 2, 3 and 1 came in the places {places:?}");
}

fn a_holder_inherits() {
    let held = MUTEXES[0].lock();
    let low = locker(-1, [0]);
    sleep(us(100));
    has_priority(0, "with a waiter of -1");
    let high = locker(5, [0]);
    has_priority(5, "with a waiter of 5");
    set_priority(-3);
    has_priority(5, "with a waiter of 5, and its own lowered to -3");
    drop(held);
    has_priority(-3, "after the unlock");
    assert!(
        high.is_finished() && low.is_finished(),
        "the waiters must run before the holder goes on"
    );
}

/// The inversion: a holder that is low, a waiter that is high, and a loop in between.
fn a_runnable_holder_moves_up() {
    at(-5, || (MUTEXES[0].lock(), spin_until(|| cpu_time() > ms(2))).1);
    sleep(ms(1));
    set_priority(5);
    at(1, || spin_for(ms(30)));
    let waited = timed(|| drop(MUTEXES[0].lock()));
    assert!(waited < us(1300), "the holder had 1 ms left to run, and the waiter took {waited:?}");
}

fn each_mutex_gives_its_own() {
    let [first, second, third] = [0, 1, 2].map(|index| MUTEXES[index].lock());
    for (priority, mutex) in [(2, 0), (4, 1), (4, 2), (6, 0)] {
        locker(priority, [mutex]);
        sleep(us(50));
    }
    has_priority(6, "with waiters of 2 and 6, 4, and 4 on three mutexes");
    drop(first);
    has_priority(4, "after the first unlock");
    drop(third);
    has_priority(4, "with a waiter of 4 left");
    drop(second);
    has_priority(0, "after the last unlock");

    // An heir that lowers its own priority still has that of the waiter behind it.
    let held = MUTEXES[3].lock();
    locker(7, [3]);
    let heir = at(8, || (MUTEXES[3].lock(), set_priority(1), priority()).2);
    drop(held);
    assert!(heir.join() == 7, "an heir must inherit from those that still wait");
}

fn inheritance_is_nested() {
    let held = MUTEXES[0].lock();
    // Each holds one mutex, and waits for that of the one before.
    for link in 1..7 {
        locker(link as i8, [link, link - 1]);
        has_priority(link as i8, "at the end of a chain");
    }
    // This one has inherited before it begins to wait.
    let middle = at(7, || (MUTEXES[7].lock(), sleep(ms(1)), MUTEXES[6].lock()).1);
    let top = at(20, || timed(|| drop(MUTEXES[7].lock())));
    sleep(ms(2));
    has_priority(20, "at the end of the longest chain");
    at(10, || spin_for(ms(30)));
    drop(held);
    let waited = top.join();
    assert!(waited < ms(3), "beside a loop of 10, the chain took {waited:?} to let 20 through");
    middle.join();
    has_priority(0, "after the chain");
}

fn a_waiter_that_inherits_moves_up() {
    let held = MUTEXES[0].lock();
    let (inheritor, other) = (locker(1, [1, 0]), locker(2, [0]));
    locker(3, [1]);
    drop(held);
    assert!(inheritor.join() < other.join(), "a waiter of 2 went before one that had inherited 3");
}

fn the_holder_can_change_unseen() {
    let held = MUTEXES[0].lock();
    let heir = at(-5, || (MUTEXES[0].lock(), priority()).1);
    let behind = at(-6, || (MUTEXES[1].lock(), MUTEXES[0].lock(), ()).2);
    sleep(us(200));
    // The heir is woken, but is too low to run.
    drop(held);
    let held = MUTEXES[0].lock();
    let high = locker(5, [0]);
    has_priority(5, "having locked ahead of a woken heir, with a waiter of 5");
    drop(held);
    has_priority(0, "after the unlock");
    high.join();
    assert!(heir.join() == -5, "the first heir kept a priority that was not its own");
    behind.join();
}

fn a_deadlock_stops_nobody_else() {
    for (priority, [first, second]) in [(1, [0, 1]), (2, [1, 0])] {
        at(priority, move || (MUTEXES[first].lock(), sleep(ms(1)), MUTEXES[second].lock()).1);
    }
    sleep(ms(2));
    locker(3, [0]);
    a_holder_of_another_mutex_inherits();
}

fn a_holder_of_another_mutex_inherits() {
    let _held = MUTEXES[2].lock();
    locker(4, [2]);
    has_priority(4, "beside a deadlock, with a waiter of 4");
}
