//! Requests from outside to stop. Go: package `os/signal`.
//!
//! A program that has not asked for them stops at once. One that has can finish its work first, and
//! a second signal stops it whatever it is doing.
//!
//! ```no_run
//! use burrow::{go, net::TcpListener, signal};
//!
//! let (listener, signals) = (TcpListener::bind(":80")?, signal::notify());
//! let closer = listener.try_clone()?;
//! go(move || signals.recv().map(|_| closer.close()));
//! for stream in listener.incoming() {
//!     burrow::println!("{} is here", stream?.peer_addr()?);
//! }
//! ```
#![deny(unsafe_code)]

use crate::chan::Receiver;
use crate::chan::trigger::{self, Trigger};
use crate::drivers::serial;
use crate::machine::{SpinLock, crash, power};
use crate::sched::devices::{self, Awaited};
use alloc::vec::Vec;
use burrow_abi::wire;
use core::{fmt, mem};

/// A request to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Signal {
    /// `burrow run` got SIGINT, as from Ctrl-C.
    Interrupt,
    /// `burrow run` got SIGTERM.
    Terminate,
    /// The machine's power button was pressed, as by `system_powerdown` in QEMU's monitor.
    PowerButton,
}

struct Listeners {
    channels: Vec<Trigger<Signal>>,
    /// Tells them of a signal, and returns whether anyone heard. It is a pointer, so that a program
    /// that never asks links no code for channels.
    tell: fn(&[Trigger<Signal>], Signal) -> bool,
    has_had_one: bool,
}

static LISTENERS: SpinLock<Listeners> =
    SpinLock::new(Listeners { channels: Vec::new(), tell: |_, _| false, has_had_one: false });

/// A channel that gets the first signal, which then does not stop the program. Each call gives a
/// channel of its own, and all get the signal.
///
/// This lasts until the receiver and its clones are dropped, as if by Go's `signal.Stop`. As in Go,
/// no deadlock is reported in the meantime.
#[must_use = "signals stop the program again once the receiver is dropped"]
pub fn notify() -> Receiver<Signal> {
    let (_, receiver) = trigger::channel(1, |channel| {
        let mut listeners = LISTENERS.lock();
        listeners.channels.retain(Trigger::has_receivers);
        listeners.channels.push(channel);
        listeners.tell =
            |channels, signal| channels.iter().filter(|it| it.offer(signal)).count() > 0;
        Awaited::begin()
    });
    serial::take_signals(|tag| {
        deliver(if tag == wire::INTERRUPT { Signal::Interrupt } else { Signal::Terminate });
    });
    receiver
}

pub(crate) fn watch_power_button() {
    let interrupt = devices::register(|_| {
        if power::take_press() {
            deliver(Signal::PowerButton);
        }
    });
    power::route_button(interrupt.expect("no driver has started yet"));
}

fn deliver(signal: Signal) {
    let mut listeners = LISTENERS.lock();
    let is_second = mem::replace(&mut listeners.has_had_one, true);
    if is_second || !(listeners.tell)(&listeners.channels, signal) {
        // These are the statuses that a shell gives a process that SIGINT or SIGTERM has killed.
        crash::exit(if signal == Signal::Interrupt { 130 } else { 143 });
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Interrupt => "interrupt",
            Self::Terminate => "terminated",
            Self::PowerButton => "power button",
        })
    }
}
