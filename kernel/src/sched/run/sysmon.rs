//! sysmon: all that happens because of an interrupt.
//!
//! In Go it is a thread that polls. Here it has no thread and no P. It runs on whichever core
//! was interrupted, on g0 or the core's own stack, and asks for an alarm only when something
//! will be due. What it decides about the goroutine that it interrupted is in
//! [`preempt`](super::preempt) and [`handoff`](super::handoff).
#![deny(unsafe_code)]

use super::{explore::turns, hooks::HOOKS, profile, timers};
use crate::machine::clock::{self, MICROSECOND, NEVER, Nanos};
use crate::machine::{PreemptGuard, alarm, cpu::Interrupt, world::WORLD};
use crate::sched::model::{custom, devices, proc, timer};
use core::{sync::atomic::AtomicBool, sync::atomic::Ordering::Relaxed};

/// A busy core takes no timer interrupts closer together than this. It fires due timers at each
/// switch anyway, and a storm of interrupts would leave it no time for them.
pub const BUSY_TIMER_GAP: Nanos = 200 * MICROSECOND;

static STARTED: AtomicBool = AtomicBool::new(false);

/// Starts the periodic jobs: `schedtrace`, the profile and the scavenger.
pub fn start() {
    STARTED.store(true, Relaxed);
    let guard = PreemptGuard::new();
    turns::restart(&guard);
    profile::resume(&guard);
    alarm::ring(&guard);
}

/// Serves this core's pending interrupts. The caller must be fit for a safepoint.
pub(super) fn serve(guard: &PreemptGuard) {
    let pending = guard.take_pending();
    WORLD.safepoint(guard);
    if pending.has(Interrupt::LowMemory) {
        (HOOKS.wait().low_memory)(guard);
    }
    devices::serve(guard, pending);
    if pending.has(Interrupt::Alarm) {
        let now = clock::now();
        let is_due = alarm::went_off(guard, now);
        if is_due {
            alarm::no_later_than(guard, do_what_is_due(guard, now));
        }
        // A custom policy may have something urgent to do about what was due.
        turns::end_turn(guard, is_due && custom::get().is_some());
    }
}

/// Does what is due, and returns when this core next has something to do.
fn do_what_is_due(guard: &PreemptGuard, now: Nanos) -> Nanos {
    timers::fire_due(guard, timer::watched(), now);
    let periodic = match STARTED.load(Relaxed) {
        true => profile::sample_if_due(guard, now).min((HOOKS.wait().periodic)(guard, now)),
        false => NEVER,
    };
    let Some(p) = proc::held(guard) else { return timer::next_watched().min(periodic) };
    let slice_ends = if p.slice().is_over(now) { NEVER } else { p.slice().ends.get() };
    timer::next_watched().max(now + BUSY_TIMER_GAP).min(slice_ends).min(periodic)
}
