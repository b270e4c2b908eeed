//! Timers that deliver on a channel.

use super::{Duration, Instant, deadline_in};
use crate::chan::Receiver;
use crate::chan::ticks::{self, Schedule};
use crate::sched::observe;
use core::num::NonZero;
use core::ops::Deref;

/// A channel that delivers once, after `duration`. The value is the moment at which it was due.
pub fn after(duration: Duration) -> Receiver<Instant> {
    Timer::new(duration).0
}

/// An [`after`] that can be stopped and reset. It derefs to its receiver, so `timer.recv()` and
/// `recv(timer)` in a `select!` both work.
#[derive(Debug)]
pub struct Timer(Receiver<Instant>);

/// A [`Timer`] that delivers again and again. It keeps its phase, and a reader that falls behind
/// misses ticks.
#[derive(Debug)]
pub struct Ticker(Timer);

fn once(duration: Duration) -> Schedule {
    Schedule { next: deadline_in(duration), period: None }
}

#[track_caller]
fn every(period: Duration, method: &str) -> Schedule {
    let nanos = NonZero::new(period.as_nanos().try_into().unwrap_or(u64::MAX));
    assert!(nanos.is_some(), "non-positive interval for {method}");
    Schedule { period: nanos, ..once(period) }
}

impl Timer {
    /// A timer that is due after `duration`.
    pub fn new(duration: Duration) -> Self {
        Self(ticks::channel(once(duration), Instant::from_nanos))
    }

    /// Its channel. Go: the field `C`.
    pub fn receiver(&self) -> &Receiver<Instant> {
        &self.0
    }

    /// Keeps it from delivering. Returns false if it has been received from or stopped already.
    pub fn stop(&self) -> bool {
        observe::point();
        ticks::reschedule(&self.0, None)
    }

    /// Makes it due after `duration`, and not before. Returns what [`stop`](Self::stop) would.
    pub fn reset(&self, duration: Duration) -> bool {
        observe::point();
        ticks::reschedule(&self.0, Some(once(duration)))
    }
}

impl Ticker {
    /// A ticker whose first tick is one `period` from now.
    ///
    /// # Panics
    /// If `period` is zero.
    #[track_caller]
    pub fn new(period: Duration) -> Self {
        Self(Timer(ticks::channel(every(period, "NewTicker"), Instant::from_nanos)))
    }

    /// Its channel. Go: the field `C`.
    pub fn receiver(&self) -> &Receiver<Instant> {
        self
    }

    /// Ends the ticks. As in Go, the channel stays open.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// Starts again, with the next tick one `period` from now.
    ///
    /// # Panics
    /// If `period` is zero.
    #[track_caller]
    pub fn reset(&self, period: Duration) {
        ticks::reschedule(self, Some(every(period, "Ticker.Reset")));
    }
}

impl Deref for Timer {
    type Target = Receiver<Instant>;

    fn deref(&self) -> &Receiver<Instant> {
        &self.0
    }
}

impl Deref for Ticker {
    type Target = Receiver<Instant>;

    fn deref(&self) -> &Receiver<Instant> {
        &self.0
    }
}
