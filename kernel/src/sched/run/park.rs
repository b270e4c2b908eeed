//! Blocking and waking a goroutine: the one primitive under channels, locks, timers and sockets.
//! Go: `gopark`, `goready`.
//!
//! To block, a goroutine takes a lock, leaves a [`Waker`] where it will be found, unlocks with
//! preemption still off, and calls [`park`]. Whoever finds the waker claims it, and calls [`ready`].

use super::policy::{self, Cause};
use super::schedule;
use crate::machine::{PreemptGuard, SpinGuard, clock::Nanos};
use crate::sched::model::rights::{Claim, Waker};
use crate::sched::model::timer::{self, Target};
use crate::sched::model::{goroutine, trace};
use burrow_abi::trace::WaitReason;

/// Blocks the calling goroutine until [`ready`]. `guard` must be its only one.
#[inline(always)]
pub fn park(mut guard: PreemptGuard, reason: WaitReason) {
    goroutine::current().reason.set(reason);
    schedule::leave(&mut guard, |_, g| {
        trace::park(&g);
        g.park();
    });
}

/// Has `leave` put the goroutine's one waker in what is `locked`, unlocks, and parks.
#[inline(always)]
pub fn leave_waker_and_park<S>(
    mut locked: SpinGuard<S>,
    reason: WaitReason,
    leave: impl FnOnce(&mut S, Waker),
) {
    // SAFETY: the goroutine parks next. With a spin lock held, `leave` can neither park nor unwind.
    leave(&mut locked, unsafe { Waker::sole() });
    park(locked.unlock(), reason);
}

/// Like [`park`], with a timer as one more party to a [contest](Waker::begin_contest).
pub fn park_until(guard: PreemptGuard, reason: WaitReason, deadline: Nanos) {
    // SAFETY: the goroutine parks next, and `cancel` takes the waker back.
    timer::add(&guard, deadline, Target::Timeout(unsafe { Waker::contested() }));
    park(guard, reason);
    timer::cancel(&goroutine::current().timeout);
}

/// Parks the calling goroutine until `deadline`.
pub fn sleep_until(deadline: Nanos) {
    wait_until(WaitReason::Sleep, deadline);
}

#[inline(always)]
pub(super) fn wait_until(reason: WaitReason, deadline: Nanos) {
    let guard = PreemptGuard::new();
    // SAFETY: the goroutine parks next.
    let claim = unsafe { Waker::sole() }.claim().expect("a sole waker has no rival");
    timer::add(&guard, deadline, Target::Sleep(claim));
    park(guard, reason);
}

/// Makes a parked goroutine runnable.
#[inline(never)]
pub fn ready(claim: Claim) {
    policy::enqueue(&PreemptGuard::new(), claim.into_runnable(), Cause::Readied);
}
