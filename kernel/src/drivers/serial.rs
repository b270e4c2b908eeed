//! What comes in on the serial console: input, of which each read is a blocking call, and signals
//! from the `burrow` command.
#![deny(unsafe_code)]

use crate::machine::console::CONSOLE;
use crate::machine::{Pinned, SpinLock};
use crate::sched::handoff::Blocked;
use crate::support::io_error::{Error, ErrorKind, Result};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use burrow_abi::wire;
use core::mem;

const CONTROL_D: u8 = 4;

/// What the bytes on the line mean.
#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Unstarted,
    /// The `burrow` command speaks the protocol of [`wire`], and sends only what it is asked for.
    Hosted {
        after_escape: bool,
    },
    /// A raw terminal: Enter sends CR, and Ctrl-D ends the input.
    Plain {
        after_return: bool,
    },
    /// After Ctrl-D.
    Ended,
}

struct Receiver {
    protocol: Protocol,
    bytes: Vec<u8>,
    /// The bytes are no input, but the reason why there is none.
    has_failed: bool,
    reader: Option<Blocked>,
    /// It gets the signal's tag.
    on_signal: fn(u8),
}

static RECEIVER: SpinLock<Receiver> = SpinLock::new(Receiver {
    protocol: Protocol::Unstarted,
    bytes: Vec::new(),
    has_failed: false,
    reader: None,
    on_signal: drop,
});

/// What a byte from the line completes.
enum Arrival {
    Input,
    Signal(u8),
}

/// Waits for some input. Nothing means the end of it. Only one goroutine at a time may call this.
pub fn read() -> Result<Vec<u8>> {
    if RECEIVER.lock().start()? != Protocol::Ended {
        super::blocking_call(|thread| {
            // One step, or the handler could finish the read before the interrupt is turned
            // on. It would then stay on with no reader, and never make another edge.
            let mut receiver = RECEIVER.lock();
            receiver.reader = Some(thread);
            let mut console = CONSOLE.lock();
            console.tell_host(&[wire::WANT_INPUT]);
            console.resume_input();
        });
    }
    let mut receiver = RECEIVER.lock();
    let bytes = mem::take(&mut receiver.bytes);
    if mem::take(&mut receiver.has_failed) {
        let cause = String::from_utf8_lossy(&bytes);
        return Err(Error::other(format!("cannot read standard input: {cause}")));
    }
    Ok(bytes)
}

/// Asks the `burrow` command, if it is there, for its signals. `handler` runs in sysmon.
pub fn take_signals(handler: fn(u8)) {
    let mut receiver = RECEIVER.lock();
    if let Ok(Protocol::Hosted { .. }) = receiver.start() {
        receiver.on_signal = handler;
        let mut console = CONSOLE.lock();
        console.resume_input();
        console.tell_host(&[wire::WANT_SIGNALS]);
    }
}

/// The interrupt handler. The port holds only 16 bytes, so it gathers them here and wakes the
/// reader once.
fn receive(pin: &Pinned) {
    let mut receiver = RECEIVER.lock();
    while let Some(arrival) = receiver.next_arrival() {
        match arrival {
            Arrival::Input => receiver.reader.take().into_iter().for_each(|it| it.wake(pin)),
            Arrival::Signal(tag) => (receiver.on_signal)(tag),
        }
    }
}

impl Receiver {
    fn start(&mut self) -> Result<Protocol> {
        if self.protocol == Protocol::Unstarted {
            let interrupt = super::interrupt(receive)?;
            let mut console = CONSOLE.lock();
            if !console.route_input(interrupt) {
                return Err(Error::new(ErrorKind::NotFound, "the machine has no console to read"));
            }
            self.protocol = match console.is_hosted() {
                true => Protocol::Hosted { after_escape: false },
                false => Protocol::Plain { after_return: false },
            };
        }
        Ok(self.protocol)
    }

    fn next_arrival(&mut self) -> Option<Arrival> {
        let mut console = CONSOLE.lock();
        if self.reader.is_none() && !console.is_hosted() {
            // A terminal sends unasked, and must wait for the next read.
            console.pause_input();
            return None;
        }
        core::iter::from_fn(|| console.receive()).find_map(|byte| self.accept(byte))
    }

    fn accept(&mut self, byte: u8) -> Option<Arrival> {
        match &mut self.protocol {
            Protocol::Hosted { after_escape } => match (mem::take(after_escape), byte) {
                (false, wire::ESCAPE) => *after_escape = true,
                (true, wire::INPUT_DONE | wire::INPUT_FAILED) => {
                    self.has_failed = byte == wire::INPUT_FAILED;
                    return Some(Arrival::Input);
                }
                (true, wire::INTERRUPT | wire::TERMINATE) => return Some(Arrival::Signal(byte)),
                _ => self.bytes.push(byte),
            },
            Protocol::Plain { after_return } => {
                match (mem::replace(after_return, byte == b'\r'), byte) {
                    (true, b'\n') => {}
                    (_, b'\r' | b'\n') => self.bytes.push(b'\n'),
                    (_, CONTROL_D) => self.protocol = Protocol::Ended,
                    _ => self.bytes.push(byte),
                }
                let is_complete = self.protocol == Protocol::Ended
                    || self.bytes.ends_with(b"\n")
                    || self.bytes.len() == wire::MAX_INPUT;
                return is_complete.then_some(Arrival::Input);
            }
            Protocol::Unstarted | Protocol::Ended => {}
        }
        None
    }
}
