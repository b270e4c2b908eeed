//! The tests of the lab on Mutex and WaitGroup. They do without `scope`, which uses a WaitGroup.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use burrow::runtime::{cpu_time, gosched};
use burrow::sync::{Mutex, WaitGroup};
use burrow::time::{Instant, sleep};
use burrow::{JoinHandle, go, recover};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use support::*;

cases![
    a_waiter_parks_until_the_unlock,
    waiters_wake_in_order,
    a_newcomer_may_go_first,
    a_starving_waiter_is_handed_the_lock,
    one_holder_at_a_time,
    an_unlock_is_never_missed,
    wait_returns_at_zero,
    a_negative_counter_panics,
    a_wait_group_can_be_used_again,
    one_waiter_is_woken_at_a_time,
    a_wait_says_what_it_is_for,
    a_hand_over_goes_on_while_waiters_starve,
];

#[burrow::main]
fn main() {
    report_passed(run_case());
}

static MUTEX: Mutex<usize> = Mutex::new(0);
static GROUP: WaitGroup = WaitGroup::new();

/// Starts a goroutine, and lets it run until it blocks. That is too short for it to starve.
fn blocked<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let goroutine = go(f);
    sleep(us(100));
    assert!(!goroutine.is_finished(), "a goroutine that must wait did not");
    goroutine
}

/// Locks the mutex, and returns how many have done so before.
fn take_a_number() -> usize {
    let mut count = MUTEX.lock();
    *count += 1;
    *count - 1
}

fn a_waiter_parks_until_the_unlock() {
    let held = MUTEX.lock();
    let waiter = blocked(|| (take_a_number(), cpu_time()).1);
    sleep(ms(5));
    drop(held);
    let busy = waiter.join();
    assert!(busy < ms(1), "the waiter used the CPU for {busy:?}");
    assert!(MUTEX.try_lock().is_some(), "the mutex is still locked");
}

fn waiters_wake_in_order() {
    let held = MUTEX.lock();
    let waiters = [(); 4].map(|()| blocked(take_a_number));
    // The first is woken, finds the mutex locked again, and must keep its place.
    drop(held);
    let held = MUTEX.lock();
    sleep(us(100));
    drop(held);
    let order = waiters.map(JoinHandle::join);
    assert!(order == [0, 1, 2, 3], "four waiters got the mutex in the places {order:?}");
}

/// Checks that the caller can unlock and lock again ahead of a goroutine that has just come.
fn a_newcomer_may_go_first() {
    let held = MUTEX.lock();
    let (count, waiter) = (*held, blocked(take_a_number));
    drop(held);
    let is_first = MUTEX.try_lock().is_some_and(|now| *now == count);
    assert!(is_first, "the mutex was handed to a waiter that was not starving");
    waiter.join();
}

fn a_starving_waiter_is_handed_the_lock() {
    let deadline = Instant::now() + ms(50);
    let hog = go(move || {
        // It never leaves the mutex unlocked while another goroutine could run.
        while Instant::now() < deadline {
            let _held = MUTEX.lock();
            sleep(us(200));
        }
    });
    sleep(us(100));
    for _ in 0..3 {
        let waited = timed(|| _ = take_a_number());
        assert!(waited < ms(3), "beside a goroutine that relocks, a waiter took {waited:?}");
        sleep(us(100));
    }
    hog.join();
    // With nobody starving, the mutex must be back to normal.
    a_newcomer_may_go_first();
}

fn one_holder_at_a_time() {
    const ROUNDS: usize = 300;
    let count_up = || {
        for round in 0..ROUNDS {
            let mut count = MUTEX.lock();
            let seen = *count;
            match round % 100 {
                0 => sleep(ms(2)),
                other if other % 3 == 0 => gosched(),
                _ => spin_for(us(1)),
            }
            *count = seen + 1;
        }
    };
    [(); 8].map(|()| go(count_up)).into_iter().for_each(JoinHandle::join);
    let count = *MUTEX.lock();
    assert!(count == 8 * ROUNDS, "{} increments under the mutex came to {count}", 8 * ROUNDS);
}

/// The holder leaves just as the waiter comes, and nobody else would wake the waiter later.
fn an_unlock_is_never_missed() {
    static COMING: AtomicUsize = AtomicUsize::new(0);
    for round in 1..=500 {
        let held = MUTEX.lock();
        let waiter = go(move || {
            // With other work on its P, a waiter does not spin.
            go(|| {});
            COMING.store(round, SeqCst);
            take_a_number()
        });
        spin_until(|| COMING.load(SeqCst) == round);
        drop(held);
        assert_eq!(waiter.join(), round - 1);
        sleep(us(50));
    }
}

fn wait_returns_at_zero() {
    GROUP.wait();
    GROUP.add(2);
    let waiters = [(); 3].map(|()| blocked(|| GROUP.wait()));
    GROUP.done();
    sleep(ms(1));
    assert!(!waiters.iter().any(JoinHandle::is_finished), "wait returned with the counter at 1");
    GROUP.done();
    // They are released by their own round, whatever the next has done by the time that they run.
    GROUP.add(1);
    sleep(ms(1));
    assert!(waiters.iter().all(JoinHandle::is_finished), "the counter was 0, and some still wait");
}

fn a_negative_counter_panics() {
    GROUP.add(1);
    let panic = recover(|| GROUP.add(-2)).expect_err("the counter went below zero");
    assert_eq!(panic.message(), "sync: negative WaitGroup counter");
    // The counter is still 1, and the lock is free.
    let waiter = blocked(|| GROUP.wait());
    GROUP.done();
    waiter.join();

    (0..2).for_each(|_| GROUP.add(isize::MAX));
    let panic = recover(|| GROUP.add(2)).expect_err("the counter wrapped around");
    assert_eq!(panic.message(), "sync: WaitGroup counter overflow");
}

fn a_wait_group_can_be_used_again() {
    static DONE: AtomicUsize = AtomicUsize::new(0);
    for round in 1..=500 {
        (0..4).for_each(|_| GROUP.go(|| _ = DONE.fetch_add(1, SeqCst)));
        // The pauses move the call of `wait` across the moment of the last `done`.
        spin_for(us(round as u64 % 25));
        GROUP.wait();
        assert!(DONE.load(SeqCst) == 4 * round, "wait returned before all were done");
    }
}

fn one_waiter_is_woken_at_a_time() {
    let held = MUTEX.lock();
    let waiters = [(); 3].map(|()| blocked(take_a_number));
    let events = events_of(|| (drop(held), (0..3).for_each(|_| _ = take_a_number())).1);
    let woken = events.iter().filter(|event| matches!(event, Event::Ready { .. })).count();
    assert!(woken == 1, "four unlocks in a row have woken {woken} waiters, before any could run");
    _ = waiters.map(JoinHandle::join);
}

fn a_wait_says_what_it_is_for() {
    GROUP.add(1);
    let held = MUTEX.lock();
    let events = events_of(|| {
        blocked(|| (take_a_number(), GROUP.wait()));
        drop(held);
        sleep(us(100));
    });
    let waits = events.iter().filter_map(|event| match *event {
        Event::Park { g: 2.., reason, on, .. } => Some((reason, on != 0)),
        _ => None,
    });
    let expected = [(WaitReason::Mutex, true), (WaitReason::WaitGroup, false)];
    assert!(
        waits.clone().eq(expected),
        "(reason, has waits_for) was {:?}",
        waits.collect::<alloc::vec::Vec<_>>()
    );
}

fn a_hand_over_goes_on_while_waiters_starve() {
    /// Locks and unlocks, and tells whether that unlock has handed the mutex over.
    fn hands_on() -> bool {
        let mut held = MUTEX.lock();
        *held += 1;
        let count = *held;
        drop(held);
        MUTEX.try_lock().is_none_or(|now| *now != count)
    }
    let lose_once = |held| {
        drop(held);
        let held = MUTEX.lock();
        sleep(us(100));
        held
    };
    let held = MUTEX.lock();
    let [first, second] = [(); 2].map(|()| blocked(hands_on));
    sleep(ms(2));
    let [third, fourth] = [(); 2].map(|()| blocked(hands_on));
    drop(lose_once(held));
    let handed = [first, second, third, fourth].map(JoinHandle::join);
    assert!(
        handed == [true, true, false, false],
        "two old waiters and two new ones handed on: {handed:?}"
    );

    // To lose once is not yet to starve.
    let held = MUTEX.lock();
    let waiter = blocked(take_a_number);
    drop(lose_once(held));
    assert!(
        !waiter.is_finished() && MUTEX.try_lock().is_some(),
        "a waiter of 0.2 ms was handed the mutex"
    );
}
