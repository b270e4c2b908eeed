//! A timer that starts a goroutine.

use super::{Duration, deadline_in};
use crate::machine::SpinLock;
use crate::machine::clock::{self, Nanos};
use crate::sched::spawn::{self, Options};
use crate::sched::timers::Timer;
use alloc::sync::Arc;
use core::fmt;

/// Controls a call of [`after_func`]. Dropping it does not stop the call.
pub struct AfterFunc(Arc<SpinLock<Option<Pending>>>);

/// The timer's action holds what holds this. The cycle ends when the timer is not set, and no
/// handle is left to reset it.
struct Pending {
    f: Arc<dyn Fn() + Send + Sync>,
    /// `None` once it has fired or been stopped.
    deadline: Option<Nanos>,
    timer: Timer,
    handles: usize,
}

impl Pending {
    fn is_unreachable(&mut self) -> bool {
        self.handles == 0 && self.deadline.is_none()
    }
}

/// Runs `f` in a new goroutine after `duration`, and again after each [reset](AfterFunc::reset). As
/// in Go, those runs may overlap. `f` is dropped when it can run no more.
#[track_caller]
pub fn after_func(duration: Duration, f: impl Fn() + Send + Sync + 'static) -> AfterFunc {
    let site = Options::here().site;
    let handle = AfterFunc(Arc::new(SpinLock::new(None)));
    let shared = handle.0.clone();
    let timer = Timer::new(move || {
        let mut slot = shared.lock();
        let Some(pending) = &mut *slot else { return };
        if pending.deadline.take_if(|&mut at| at <= clock::now()).is_some() {
            // The goroutine gets this reference, so the program's function is never dropped here.
            let f = pending.f.clone();
            slot.take_if(Pending::is_unreachable);
            drop(slot);
            spawn::spawn(Options { site, ..Options::here() }, move || f(), drop);
        }
    });
    let pending = Pending { f: Arc::new(f), deadline: None, timer, handles: 1 };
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

    /// Makes the function start after `duration`, also if it was stopped or has run before. Returns
    /// what [`stop`](Self::stop) would.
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
            pending.is_unreachable()
        });
    }
}

impl fmt::Debug for AfterFunc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AfterFunc").finish_non_exhaustive()
    }
}
