//! Blocking and waking a goroutine: the one primitive under channels, locks, timers and sockets.
//! Go: `gopark`, `goready`.
//!
//! To block, a goroutine takes a lock, leaves a [`Waker`] where it will be found, unlocks while
//! staying pinned, and calls [`park`]. Whoever finds the waker claims it and calls [`ready`].
//! That may be before the sleeper has left its stack. But the sleeper is pinned and a few
//! instructions from doing so, and `ready` just waits for it.
#![deny(unsafe_code)]

use super::goroutine::{self, G, State};
use super::{WaitReason, preempt, proc, schedule, timers, trace, wake};
use crate::machine::Pinned;
use crate::machine::clock::Nanos;
use burrow_abi::trace::Event;
use core::sync::atomic::Ordering::Relaxed;
use smallvec::SmallVec;

/// The means to wake one goroutine from one wait. The sleeper must take back every copy that it
/// left anywhere before it waits again.
#[derive(Clone, Copy)]
pub struct Waker {
    g: G,
    contested: bool,
}

/// The right, and the duty, to wake a goroutine.
#[must_use]
pub struct Claim(G);

impl Waker {
    /// For a wait that only one party can end.
    #[inline(always)]
    pub fn sole() -> Self {
        Self { g: goroutine::current(), contested: false }
    }

    /// For a wait that several race to end: the cases of a `select!`, or a timeout.
    #[inline]
    pub fn contested() -> Self {
        let g = goroutine::current();
        g.claimed.store(false, Relaxed);
        Self { g, contested: true }
    }

    pub(super) fn of_timeout(g: G) -> Self {
        Self { g, contested: true }
    }

    /// `None` if someone else has won. Call it under the lock of the place where it was left.
    #[inline(always)]
    pub fn claim(self) -> Option<Claim> {
        (!self.contested || !self.g.claimed.swap(true, Relaxed)).then_some(Claim(self.g))
    }
}

/// Blocks the calling goroutine until [`ready`]. `pin` must be its only one.
#[inline(always)]
pub fn park(mut pin: Pinned, reason: WaitReason) {
    goroutine::current().reason.set(reason);
    schedule::leave(&mut pin, mark_waiting);
}

#[inline(always)]
fn mark_waiting(_: &Pinned, g: G) {
    trace::emit(move || Event::Park { g: g.id(), reason: g.reason.get() });
    g.set_state(State::Waiting);
}

/// Like [`park`], with a timer that races for the goroutine's [contested](Waker::contested) waker.
pub fn park_until(pin: Pinned, reason: WaitReason, deadline: Nanos) {
    let g = goroutine::current();
    timers::add(&pin, deadline, timers::Target::Timeout(g));
    park(pin, reason);
    timers::cancel(&g.timeout);
}

/// Parks the calling goroutine until `deadline`.
pub fn sleep_until(deadline: Nanos) {
    let pin = Pinned::new();
    timers::add(&pin, deadline, timers::Target::Sleep(Claim(goroutine::current())));
    park(pin, WaitReason::Sleep);
}

/// Makes a parked goroutine runnable.
#[inline(never)]
pub fn ready(claim: Claim) {
    let pin = Pinned::new();
    enqueue(&pin, end_wait(claim));
}

/// Like [`ready`] for each, from a timer.
pub(super) fn ready_all(pin: &Pinned, claims: impl ExactSizeIterator<Item = Claim>) {
    if claims.len() > 0 {
        // Not lazily: waiting for a goroutine to park under a queue's lock could deadlock.
        let woken: SmallVec<[G; timers::BATCH]> = claims.map(end_wait).collect();
        preempt::enqueue_from_event(pin, woken.iter().copied());
        wake::work_added(pin);
    }
}

/// Makes the goroutine runnable, once it has left its stack.
#[inline(always)]
fn end_wait(Claim(g): Claim) -> G {
    // Two cores must never be on one stack.
    while g.state() != State::Waiting {
        core::hint::spin_loop();
    }
    trace::emit(move || Event::Ready {
        g: g.id(),
        by: goroutine::try_current().map_or(0, |by| by.id()),
    });
    g.set_state(State::Runnable);
    g
}

/// Queues a goroutine that is new or newly woken.
#[inline(always)]
pub(super) fn enqueue(pin: &Pinned, g: G) {
    match proc::held(pin) {
        // It likely wants what the caller has just touched, so it runs next, on this core.
        Some(p) if goroutine::try_current().is_some() => p.push_next(g),
        _ => preempt::enqueue_from_event(pin, [g].into_iter()),
    }
    wake::work_added(pin);
}
