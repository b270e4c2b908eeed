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
#[derive(Clone)]
pub struct AfterFunc(Arc<SpinLock<Option<Pending>>>);

/// The timer's action holds the handle, which holds this. Firing or stopping ends that cycle.
struct Pending {
    f: Box<dyn FnOnce() + Send>,
    deadline: Nanos,
    timer: Timer,
}

/// Runs `f` in a new goroutine after `duration`.
#[track_caller]
pub fn after_func(duration: Duration, f: impl FnOnce() + Send + 'static) -> AfterFunc {
    let site = Options::here().site;
    let handle = AfterFunc(Arc::new(SpinLock::new(None)));
    let shared = handle.0.clone();
    let timer = Timer::new(move || {
        let due = shared.lock().take_if(|pending| pending.deadline <= clock::now());
        if let Some(Pending { f, .. }) = due {
            spawn::spawn(Options { site, ..Options::here() }, f, drop);
        }
    });
    let pending = Pending { f: Box::new(f), deadline: clock::NEVER, timer };
    *handle.0.lock() = Some(pending);
    handle.reset(duration);
    handle
}

impl AfterFunc {
    /// Drops the function without running it. Returns false if it has been started or stopped already.
    pub fn stop(&self) -> bool {
        let pending = self.0.lock().take();
        pending.map(|mut pending| pending.timer.stop()).is_some()
    }

    /// Makes the function run after `duration` instead. It runs at most once, so if it has been
    /// started or stopped already, this does nothing and returns false.
    pub fn reset(&self, duration: Duration) -> bool {
        let restart = |pending: &mut Pending| {
            pending.deadline = deadline_in(duration);
            pending.timer.start(pending.deadline);
        };
        self.0.lock().as_mut().map(restart).is_some()
    }
}

impl fmt::Debug for AfterFunc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AfterFunc").finish_non_exhaustive()
    }
}
