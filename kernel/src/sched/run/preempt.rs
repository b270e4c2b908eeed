//! Preemption: what happens to a goroutine that is interrupted.
//!
//! A time slice belongs to the P. Whoever holds the P when the slice runs out goes to the back of the
//! global queue: the running goroutine, and the one in `runnext` too.

use super::policy::{self, Cause};
use super::{cores, handoff, schedule, sysmon};
use crate::machine::clock::{self, Nanos};
use crate::machine::{PreemptGuard, alarm, context::Resume};
use crate::sched::model::{
    Held, M, Stopped, counters, custom, cut_in, goroutine::State, proc, settings,
};
use burrow_abi::trace::{Source, Stop};

/// Gives a slice to the goroutine that `p` is about to run, and makes sure of an alarm at its end.
///
/// A goroutine from `runnext` gets what is left of the last slice, if anything is. So two goroutines
/// that wake each other share one slice, and cannot keep the P for ever.
#[inline(always)]
pub(super) fn grant_slice(p: Held, from: Source, now: Nanos) {
    if from != Source::Next || p.slice().is_over(now) {
        p.begin_slice(now);
    }
    alarm::no_later_than(p.guard, p.slice().ends.get());
}

/// The machine calls this on the stack of a goroutine that it has interrupted.
pub fn interrupted(guard: &mut PreemptGuard) {
    step_aside(guard, |guard, _| sysmon::serve(guard));
}

/// Runs `job` on g0, and then lets the calling goroutine go on, if it still may.
pub fn step_aside(guard: &mut PreemptGuard, job: impl FnOnce(&mut PreemptGuard, M)) {
    // SAFETY: `job` is over before anyone else can have the goroutine.
    unsafe {
        schedule::on_g0(guard, |guard, m, g| {
            job(guard, m);
            cores::share(guard, m);
            if let Some(policy) = custom::get() {
                (policy.interrupted)(guard);
            } else if let Some(woken) = cut_in::adopt(guard) {
                policy::enqueue_woken(guard, woken);
            }
            let now = clock::now();
            // A goroutine in a blocking call keeps its M. What it can lose is the P.
            if g.state() == State::Syscall {
                handoff::retake_if_long(guard, m, now);
                return g.resume(guard);
            }
            resume_or_preempt(guard, m, g, now)
        });
    }
}

/// Lets the interrupted `g` go on if its M still has a P, and the P's slice is not over.
fn resume_or_preempt(guard: &mut PreemptGuard, m: M, g: Stopped, now: Nanos) -> Resume {
    let why = match proc::held(guard) {
        None => Stop::LostProc,
        Some(p) if !p.slice().is_over(now) => {
            alarm::no_later_than(guard, p.slice().ends.get());
            return g.resume(guard);
        }
        Some(_) if !settings::get().preemption => return g.resume(guard),
        Some(p) if p.slice().was_cut_short() => Stop::Displaced,
        Some(_) => Stop::Preempted,
    };
    counters::here(guard).preemptions.add(1);
    schedule::run_another(guard, m, g, |guard, g| schedule::requeue(guard, g, why))
}

/// The slice is over, so the goroutine in `runnext` has nothing to inherit. Without this, a chain of
/// goroutines that each wake the next would starve all others.
#[cold]
pub(super) fn demote_next(p: Held) {
    match p.queue.take_next() {
        Some(g) if cut_in::is_promised_to(p, &g) => p.push_next(g),
        Some(g) => policy::enqueue(p.guard, g, Cause::HadItsTurn(Stop::Preempted)),
        None => {}
    }
}

/// Gives the calling goroutine a whole slice.
pub fn restart_slice() {
    if let Some(p) = proc::held(&PreemptGuard::new()) {
        p.begin_slice(clock::now());
    }
}
