//! What makes one `--seed` differ from another.
//!
//! On virtual time the cores take turns, and a turn ends only at a timer or a `pause`. Left
//! alone, every seed would interleave them in the same coarse way. So a busy core also takes
//! alarms at random moments, which change no scheduling decision but end its turn there. They
//! come densely just after the program starts or an M gets its core, when goroutines that were
//! woken together race, and then thin out.
#![deny(unsafe_code)]

use super::{settings, thread};
use crate::machine::clock::{self, MICROSECOND, MILLISECOND, NEVER, Nanos};
use crate::machine::{Pinned, random};

const SHORTEST_RANGE: Nanos = 4 * MICROSECOND;
const LONGEST_RANGE: Nanos = MILLISECOND;
/// The range of the next gap is the M's time on its core, divided by this.
const THINNING: u64 = 8;

/// When a goroutine first took an alarm, which `sysmon::start` sees to just before `main`.
static PROGRAM_START: spin::Once<Nanos> = spin::Once::new();

/// Gives the other cores a turn, and returns when this core's next one should end.
pub fn tick(pin: &Pinned) -> Nanos {
    let Some(m) = thread::try_current(pin).filter(|_| settings::get().seeded) else { return NEVER };
    core::hint::spin_loop();
    let now = clock::now();
    // m0 has had its core all through the boot, which does not count.
    let start = m.goroutine.get().map_or(0, |_| *PROGRAM_START.call_once(|| now));
    let busy_for = now.saturating_sub(m.on_core_since.get().max(start));
    let range = (busy_for / THINNING).clamp(SHORTEST_RANGE, LONGEST_RANGE);
    // The least gap lets the core get back to its goroutine first.
    now + MICROSECOND / 2 + random::below(pin, range as usize) as Nanos
}
