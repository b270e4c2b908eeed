//! How a seed varies a run. None of it costs an unseeded run more than a `nop`.
//!
//! Every seed varies the [`turns`] of the cores, which leaves the scheduler's decisions as Go would make
//! them. Under `--chaos` it also holds goroutines back, at each [`point`] and at the program's own
//! [`atomics`], and so decides who goes first.

mod atomics;
mod chaos;
pub(super) mod turns;

use crate::machine::tracepoint;

/// Marks a place just before the calling goroutine touches what others can see.
#[inline(always)]
pub fn point() {
    if tracepoint::is_enabled() {
        chaos::consider(chaos::Access::Write);
    }
}

/// The calling goroutine is about to begin.
#[inline(always)]
pub(super) fn starting() {
    if tracepoint::is_enabled() {
        chaos::consider(chaos::Access::Start);
    }
}

/// The calling goroutine starts another.
#[inline(always)]
pub(super) fn spawning(parent: u64) {
    if tracepoint::is_enabled() {
        chaos::note_parent(parent);
    }
}
