//! Firing [timers](Timers). A P fires its own each time that it looks for work, and a core fires those
//! that it watches when its alarm goes off.
#![deny(unsafe_code)]

use super::{cores, policy};
use crate::machine::{PreemptGuard, clock::Nanos};
use crate::sched::model::timer::{Target, Timers};
use crate::sched::model::{Held, Runnable, cut_in, rights::Claim, thread::Blocked};
use smallvec::SmallVec;

/// The most timers to fire in one go, which bounds how long preemption stays off.
const BATCH: usize = 128;

#[inline(always)]
pub fn fire_own(p: Held, now: Nanos) {
    // A flooded P could not run the sleepers soon anyway, and larger batches cost less.
    if p.timers.earliest() <= now && !cut_in::is_flooded(p) {
        fire(p.guard, &p.timers, now);
    }
}

pub fn fire_due<'a>(guard: &PreemptGuard, heaps: impl Iterator<Item = &'a Timers>, now: Nanos) {
    heaps.filter(|it| it.earliest() <= now).for_each(|timers| fire(guard, timers, now));
}

#[inline(never)]
fn fire(guard: &PreemptGuard, timers: &Timers, now: Nanos) {
    let (mut sleepers, mut budget) = (SmallVec::<[Runnable; BATCH]>::new(), 0..BATCH);
    loop {
        // Sleepers are gathered under one hold of the lock, up to a timer of any other kind.
        // `into_runnable` may wait for one to park, which needs a run queue's lock but never this one.
        let other = timers.take_due(now, &mut budget, |target| {
            match target {
                Target::Sleep(claim) => sleepers.push(claim.into_runnable()),
                // It is claimed under the lock, so a goroutine that has cancelled is left alone.
                Target::Timeout(waker) => sleepers.extend(waker.claim().map(Claim::into_runnable)),
                other => return Some(other),
            }
            None
        });
        if !sleepers.is_empty() {
            policy::enqueue_woken(guard, sleepers.drain(..));
        }
        match other {
            Some(Target::Thread(Blocked(m))) => cores::wake(guard, m),
            Some(Target::Callback(callback)) => (callback.action)(),
            _ => return,
        }
    }
}
