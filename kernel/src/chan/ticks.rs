//! The channels of timers and tickers. Nothing is ever sent on one. A receive asks the clock,
//! and there is an entry in the timer heap only while a receiver waits. So one that nobody reads
//! costs nothing, hides no deadlock, and never holds a stale value.
#![deny(unsafe_code)]

use super::Receiver;
use super::channel::Channel;
use crate::machine::clock::{self, Nanos};
use crate::sched::timer::Timer;
use crate::sync::wait_queue::End;
use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use core::num::NonZero;

/// When values are due.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub next: Nanos,
    pub period: Option<NonZero<Nanos>>,
}

pub struct Ticks<T> {
    schedule: Option<Schedule>,
    /// Makes the value for a tick that was due at the given time.
    value: fn(Nanos) -> T,
    timer: Timer,
}

impl<T> Ticks<T> {
    pub(super) fn is_due(&self) -> bool {
        self.schedule.is_some_and(|schedule| schedule.next <= clock::now())
    }

    /// Fills `slot` if a tick is due. A ticker keeps its phase, and drops the ticks that were missed.
    #[cold]
    pub(super) fn take(&mut self, slot: &mut Option<T>) -> bool {
        let now = clock::now();
        let Some(Schedule { next, period }) = self.schedule.filter(|schedule| schedule.next <= now)
        else {
            return false;
        };
        *slot = Some((self.value)(next));
        self.schedule = period.map(|every| Schedule {
            next: (now - (now - next) % every).saturating_add(every.get()),
            period,
        });
        true
    }

    #[cold]
    pub(super) fn watch(&mut self, anyone_waits: bool) {
        match self.schedule.filter(|_| anyone_waits) {
            Some(schedule) => self.timer.start(schedule.next),
            None => self.timer.stop(),
        }
    }
}

/// A channel that delivers on `schedule`. `T` must have no destructor.
pub fn channel<T: Copy + Send + 'static>(schedule: Schedule, value: fn(Nanos) -> T) -> Receiver<T> {
    Receiver(Some(Arc::new_cyclic(|weak: &Weak<Channel<T>>| {
        let weak = weak.clone();
        let timer = Timer::new(move || weak.upgrade().as_deref().map_or((), deliver));
        let ticks = Some(Box::new(Ticks { schedule: Some(schedule), value, timer }));
        let channel = Channel::new(0);
        channel.state.lock().ticks = ticks;
        channel
    })))
}

/// The timer went off.
fn deliver<T>(channel: &Channel<T>) {
    let mut guard = channel.state.lock();
    let state = &mut *guard;
    let receiver = state.ticks.as_mut().filter(|ticks| ticks.is_due()).and_then(|ticks| {
        let mut receiver = state.receivers.choose(End::Front)?;
        ticks.take(receiver.slot());
        Some(receiver)
    });
    state.watch_clock(false);
    drop(guard);
    if let Some(receiver) = receiver {
        receiver.wake();
    }
}

/// Changes or stops the schedule of a [`channel`]. Returns whether it had one.
pub fn reschedule<T>(receiver: &Receiver<T>, schedule: Option<Schedule>) -> bool {
    receiver.0.as_ref().is_some_and(|channel| {
        let mut state = channel.state.lock();
        let before = state
            .ticks
            .as_mut()
            .and_then(|ticks| core::mem::replace(&mut ticks.schedule, schedule));
        state.watch_clock(false);
        before.is_some()
    })
}
