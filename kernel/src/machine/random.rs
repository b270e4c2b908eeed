//! Cheap random numbers for scheduling choices. They are not fit for secrets. Go: `cheaprand`.
#![deny(unsafe_code)]

use super::x86::clock;
use super::x86::cpu::{self, PerCore, PreemptGuard, per_core};
use core::cell::Cell;
use fastrand::Rng;

static STATE: PerCore<Cell<u64>> = per_core!(Cell::new(0));

/// Starts this core's sequence. With a seed, it is the same on every run.
pub fn init(guard: &PreemptGuard, seed: Option<u64>) {
    let mut rng = Rng::with_seed(seed.unwrap_or_else(clock::cycles));
    (0..=cpu::index()).for_each(|_| STATE.get(guard).set(rng.u64(..)));
}

/// A number below `bound`, which must not be 0.
#[inline]
pub fn below(guard: &PreemptGuard, bound: usize) -> usize {
    let state = STATE.get(guard);
    let mut rng = Rng::with_seed(state.get());
    let number = rng.usize(..bound);
    state.set(rng.get_seed());
    number
}
