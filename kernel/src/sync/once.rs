//! Running something once.
#![deny(unsafe_code)]

use super::wait_queue::{self, End, Wait, WaitQueue, Waiter};
use crate::machine::SpinLock;
use crate::sched::WaitReason;
use crate::support::atomic::AtomicBool;
use crate::support::atomic::Ordering::{Acquire, Release};
use core::fmt;

/// Runs one function, however many goroutines ask.
pub struct Once {
    /// It is set under the lock.
    done: AtomicBool,
    /// `Some` once the function has begun, with those who wait for it.
    waiters: SpinLock<Option<WaitQueue<()>>>,
}

impl Once {
    /// Nothing has run yet.
    pub const fn new() -> Self {
        Self { done: AtomicBool::new(false), waiters: SpinLock::new(None) }
    }

    /// The first call runs `f`, and others wait until it is over. As in Go, a panic in `f` counts
    /// as over, and a call from inside `f` waits for ever.
    #[inline]
    pub fn call_once(&self, f: impl FnOnce()) {
        if !self.is_completed() && self.begin() {
            crate::defer!(self.finish());
            f();
        }
    }

    /// Whether the function is over.
    #[inline]
    pub fn is_completed(&self) -> bool {
        self.done.load(Acquire)
    }

    /// Returns true for the first caller, and makes the others wait.
    #[cold]
    fn begin(&self) -> bool {
        let mut waiters = self.waiters.lock();
        let is_first = waiters.is_none();
        if is_first {
            queue(&mut waiters);
        } else if !self.is_completed() {
            Wait::on(WaitReason::Once).park(waiters, queue, &Waiter::new(()));
        }
        is_first
    }

    fn finish(&self) {
        let waiters = self.waiters.lock();
        self.done.store(true, Release);
        wait_queue::wake_all(waiters, queue, End::Front);
    }
}

fn queue(waiters: &mut Option<WaitQueue<()>>) -> &mut WaitQueue<()> {
    waiters.get_or_insert_with(WaitQueue::new)
}

impl Default for Once {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Once").field("completed", &self.is_completed()).finish()
    }
}
