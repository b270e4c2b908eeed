//! Drivers, between the scheduler and what programs call.
//!
//! Each starts on first use, and nothing below refers to it. So a program that does not use a
//! device carries none of its code. All interrupts are edge-triggered, because the core
//! acknowledges one before its handler has run.

pub mod block;
pub mod dma;
pub mod ethernet;
pub mod serial;
mod virtio;
mod virtqueue;

use crate::io::{Error, ErrorKind, Result};
use crate::machine::Pinned;
use crate::machine::cpu::Interrupt;
use crate::sched::{devices, handoff};
use crate::sync::Once;

/// A driver's state, made on first use. Making it may block, so others park meanwhile.
pub struct Lazy<T> {
    turn: Once,
    value: spin::Once<T>,
}

impl<T> Lazy<T> {
    pub const fn new() -> Self {
        Self { turn: Once::new(), value: spin::Once::new() }
    }

    pub fn get_or_start(&self, start: impl FnOnce() -> T) -> &T {
        self.turn.call_once(|| _ = self.value.call_once(start));
        self.value.wait()
    }

    /// It never parks, so an interrupt handler may ask.
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }
}

/// An interrupt that runs `handler`, on the terms of [`devices::register`].
fn interrupt(handler: impl Fn(&Pinned) + Send + Sync + 'static) -> Result<Interrupt> {
    devices::register(handler).ok_or(Error::new(ErrorKind::Other, "no interrupt line is left"))
}

/// A blocking call. `start` sets the device going and leaves the means to wake this M with its
/// interrupt handler. The M then sleeps, and its P goes to another.
fn blocking_call(start: impl FnOnce(handoff::Blocked)) {
    handoff::syscall(|| {
        devices::awaiting(|| {
            let pin = Pinned::new();
            start(handoff::Blocked::current(&pin));
            handoff::block(pin);
        });
    });
}
