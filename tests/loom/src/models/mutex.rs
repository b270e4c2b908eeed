//! One holder at a time, each sees what the last wrote, and no waiter is forgotten.

use super::Payload;
use crate::machine::clock::{self, MILLISECOND};
use crate::sync::mutex::Mutex;
use loom::thread;
use std::rc::Rc;

models! {
    newcomers_barge: 2 preemptions, catches Torn and Relaxed;
    waiters_starve: 2 preemptions, catches Torn and Relaxed;
    starvation_ends_while_some_wait: 1 preemptions, catches Relaxed;
    two_take_turns_while_starving: 4 preemptions, catches Torn and Relaxed;
}

/// Each thread locks as often as its entry in `turns` says.
fn count(turns: &[usize]) {
    let mutex = Rc::new(Mutex::new(Payload::new(0)));
    let worker = |turns| {
        let mutex = mutex.clone();
        move || (0..turns).for_each(|_| mutex.lock().increment())
    };
    let others: Vec<_> = turns[1..].iter().map(|&turns| thread::spawn(worker(turns))).collect();
    worker(turns[0])();
    others.into_iter().for_each(|other| other.join().unwrap());
    assert_eq!(mutex.try_lock().map(|count| count.get()), Some(turns.iter().sum()));
}

fn newcomers_barge() {
    count(&[2, 1, 1]);
}

/// Any waiter that wakes to a held lock has waited too long.
fn waiters_starve() {
    clock::STEP.set(2 * MILLISECOND);
    count(&[2, 1, 1]);
}

/// The first waiter starves, and those behind it have only just come.
fn starvation_ends_while_some_wait() {
    let mutex = Rc::new(Mutex::new(Payload::new(0)));
    let waiters = [2 * MILLISECOND, 0].map(|delay| {
        let (_held, mutex) = (mutex.lock(), mutex.clone());
        let waiter = thread::spawn(move || mutex.lock().increment());
        // Unlike a preemption, this is not counted against the bound.
        thread::yield_now();
        clock::NOW.set(clock::now() + delay);
        waiter
    });
    mutex.lock().increment();
    waiters.into_iter().for_each(|waiter| waiter.join().unwrap());
    assert_eq!(mutex.try_lock().map(|count| count.get()), Some(3));
}

fn two_take_turns_while_starving() {
    clock::STEP.set(2 * MILLISECOND);
    count(&[3, 2]);
}
