//! What makes one plain `--seed` differ from another.
//!
//! On virtual time the cores take turns, and a turn ends only at a timer or a `pause`
//! instruction. Every seed would thus interleave them in the same coarse way. So a busy core also takes
//! alarms at random moments, which change no scheduling decision but end its turn there. They
//! come densely just after a core gets an M or wakes one, when goroutines that were woken together
//! race, and then thin out.
#![deny(unsafe_code)]

use crate::machine::clock::{self, MICROSECOND, MILLISECOND, Nanos};
use crate::machine::{PerCore, PreemptGuard, alarm, cpu::per_core, random};
use crate::sched::model::{settings, thread};
use core::cell::Cell;

const SHORTEST_RANGE: Nanos = 4 * MICROSECOND;
const LONGEST_RANGE: Nanos = MILLISECOND;
/// The range of the next gap is the time since the last [`restart`], divided by this.
const THINNING: u64 = 8;

static RESTARTED: PerCore<Cell<Nanos>> = per_core!(Cell::new(0));

fn is_on(guard: &PreemptGuard) -> bool {
    settings::get().explore && thread::try_current(guard).is_some()
}

/// Makes this core's turns short again.
pub fn restart(guard: &PreemptGuard) {
    if is_on(guard) {
        RESTARTED.get(guard).set(clock::now());
        end_turn_soon(guard);
    }
}

/// sysmon's part: gives the other cores a turn, now or soon.
pub fn end_turn(guard: &PreemptGuard, is_busy: bool) {
    if is_on(guard) {
        if !is_busy {
            core::hint::spin_loop();
        }
        end_turn_soon(guard);
    }
}

fn end_turn_soon(guard: &PreemptGuard) {
    let now = clock::now();
    let range = (now.saturating_sub(RESTARTED.get(guard).get()) / THINNING)
        .clamp(SHORTEST_RANGE, LONGEST_RANGE);
    // The least gap lets the core get back to its goroutine first.
    alarm::interrupt_at(
        guard,
        now + MICROSECOND / 2 + random::below(guard, range as usize) as Nanos,
    );
}
