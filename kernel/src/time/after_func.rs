//! A timer that starts a goroutine.

use super::callback::{Callback, Kept};
use super::{Duration, deadline_in};
use crate::machine::SpinLock;
use crate::machine::clock::{self, Nanos};
use crate::machine::console::note;
use crate::sched::observe;
use crate::sched::spawn::{self, Options};
use crate::sched::timer::Timer;
use alloc::sync::Arc;
use core::fmt;
use core::panic::Location;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Controls a call of [`after_func`]. Dropping it does not stop the call.
pub struct AfterFunc(Arc<SpinLock<Option<Pending>>>);

/// The timer's action holds what holds this. The cycle ends when the function can run no more.
struct Pending {
    f: Kept,
    /// `None` once it has fired or been stopped.
    deadline: Option<Nanos>,
    timer: Timer,
    handles: usize,
}

impl Pending {
    fn is_unreachable(&self) -> bool {
        self.handles == 0 && self.deadline.is_none()
    }
}

/// Runs `f` in a new goroutine after `duration`, and again after each [reset](AfterFunc::reset).
/// `f` is dropped when it can run no more.
#[track_caller]
pub fn after_func(duration: Duration, f: impl Callback + Send + 'static) -> AfterFunc {
    let site = Options::here().site;
    let handle = AfterFunc(Arc::new(SpinLock::new(None)));
    let shared = handle.0.clone();
    let timer = Timer::new(move || {
        let mut slot = shared.lock();
        let Some(pending) = &mut *slot else { return };
        if pending.deadline.take_if(|&mut at| at <= clock::now()).is_some() {
            // For its last run the goroutine takes the function, so that is never dropped here.
            let again = if pending.is_unreachable() { None } else { pending.f.try_clone() };
            let f = again.or_else(|| Some(slot.take()?.f));
            drop(slot);
            spawn::spawn(Options { site, ..Options::here() }, move || f.map(Kept::run), drop);
        }
    });
    let pending = Pending { f: f.keep(), deadline: None, timer, handles: 1 };
    *handle.0.lock() = Some(pending);
    handle.reset(duration);
    handle
}

impl AfterFunc {
    /// Keeps the function from starting. Returns false if it has been started or stopped already.
    pub fn stop(&self) -> bool {
        observe::point();
        self.0.lock().as_mut().is_some_and(|pending| {
            pending.timer.stop();
            pending.deadline.take().is_some()
        })
    }

    /// Makes the function start after `duration`, also if it was stopped or has run before. Returns
    /// what [`stop`](Self::stop) would.
    ///
    /// If the function has started and [cannot run twice](Callback), this only prints a warning.
    #[track_caller]
    pub fn reset(&self, duration: Duration) -> bool {
        observe::point();
        let deadline = deadline_in(duration);
        let was_set = self.0.lock().as_mut().map(|pending| {
            pending.timer.start(deadline);
            pending.deadline.replace(deadline).is_some()
        });
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if was_set.is_none() && !HAS_WARNED.swap(true, Relaxed) {
            note!(
                "runtime: the reset at {} does nothing: the function has run, and gave away what it \
                 captured. Have it use a clone, or reset only if `stop` returns true",
                Location::caller()
            );
        }
        was_set.unwrap_or(false)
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
