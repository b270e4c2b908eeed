//! The scheduling loop: a goroutine stops, its M finds the next, and runs that.
//!
//! All but [`leave`] and its callers runs on g0. A function there does not jump to a goroutine itself.
//! It returns the context to [`Resume`], and the switch that entered g0 makes the jump.

use super::policy::{self, Cause};
use super::{cores, handoff, preempt, steal, sysmon, wake};
use crate::machine::clock::{self, Nanos};
use crate::machine::context::{Context, Resume};
use crate::machine::{PreemptGuard, trap};
use crate::sched::model::goroutine::{self, Flag};
use crate::sched::model::{
    Held, IDLE, M, Runnable, Stopped, counters, custom, cut_in, global, proc, thread, trace,
};
use burrow_abi::trace::{Event, Source, Stop};

/// Where a new M begins. Go: `mstart`.
pub(super) extern "C" fn thread_main() -> ! {
    // SAFETY: this is the entry of a new context.
    let guard = unsafe { Context::first_guard() };
    let m = thread::current(&guard);
    wake::take_assignment(&guard, m);
    run_forever(guard, m)
}

/// Enters the scheduling loop.
pub fn run_forever(mut guard: PreemptGuard, m: M) -> ! {
    schedule(&mut guard, m, clock::now()).jump()
}

/// Picks the goroutine that `m` runs next, and sleeps until there is one.
#[inline(never)]
fn schedule(guard: &mut PreemptGuard, m: M, mut now: Nanos) -> Resume {
    loop {
        if let Some(p) = proc::held_by(guard, m)
            && let Some((g, from)) = policy::pick(p, m, &mut now)
        {
            return execute(p, m, g, from, now);
        }
        now = wait_for_work(guard, m, now);
    }
}

/// Returns the time, once there is a reason to search again.
#[cold]
fn wait_for_work(guard: &mut PreemptGuard, m: M, now: Nanos) -> Nanos {
    proc::held(guard).inspect(|&p| cut_in::note_no_work(p, now));
    if !steal::worth_another_round(m, now) {
        wake::sleep_until_needed(guard, m);
    } else if guard.has_pending() {
        sysmon::serve(guard);
        cores::share(guard, m);
    } else {
        core::hint::spin_loop();
    }
    clock::now()
}

#[inline(always)]
fn execute(p: Held, m: M, g: Runnable, from: Source, now: Nanos) -> Resume {
    if m.spinning.get().is_some() {
        m.spinning.set(None);
        wake::start_spinner(p.guard, IDLE.found_work());
    }
    if from != Source::Next {
        p.schedtick.add(1);
        cut_in::note_fair_turn(p, from, now);
    }
    preempt::grant_slice(p, from, now);
    p.switches.add(1);

    trace::about(&g, move |g| Event::Run { g, from });
    let g = Stopped::start(p.guard, m, g, now);
    if g.has(Flag::InCall) {
        handoff::begin_call(p, m, &g);
    }
    g.resume(p.guard)
}

/// Runs `job` on g0, with the calling goroutine off its stack. Go: `mcall`.
///
/// # Safety
/// `job` must not use what it borrows after it lets anyone else have the goroutine.
#[inline(always)]
pub(super) unsafe fn on_g0(
    guard: &mut PreemptGuard,
    job: impl FnOnce(&mut PreemptGuard, M, Stopped) -> Resume,
) {
    let Some(m) = thread::try_current(guard) else { custom::report_blocking() };
    let g = goroutine::current();
    trap::require_interrupts();
    // SAFETY: an M's g0 is unused while it runs a goroutine.
    unsafe {
        g.context.switch(guard, m.g0_top.get(), move |guard| {
            let m = thread::current(guard);
            let g = Stopped::after_switch(guard, m);
            job(guard, m, g)
        });
    }
}

/// Stops running the calling goroutine. `put_away` must queue it, park it or free it.
#[inline(always)]
pub(super) fn leave(
    guard: &mut PreemptGuard,
    put_away: impl FnOnce(&PreemptGuard, Stopped) + Send + 'static,
) {
    // SAFETY: `put_away` borrows nothing.
    unsafe { on_g0(guard, move |guard, m, g| run_another(guard, m, g, put_away)) }
}

#[inline(always)]
pub(super) fn run_another(
    guard: &mut PreemptGuard,
    m: M,
    g: Stopped,
    put_away: impl FnOnce(&PreemptGuard, Stopped),
) -> Resume {
    let now = clock::now();
    m.charge(now);
    if let Some(p) = proc::held_by(guard, m).filter(|p| p.slice().is_over(now)) {
        preempt::demote_next(p);
        assert!(!global::set_owes_wake_up(false), "a goroutine was queued, and no idle P woken");
    }
    put_away(guard, g);
    schedule(guard, m, now)
}

/// Queues a goroutine that could have gone on. Go: `goschedImpl`.
#[inline(always)]
pub(super) fn requeue(guard: &PreemptGuard, g: Stopped, why: Stop) {
    trace::about(&g, move |g| Event::Stop { g, why });
    policy::enqueue(guard, g.into_runnable(), Cause::HadItsTurn(why));
}

/// Lets every other runnable goroutine go first. Go: `Gosched`.
#[inline(never)]
pub fn yield_now() {
    let mut guard = PreemptGuard::new();
    counters::here(&guard).yields.add(1);
    leave(&mut guard, |guard, g| requeue(guard, g, Stop::Yielded));
}

/// Lets this P's other goroutines go first. Go: `goyield`.
pub fn yield_locally() {
    leave(&mut PreemptGuard::new(), |guard, g| {
        trace::about(&g, |g| Event::Stop { g, why: Stop::Yielded });
        policy::enqueue(guard, g.into_runnable(), Cause::MadeWay);
    });
}

/// Whether a goroutine that waits for a lock may spin. Go: `sync_runtime_canSpin`.
pub fn can_spin() -> bool {
    let holder_may_be_running = proc::count() > IDLE.count() + IDLE.spinners() + 1;
    let has_nothing_else = || proc::held(&PreemptGuard::new()).is_some_and(|p| p.queue.is_empty());
    holder_may_be_running && !cores::are_contended() && has_nothing_else()
}

/// The CPU time that the calling goroutine has had.
pub fn cpu_time() -> Nanos {
    let guard = PreemptGuard::new();
    thread::current(&guard).charge(clock::now());
    goroutine::current().cpu_time.get()
}
