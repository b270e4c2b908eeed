//! The time slice: how long a P runs one goroutine before it preempts it.
#![deny(unsafe_code)]

use crate::machine::clock::Nanos;
use core::cell::Cell;

/// It belongs to a P, and not to a goroutine, so that one goroutine can pass what is left to another.
pub struct Slice {
    pub began: Cell<Nanos>,
    pub ends: Cell<Nanos>,
    /// How long a whole one is.
    pub length: Cell<Nanos>,
}

impl Slice {
    pub fn new(length: Nanos) -> Self {
        Self { began: Cell::new(0), ends: Cell::new(0), length: Cell::new(length) }
    }

    #[inline(always)]
    pub fn is_over(&self, now: Nanos) -> bool {
        now >= self.ends.get()
    }

    /// Whether another goroutine has [cut in](super::cut_in), or a custom policy prefers one.
    pub fn was_cut_short(&self) -> bool {
        self.ends.get() < self.began.get() + self.length.get()
    }
}
