//! One holder at a time, each sees what the last wrote, and no waiter is forgotten.

use super::Payload;
use crate::machine::clock::{self, MILLISECOND};
use crate::sync::mutex::Mutex;
use loom::thread;
use std::rc::Rc;

models! {
    newcomers_barge: 2 preemptions, catches Torn and Relaxed;
    waiters_starve: 2 preemptions, catches Torn and Relaxed;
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

fn two_take_turns_while_starving() {
    clock::STEP.set(2 * MILLISECOND);
    count(&[3, 2]);
}
