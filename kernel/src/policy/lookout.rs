//! Wakes a sleeper of high priority on time, though its own core is not running.
//!
//! A timer is the job of one core, and a host that has fewer processors than the guest may stop that core for
//! milliseconds. So once a goroutine has gone to sleep above one that runs, every busy core watches every timer.
#![deny(unsafe_code)]

use crate::machine::clock::{self, NEVER};
use crate::machine::{PreemptGuard, alarm, apic, cpu};
use crate::sched::{Held, proc, sysmon::BUSY_TIMER_GAP, timers};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub static IS_NEEDED: AtomicBool = AtomicBool::new(false);

/// A goroutine has left `p` to lower ones. If it may have set a timer, the other cores must look.
pub fn tell_others(p: Held) {
    if p.timers.earliest() != NEVER {
        IS_NEEDED.store(true, Relaxed);
        let others =
            proc::in_service().map(|p| p.core.load(Relaxed)).filter(|&core| core != cpu::index());
        others.for_each(|core| apic::send_ipi(p.guard, core));
    }
}

pub fn fire_due(guard: &PreemptGuard) {
    if IS_NEEDED.load(Relaxed) {
        timers::fire_due(guard, proc::all().map(|p| &p.timers), clock::now());
    }
}

pub fn set_alarm(guard: &PreemptGuard) {
    if IS_NEEDED.load(Relaxed) {
        let earliest = proc::all().map(|p| p.timers.earliest()).min().unwrap_or(NEVER);
        alarm::no_later_than(guard, earliest.max(clock::now() + BUSY_TIMER_GAP));
    }
}
