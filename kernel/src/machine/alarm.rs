//! Each core's one timer, shared by everything that has a deadline there.
//!
//! The alarm only ever moves earlier, since setting the hardware is slow and most deadlines
//! vanish before they are due. When it goes off, whoever still has a deadline asks again.

use super::clock::{self, NEVER, Nanos};
use super::cpu::per_core;
use super::{PerCore, Pinned, apic};
use core::cell::Cell;

static SET_FOR: PerCore<Cell<Nanos>> = per_core!(Cell::new(NEVER));

/// Makes sure that this core gets an alarm by `deadline`. It may come sooner.
#[inline(always)]
pub fn no_later_than(pin: &Pinned, deadline: Nanos) {
    if deadline < SET_FOR.get(pin).get() {
        set(pin, deadline);
    }
}

#[cold]
fn set(pin: &Pinned, deadline: Nanos) {
    SET_FOR.get(pin).set(deadline);
    let ticks = clock::apic_ticks(deadline.saturating_sub(clock::now())) + 1;
    apic::set_timer(ticks.try_into().unwrap_or(u32::MAX));
}

/// Notes that the alarm has gone off, and so forgets every deadline.
pub fn went_off(pin: &Pinned) {
    SET_FOR.get(pin).set(NEVER);
}
