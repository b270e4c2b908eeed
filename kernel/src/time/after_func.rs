//! A timer that starts a goroutine.

use super::{Duration, deadline_in};
use crate::machine::SpinLock;
use crate::machine::clock::{self, Nanos};
use crate::sched::spawn::{self, Options};
use crate::sched::timers::Timer;
use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;

/// Controls a call of [`after_func`]. Dropping it does not stop the call.
pub struct AfterFunc(Arc<SpinLock<Option<Pending>>>);

/// The timer's action holds what holds this. The cycle ends when the function starts, or when it
/// is stopped and no handle is left to reset it.
struct Pending {
    f: Box<dyn FnOnce() + Send>,
    /// `None` while it is stopped.
    deadline: Option<Nanos>,
    timer: Timer,
    handles: usize,
}

/// Runs `f` in a new goroutine after `duration`.
#[track_caller]
pub fn after_func(duration: Duration, f: impl FnOnce() + Send + 'static) -> AfterFunc {
    let site = Options::here().site;
    let handle = AfterFunc(Arc::new(SpinLock::new(None)));
    let shared = handle.0.clone();
    let timer = Timer::new(move || {
        let is_due = |pending: &mut Pending| pending.deadline.is_some_and(|at| at <= clock::now());
        let due = shared.lock().take_if(is_due);
        if let Some(Pending { f, .. }) = due {
            spawn::spawn(Options { site, ..Options::here() }, f, drop);
        }
    });
    let pending = Pending { f: Box::new(f), deadline: None, timer, handles: 1 };
    *handle.0.lock() = Some(pending);
    handle.reset(duration);
    handle
}

impl AfterFunc {
    /// Keeps the function from starting. Returns false if it has been started or stopped already.
    pub fn stop(&self) -> bool {
        self.0.lock().as_mut().is_some_and(|pending| {
            pending.timer.stop();
            pending.deadline.take().is_some()
        })
    }

    /// Makes the function start after `duration`, also if it was stopped, and returns what
    /// [`stop`](Self::stop) would. It is an `FnOnce`, so once it has started this does nothing.
    pub fn reset(&self, duration: Duration) -> bool {
        let deadline = deadline_in(duration);
        self.0.lock().as_mut().is_some_and(|pending| {
            pending.timer.start(deadline);
            pending.deadline.replace(deadline).is_some()
        })
    }
}

impl Clone for AfterFunc {
    fn clone(&self) -> Self {
        if let Some(pending) = &mut *self.0.lock() {
            pending.handles += 1;
        }
        Self(self.0.clone())
    }
}

impl Drop for AfterFunc {
    fn drop(&mut self) {
        // It holds the program's function, so it is dropped after the lock is.
        let _unreachable = self.0.lock().take_if(|pending| {
            pending.handles -= 1;
            pending.handles == 0 && pending.deadline.is_none()
        });
    }
}

impl fmt::Debug for AfterFunc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AfterFunc").finish_non_exhaustive()
    }
}
