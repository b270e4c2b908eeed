//! Being told that a file may have become ready.

use burrow::for_libc::{self, ShortLock};
use burrow::time::Instant;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// Its `notice` may be called in the scheduler, so it must not park.
pub trait Observer: Send + Sync {
    fn notice(self: Arc<Self>);
}

/// Those who watch one file.
pub struct Observers(ShortLock<Vec<Weak<dyn Observer>>>);

impl Default for Observers {
    fn default() -> Self {
        Self(ShortLock::new(Vec::new()))
    }
}

impl Observers {
    /// It is told until it is dropped.
    pub fn add(&self, observer: Weak<dyn Observer>) {
        // SAFETY: none of this parks.
        unsafe {
            self.0.with(|all| {
                all.retain(|it| it.strong_count() > 0);
                all.push(observer);
            });
        }
    }

    pub fn tell(&self) {
        // SAFETY: no observer parks, not even when it is dropped.
        unsafe {
            self.0.with(|all| all.iter().filter_map(Weak::upgrade).for_each(Observer::notice))
        }
    }
}

/// Wakes those who wait for it.
#[derive(Default)]
pub struct Bell {
    rings: AtomicU32,
    sleepers: AtomicU32,
}

impl Bell {
    pub fn ring(&self) {
        self.rings.fetch_add(1, SeqCst);
        if self.sleepers.load(SeqCst) > 0 {
            for_libc::futex_wake(self.rings.as_ptr().addr(), usize::MAX);
        }
    }

    /// Repeats `attempt` after each ring until it has an outcome, or the deadline has come. While
    /// it `needs_network`, no deadlock is reported.
    pub fn wait_until<T>(
        &self,
        deadline: Option<Instant>,
        needs_network: impl Fn() -> bool,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        loop {
            // A ring after this read keeps the futex from sleeping.
            let rings = self.rings.load(SeqCst);
            let outcome = attempt();
            if outcome.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return outcome;
            }
            self.sleepers.fetch_add(1, SeqCst);
            let wait = || for_libc::futex_wait(&self.rings, rings, deadline);
            if needs_network() {
                for_libc::await_network(wait)
            } else {
                wait()
            };
            self.sleepers.fetch_sub(1, SeqCst);
        }
    }
}

impl Observer for Bell {
    fn notice(self: Arc<Self>) {
        self.ring();
    }
}
