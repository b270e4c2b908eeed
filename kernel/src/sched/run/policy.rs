//! Go's policy: where a runnable goroutine waits, and which one runs next.
//!
//! The rest of the loop asks those two questions only here, so this is also where a [`custom`] policy takes
//! over.
#![deny(unsafe_code)]

use super::{steal, timers, wake};
use crate::machine::PreemptGuard;
use crate::machine::clock::{self, Nanos};
use crate::sched::model::{Held, M, Runnable, custom, cut_in, global, goroutine, proc};
use burrow_abi::trace::{Source, Stop};

/// Every 61st time, the global queue goes first, so that busy Ps cannot starve it.
const GLOBAL_TURN: u64 = 61;

/// The search order. Go: `findRunnable`.
#[inline(always)]
fn find_runnable(p: Held, m: M) -> Option<(Runnable, Source)> {
    if p.schedtick.get().is_multiple_of(GLOBAL_TURN)
        && let Some(g) = global::pop()
    {
        return Some((g, Source::GlobalTurn));
    }
    if let Some(g) = p.queue.take_next() {
        return Some((g, Source::Next));
    }
    if let Some(g) = p.local().pop() {
        return Some((g, Source::Local));
    }
    if let Some(g) = global::pop_batch(p) {
        return Some((g, Source::GlobalBatch));
    }
    Some((steal::steal(p, m)?, Source::Stolen))
}

/// The goroutine that `p` runs next, and where it was found. A search that takes long updates `now`.
#[inline(always)]
pub fn pick(p: Held, m: M, now: &mut Nanos) -> Option<(Runnable, Source)> {
    timers::fire_own(p, *now);
    // Go's queues are empty under a custom policy, so then their search only makes `m` spin.
    let (g, from) = if let Some(g) = custom::get().and_then(|policy| (policy.pick)(p, m)) {
        (g, Source::Policy)
    } else if let Some(g) = cut_in::take_promised(p) {
        (g, Source::Next)
    } else {
        find_runnable(p, m)?
    };
    if matches!(from, Source::Stolen | Source::Policy) {
        *now = clock::now();
    }
    Some((g, from))
}

/// Why a goroutine is runnable.
#[derive(Clone, Copy)]
pub enum Cause {
    /// It is new, or its wait has ended.
    Readied,
    /// It has yielded, or has been preempted.
    HadItsTurn(Stop),
    /// It lets only the goroutines of its own P go first.
    MadeWay,
}

/// Queues `g`, and wakes an idle P for it if need be.
#[inline(always)]
pub fn enqueue(guard: &PreemptGuard, g: Runnable, cause: Cause) {
    if let Some(policy) = custom::get() {
        let stop = match cause {
            Cause::Readied => None,
            Cause::HadItsTurn(why) => Some(why),
            Cause::MadeWay => Some(Stop::Yielded),
        };
        return (policy.enqueue)(guard, g, stop);
    }
    match cause {
        Cause::Readied => match proc::held(guard) {
            // It likely wants the data that its waker has just touched, so it runs next, here.
            Some(p) if goroutine::try_current().is_some() => p.push_next(g),
            _ => cut_in::enqueue(guard, [g].into_iter()),
        },
        Cause::MadeWay if let Some(p) = proc::held(guard) => p.push_back(g),
        Cause::HadItsTurn(_) | Cause::MadeWay => global::push(g),
    }
    wake::work_added(guard);
}

/// Like [`enqueue`], for several goroutines that timers or devices have readied.
pub fn enqueue_woken(guard: &PreemptGuard, woken: impl Iterator<Item = Runnable>) {
    if let Some(policy) = custom::get() {
        return woken.for_each(|g| (policy.enqueue)(guard, g, None));
    }
    cut_in::enqueue(guard, woken);
    wake::work_added(guard);
}
