//! Races a few instructions wide, in threads that know nothing of Burrow.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::*};
use std::thread;

fn twice(work: impl Fn() + Sync) {
    thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(&work)));
}

pub fn lost_update(fixed: bool) {
    let count = AtomicU32::new(0);
    twice(|| match fixed {
        true => _ = count.fetch_add(1, SeqCst),
        false => count.store(count.load(SeqCst) + 1, SeqCst),
    });
    assert_eq!(count.into_inner(), 2); // guilty
}

pub fn flag_before_data(fixed: bool) {
    let (is_ready, data) = (AtomicBool::new(false), AtomicU32::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            is_ready.store(!fixed, SeqCst);
            data.store(42, SeqCst);
            is_ready.store(true, SeqCst);
        });
        scope.spawn(|| assert!(!is_ready.load(SeqCst) || data.load(SeqCst) == 42)); // guilty
    });
}

pub fn overdrawn(fixed: bool) {
    let balance = Mutex::new(100);
    twice(|| {
        let seen = balance.lock().unwrap();
        if *seen >= 100 {
            let kept = Some(seen).filter(|_| fixed);
            *kept.unwrap_or_else(|| balance.lock().unwrap()) -= 100;
        }
    });
    assert_eq!(balance.into_inner().unwrap(), 0); // guilty
}

pub fn limit_exceeded(fixed: bool) {
    let users = AtomicUsize::new(0);
    twice(|| {
        if fixed {
            _ = users.compare_exchange(0, 1, Relaxed, Relaxed);
        } else if users.load(Relaxed) < 1 {
            users.fetch_add(1, Relaxed);
        }
    });
    assert_eq!(users.into_inner(), 1); // guilty
}

/// The race is between a thread and the one that has started it.
pub fn set_up_twice(fixed: bool) {
    let (is_set_up, runs) = (AtomicBool::new(false), AtomicU32::new(0));
    let set_up = || {
        if !if fixed { is_set_up.swap(true, SeqCst) } else { is_set_up.load(SeqCst) } {
            is_set_up.store(true, SeqCst);
            runs.fetch_add(1, SeqCst);
        }
    };
    thread::scope(|scope| {
        scope.spawn(set_up);
        set_up();
    });
    assert_eq!(runs.into_inner(), 1); // guilty
}

/// Twenty thousand harmless operations come first.
pub fn late_in_a_run(fixed: bool) {
    let (total, owner) = (Mutex::new(0), AtomicU32::new(0));
    twice(|| (0..10_000).for_each(|_| *total.lock().unwrap() += 1));
    twice(|| {
        if fixed {
            _ = owner.compare_exchange(0, 1, SeqCst, SeqCst);
        } else if owner.load(SeqCst) == 0 {
            owner.fetch_add(1, SeqCst);
        }
    });
    assert_eq!(owner.into_inner(), 1); // guilty
}
