//! Input from the serial console. Each read is a blocking call.
#![deny(unsafe_code)]

use crate::machine::console::CONSOLE;
use crate::machine::{Pinned, SpinLock};
use crate::sched::handoff::Blocked;
use crate::support::io_error::{Error, ErrorKind, Result};
use alloc::vec::Vec;
use burrow_abi::wire;
use core::mem;

const CONTROL_D: u8 = 4;

/// What the bytes on the line mean.
#[derive(Clone, Copy)]
enum Protocol {
    /// The `burrow` command answers each request, in the protocol of [`wire`].
    Hosted { after_escape: bool },
    /// A raw terminal: Enter sends CR, and Ctrl-D ends the input.
    Plain { after_return: bool },
    /// After Ctrl-D.
    Ended,
}

struct Receiver {
    protocol: Protocol,
    bytes: Vec<u8>,
    reader: Option<Blocked>,
}

static RECEIVER: SpinLock<Receiver> =
    SpinLock::new(Receiver { protocol: Protocol::Ended, bytes: Vec::new(), reader: None });

/// The right to read the console. There must be only one.
pub struct Serial(());

impl Serial {
    pub fn start() -> Result<Self> {
        let interrupt = super::interrupt(receive)?;
        if !CONSOLE.lock().route_input(interrupt) {
            return Err(Error::new(ErrorKind::NotFound, "the machine has no console to read"));
        }
        let is_hosted = CONSOLE.lock().is_hosted();
        RECEIVER.lock().protocol = if is_hosted {
            Protocol::Hosted { after_escape: false }
        } else {
            Protocol::Plain { after_return: false }
        };
        Ok(Self(()))
    }

    /// Waits for some input. Nothing means the end of it.
    pub fn read(&mut self) -> Vec<u8> {
        if !matches!(RECEIVER.lock().protocol, Protocol::Ended) {
            super::blocking_call(|thread| {
                // One step, or the handler could finish the read before the interrupt is turned
                // on. It would then stay on with no reader, and never make another edge.
                let mut receiver = RECEIVER.lock();
                receiver.reader = Some(thread);
                CONSOLE.lock().request_input();
            });
        }
        mem::take(&mut RECEIVER.lock().bytes)
    }
}

/// The interrupt handler. The port holds only 16 bytes, so it gathers them here and wakes the
/// reader once.
fn receive(pin: &Pinned) {
    let mut receiver = RECEIVER.lock();
    let mut console = CONSOLE.lock();
    while receiver.reader.is_some()
        && let Some(byte) = console.receive()
    {
        if receiver.accept(byte)
            && let Some(reader) = receiver.reader.take()
        {
            console.pause_input();
            drop(console);
            return reader.wake(pin);
        }
    }
}

impl Receiver {
    /// Takes in one byte from the line, and returns whether the read is complete.
    fn accept(&mut self, byte: u8) -> bool {
        match &mut self.protocol {
            Protocol::Hosted { after_escape } => match (mem::take(after_escape), byte) {
                (false, wire::ESCAPE) => *after_escape = true,
                (true, wire::INPUT_DONE) => return true,
                _ => self.bytes.push(byte),
            },
            Protocol::Plain { after_return } => {
                match (mem::replace(after_return, byte == b'\r'), byte) {
                    (true, b'\n') => {}
                    (_, b'\r' | b'\n') => self.bytes.push(b'\n'),
                    (_, CONTROL_D) => self.protocol = Protocol::Ended,
                    _ => self.bytes.push(byte),
                }
                return matches!(self.protocol, Protocol::Ended)
                    || self.bytes.ends_with(b"\n")
                    || self.bytes.len() == wire::MAX_INPUT;
            }
            Protocol::Ended => {}
        }
        false
    }
}
