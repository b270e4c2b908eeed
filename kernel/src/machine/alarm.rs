//! Each core's one timer, shared by everything that has a deadline there.
//!
//! The alarm only ever moves earlier, since setting the hardware is slow and most deadlines
//! vanish before they are due. When it goes off, whoever still has a deadline asks again.
#![deny(unsafe_code)]

use super::x86::apic;
use super::x86::clock::{self, MICROSECOND, NEVER, Nanos};
use super::x86::cpu::{Interrupt, PerCore, PreemptGuard, per_core};
use core::cell::Cell;

struct Alarm {
    /// The earliest deadline that anyone has asked for.
    due: Cell<Nanos>,
    /// See [`interrupt_at`].
    interruption: Cell<Nanos>,
}

static ALARM: PerCore<Alarm> =
    per_core!(Alarm { due: Cell::new(NEVER), interruption: Cell::new(NEVER) });

/// Makes sure that this core gets an alarm by `deadline`. It may come sooner.
#[inline(always)]
pub fn no_later_than(guard: &PreemptGuard, deadline: Nanos) {
    if deadline < ALARM.get(guard).due.get() {
        ALARM.get(guard).due.set(deadline);
        set_hardware(guard);
    }
}

/// Makes the alarm go off now.
pub fn ring(guard: &PreemptGuard) {
    ALARM.get(guard).due.set(0);
    guard.raise(Interrupt::Alarm);
}

/// Also interrupts the core at `time`, though nothing is due then. Nobody gets to ask again for
/// that, so it cannot hide a deadline that was forgotten.
pub fn interrupt_at(guard: &PreemptGuard, time: Nanos) {
    ALARM.get(guard).interruption.set(time);
    set_hardware(guard);
}

#[cold]
fn set_hardware(guard: &PreemptGuard) {
    let Alarm { due, interruption } = ALARM.get(guard);
    let time = due.get().min(interruption.get());
    let ticks = clock::apic_ticks(time.saturating_sub(clock::now())) + 1;
    apic::set_timer(if time == NEVER { 0 } else { ticks.try_into().unwrap_or(u32::MAX) });
}

/// Call this at each interrupt of the timer. If it returns true, a deadline has come, and all
/// deadlines are forgotten.
pub fn went_off(guard: &PreemptGuard, now: Nanos) -> bool {
    let Alarm { due, interruption } = ALARM.get(guard);
    interruption.set(NEVER);
    let is_due = now >= due.get();
    if is_due {
        due.set(NEVER)
    } else {
        set_hardware(guard)
    }
    is_due
}

/// How long a halted core takes to wake, about four times out of five.
static WAKE_TIME: PerCore<Cell<Nanos>> = per_core!(Cell::new(0));
/// This bounds the spinning that a late wake-up can teach.
const MAX_WAKE_TIME: Nanos = 150 * MICROSECOND;

/// Halts until an interrupt is pending, which is by `deadline` at the latest.
///
/// Leaving a halt takes tens of microseconds, from a deep sleep state or under a hypervisor. So
/// the alarm is set that much early, and the core spins for whatever is left.
pub fn halt(guard: &PreemptGuard, deadline: Nanos) {
    let wake_time = WAKE_TIME.get(guard);
    let early = if deadline == NEVER { NEVER } else { deadline.saturating_sub(wake_time.get()) };
    let halted_at = clock::now();
    if halted_at < early {
        no_later_than(guard, early);
        guard.halt_until(|| guard.has_pending());
    }
    let now = clock::now();
    if now < early {
        return;
    }
    if halted_at < early {
        // Up by four steps and down by one: it settles where one wake-up in five is late.
        wake_time.update(|time| match now > deadline + MICROSECOND {
            true => MAX_WAKE_TIME.min(time + 8 * MICROSECOND),
            false => time.saturating_sub(2 * MICROSECOND),
        });
    }
    clock::spin_until(deadline.saturating_sub(now), || {
        guard.pending().has_other_than(Interrupt::Alarm)
    });
    ring(guard);
}
