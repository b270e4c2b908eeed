//! Waiting for a number of things to be done.
#![deny(unsafe_code)]

use super::wait_queue::{self, End, Wait, WaitQueue, Waiter};
use crate::machine::{PreemptGuard, SpinLock};
use crate::sched::spawn::{self, Options};
use crate::sched::{WaitReason, observe};
use crate::support::atomic::AtomicUsize;
use crate::support::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use alloc::sync::Arc;
use core::fmt;

/// A counter that goroutines can wait on until it is zero. Clones share the counter.
pub struct WaitGroup(
    /// Made on first use, so that `new` can be `const`.
    spin::Once<Arc<Group>>,
);

struct Group {
    /// It reaches zero only under the lock. So a waiter is released by the end of its own round,
    /// never by that of an earlier one.
    count: AtomicUsize,
    waiters: SpinLock<WaitQueue<()>>,
}

impl Group {
    /// Takes no lock as long as the counter stays above zero.
    #[inline]
    #[track_caller]
    fn add(&self, delta: isize) {
        let stays_positive =
            |count: usize| count.checked_add_signed(delta).filter(|&count| count > 0);
        if self.count.try_update(AcqRel, Relaxed, stays_positive).is_err() {
            self.add_under_lock(delta);
        }
    }

    /// Wakes every waiter at zero. A change that is out of range panics, and changes nothing.
    #[track_caller]
    fn add_under_lock(&self, delta: isize) {
        let waiters = self.waiters.lock();
        match self.count.try_update(AcqRel, Relaxed, |count| count.checked_add_signed(delta)) {
            Ok(before) if before.wrapping_add_signed(delta) == 0 => {
                wait_queue::wake_all(waiters, |queue| queue, End::Front)
            }
            Ok(_) => {}
            Err(_) => {
                drop(waiters);
                assert!(delta > 0, "sync: negative WaitGroup counter");
                panic!("sync: WaitGroup counter overflow");
            }
        }
    }
}

impl WaitGroup {
    /// A counter at zero.
    pub const fn new() -> Self {
        Self(spin::Once::new())
    }

    #[inline]
    fn group(&self) -> &Arc<Group> {
        self.0.get().unwrap_or_else(|| self.make_group())
    }

    #[cold]
    fn make_group(&self) -> &Arc<Group> {
        let group = Arc::new(Group {
            count: AtomicUsize::new(0),
            waiters: SpinLock::new(WaitQueue::new()),
        });
        // Others spin while this is stored.
        let _guard = PreemptGuard::new();
        self.0.call_once(|| group)
    }

    /// Adds `n`, an integer of any type, to the counter.
    ///
    /// # Panics
    /// If that would make the counter negative.
    #[inline]
    #[track_caller]
    pub fn add(&self, n: impl TryInto<isize>) {
        let Ok(delta) = n.try_into() else { panic!("sync: WaitGroup counter overflow") };
        observe::point();
        self.group().add(delta);
    }

    /// Takes one from the counter.
    ///
    /// # Panics
    /// If it is zero.
    #[inline]
    #[track_caller]
    pub fn done(&self) {
        self.add(-1);
    }

    /// Waits until the counter is zero.
    pub fn wait(&self) {
        observe::point();
        let waiters = self.group().waiters.lock();
        if !self.is_done() {
            Wait::on(WaitReason::WaitGroup).park(waiters, |queue| queue, &Waiter::new(()));
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.group().count.load(Acquire) == 0
    }

    /// Starts a goroutine that runs `f`, and counts it until it ends.
    #[inline]
    #[track_caller]
    pub fn go(&self, f: impl FnOnce() + Send + 'static) {
        let group = self.group().clone();
        group.add(1);
        spawn::spawn(Options::here(), f, move |_| group.add(-1));
    }
}

impl Clone for WaitGroup {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.group().clone().into())
    }
}

impl Default for WaitGroup {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for WaitGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitGroup").field("count", &self.group().count.load(Relaxed)).finish()
    }
}
