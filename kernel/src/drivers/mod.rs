//! Drivers, between the scheduler and what programs call.
//!
//! Each starts on first use, and nothing below refers to it. So a program that does not use a
//! device carries none of its code. All interrupts are edge-triggered, because the core
//! acknowledges one before its handler has run.

pub mod block;
pub mod dma;
pub mod drain;
pub mod ethernet;
#[cfg(feature = "std")]
pub mod host_files;
pub mod serial;
mod virtio;

use crate::machine::PreemptGuard;
use crate::machine::cpu::Interrupt;
use crate::sched::{devices, handoff, thread::Blocked};
use crate::support::io_error::{Error, ErrorKind, Result};

/// An interrupt that runs `handler`, on the terms of [`devices::register`].
pub fn interrupt(handler: impl Fn(&PreemptGuard) + Send + Sync + 'static) -> Result<Interrupt> {
    devices::register(handler).ok_or(Error::new(ErrorKind::Other, "no interrupt line is left"))
}

/// A blocking call. `start` sets the device going and leaves the means to wake this M with its
/// interrupt handler. The M then sleeps, and its P goes to another.
fn blocking_call(start: impl FnOnce(Blocked)) {
    handoff::syscall(|| {
        let (_awaited, guard) = (devices::Awaited::begin(), PreemptGuard::new());
        start(Blocked::current(&guard));
        handoff::block(guard);
    });
}
