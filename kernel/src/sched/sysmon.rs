//! sysmon: all that happens because of an interrupt.
//!
//! In Go it is a thread that polls. Here it has no thread and no P. It runs on whichever core
//! was interrupted, on g0 or the core's own stack, and asks for an alarm only when something
//! will be due. What it decides about the goroutine that it interrupted is in
//! [`preempt`](super::preempt) and [`handoff`](super::handoff).
#![deny(unsafe_code)]

use super::{devices, explore, proc, scavenge, schedtrace, timers};
use crate::machine::clock::{self, MICROSECOND, NEVER, Nanos};
use crate::machine::cpu::Interrupt;
use crate::machine::{Pinned, alarm, pause};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

/// A busy core takes no timer interrupts closer together than this. It fires due timers at each
/// switch anyway, and a storm of interrupts would leave it no time for them.
const BUSY_TIMER_GAP: Nanos = 200 * MICROSECOND;

static STARTED: AtomicBool = AtomicBool::new(false);

/// Starts the periodic jobs: `schedtrace` and the scavenger.
pub fn start() {
    STARTED.store(true, Relaxed);
    let pin = Pinned::new();
    explore::restart(&pin);
    alarm::ring(&pin);
}

/// Serves this core's pending interrupts. The caller must be fit for a checkpoint.
pub(super) fn serve(pin: &Pinned) {
    let pending = pin.take_pending();
    pause::checkpoint(pin);
    if pending.has(Interrupt::LowMemory) {
        scavenge::relieve_pressure(pin);
    }
    devices::serve(pin, pending);
    if pending.has(Interrupt::Alarm) {
        let now = clock::now();
        if alarm::went_off(pin, now) {
            alarm::no_later_than(pin, tick(pin, now));
        }
        explore::tick(pin);
    }
}

/// Does what is due, and returns when this core next has something to do.
fn tick(pin: &Pinned, now: Nanos) -> Nanos {
    timers::fire_watched(pin, now);
    let periodic = if STARTED.load(Relaxed) {
        schedtrace::tick(pin, now).min(scavenge::tick(pin, now))
    } else {
        NEVER
    };
    match proc::held(pin) {
        Some(p) => {
            let slice_ends = Some(p.slice().ends()).filter(|&ends| ends > now).unwrap_or(NEVER);
            timers::next_watched().max(now + BUSY_TIMER_GAP).min(slice_ends).min(periodic)
        }
        None => timers::next_watched().min(periodic),
    }
}
