//! A condition variable.
#![deny(unsafe_code)]

use super::MutexGuard;
use super::wait_queue::{self, End, Wait, WaitQueue, Waiter};
use crate::machine::SpinLock;
use crate::machine::clock::Nanos;
use crate::sched::{WaitReason, observe};
use crate::time::{self, Duration};
use core::fmt;

/// Lets goroutines wait for a change to what a [`Mutex`](super::Mutex) guards. They wake in the
/// order in which they came, and never without a notification or a timeout.
pub struct Condvar(SpinLock<WaitQueue<()>>);

/// Says why a wait with a timeout ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    /// Whether the time ran out.
    pub fn timed_out(&self) -> bool {
        self.0
    }
}

impl Condvar {
    /// A condition variable on which nobody waits.
    pub const fn new() -> Self {
        Self(SpinLock::new(WaitQueue::new()))
    }

    fn wait_until<'a, T: ?Sized>(
        &self,
        guard: MutexGuard<'a, T>,
        deadline: Option<Nanos>,
    ) -> (MutexGuard<'a, T>, WaitTimeoutResult) {
        observe::point();
        let mutex = core::mem::ManuallyDrop::new(guard).mutex;
        // The queue is locked first, so no notification fits between the unlock and the wait.
        let queue = self.0.lock();
        mutex.raw.unlock();
        let notified = Wait::on(WaitReason::Condvar).until(deadline).park(
            queue,
            |queue| queue,
            &Waiter::new(()),
        );
        (mutex.lock(), WaitTimeoutResult(!notified))
    }

    /// Unlocks, waits for a notification, and locks again.
    pub fn wait<'a, T: ?Sized>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.wait_until(guard, None).0
    }

    /// Waits for as long as `condition` holds.
    pub fn wait_while<'a, T: ?Sized>(
        &self,
        mut guard: MutexGuard<'a, T>,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        while condition(&mut guard) {
            guard = self.wait(guard);
        }
        guard
    }

    /// Like [`wait`](Self::wait), for at most `timeout`.
    pub fn wait_timeout<'a, T: ?Sized>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> (MutexGuard<'a, T>, WaitTimeoutResult) {
        self.wait_until(guard, Some(time::deadline_in(timeout)))
    }

    /// Like [`wait_while`](Self::wait_while), for at most `timeout` in all.
    pub fn wait_timeout_while<'a, T: ?Sized>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> (MutexGuard<'a, T>, WaitTimeoutResult) {
        let deadline = Some(time::deadline_in(timeout));
        let (mut guard, mut result) = (guard, WaitTimeoutResult(false));
        while condition(&mut guard) {
            if result.timed_out() {
                return (guard, result);
            }
            (guard, result) = self.wait_until(guard, deadline);
        }
        (guard, WaitTimeoutResult(false))
    }

    /// Wakes the goroutine that has waited longest, if any waits. Go: `Signal`.
    pub fn notify_one(&self) {
        observe::point();
        loop {
            let mut queue = self.0.lock();
            let Some(chosen) = queue.choose(End::Front) else { return };
            // One that a `notify_all` is still getting to does not use up this notification.
            let counts = !queue.was_released(&chosen);
            drop(queue);
            chosen.wake();
            if counts {
                return;
            }
        }
    }

    /// Wakes all that wait. Go: `Broadcast`.
    pub fn notify_all(&self) {
        observe::point();
        wait_queue::wake_all(self.0.lock(), |queue| queue, End::Front);
    }
}

impl Default for Condvar {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Condvar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Condvar").finish_non_exhaustive()
    }
}
