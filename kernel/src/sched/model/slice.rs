//! The time slice: how long a P runs one goroutine before it preempts it.
#![deny(unsafe_code)]

use super::settings;
use crate::machine::clock::Nanos;
use core::cell::Cell;

/// It belongs to a P, and not to a goroutine, so that one goroutine can pass what is left to another.
#[derive(Default)]
pub struct Slice {
    pub began: Cell<Nanos>,
    pub ends: Cell<Nanos>,
}

impl Slice {
    #[inline(always)]
    pub fn is_over(&self, now: Nanos) -> bool {
        now >= self.ends.get()
    }

    /// Whether a woken goroutine has [cut in](super::cut_in).
    pub fn was_cut_short(&self) -> bool {
        self.ends.get() < self.began.get() + settings::slice()
    }
}
