//! What comes in on the serial console: input, of which each read is a blocking call, and signals
//! from the `burrow` command.

use crate::machine::console::CONSOLE;
use crate::machine::paging::Access;
use crate::machine::{PreemptGuard, SpinLock, pci, shared_console};
use crate::memory;
use crate::sched::{dump, thread::Blocked};
use crate::support::io_error::{Error, ErrorKind, Result};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use burrow_abi::shared_console::BYTES;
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
    /// The tag that ended the command's last answer.
    ending: u8,
    reader: Option<Blocked>,
    /// It waits for the answer to a call on a folder of the host.
    caller: Option<Blocked>,
    /// It gets the signal's tag.
    on_signal: fn(u8),
}

static RECEIVER: SpinLock<Receiver> = SpinLock::new(Receiver {
    protocol: Protocol::Unstarted,
    bytes: Vec::new(),
    ending: wire::INPUT_DONE,
    reader: None,
    caller: None,
    on_signal: drop,
});

/// What a byte from the line completes.
enum Arrival {
    Input,
    Answer,
    Signal(u8),
    Dump,
}

pub(super) static SHARED_INPUT: spin::Once<shared_console::Input> = spin::Once::new();

/// Moves the console to the memory that the `burrow` command offers, if it does. Call it once.
pub fn use_shared_memory() {
    let is_hosted = CONSOLE.lock().is_hosted();
    if let Some(physical) = is_hosted.then(|| pci::shared_memory(BYTES)).flatten() {
        // SAFETY: the device is plain memory, which only the console uses.
        let (output, input) =
            unsafe { shared_console::split(memory::map_device(physical, BYTES, Access::Data)) };
        CONSOLE.lock().use_ring(output);
        SHARED_INPUT.call_once(|| input);
    }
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
    let (bytes, ending) = (mem::take(&mut receiver.bytes), receiver.ending);
    drop(receiver);
    match ending {
        wire::INPUT_FAILED => {
            let cause = String::from_utf8_lossy(&bytes);
            Err(Error::other(format!("cannot read standard input: {cause}")))
        }
        // SAFETY: the tag says that the answer is there, and no other reader can ask for the next.
        wire::INPUT_SHARED => Ok(unsafe { SHARED_INPUT.wait().answer() }),
        _ => Ok(bytes),
    }
}

/// Rings the doorbell, and blocks until the command has answered.
#[cfg(feature = "std")]
pub(super) fn ring_and_wait() {
    RECEIVER.lock().start().expect("the command's machine has a console");
    super::blocking_call(|thread| {
        RECEIVER.lock().caller = Some(thread);
        CONSOLE.lock().resume_input();
        crate::machine::console::ring_doorbell();
    });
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

/// Listens for the `burrow` command, if it is there, to ask for a dump.
pub fn take_dump_requests() {
    let is_hosted = CONSOLE.lock().is_hosted();
    if is_hosted && RECEIVER.lock().start().is_ok() {
        CONSOLE.lock().resume_input();
    }
}

/// The interrupt handler. The port holds only 16 bytes, so it gathers them here and wakes the
/// reader once.
fn receive(guard: &PreemptGuard) {
    let mut receiver = RECEIVER.lock();
    let mut wants_dump = false;
    while let Some(arrival) = receiver.next_arrival() {
        match arrival {
            Arrival::Input => receiver.reader.take().into_iter().for_each(|it| it.wake(guard)),
            Arrival::Answer => receiver.caller.take().into_iter().for_each(|it| it.wake(guard)),
            Arrival::Signal(tag) => (receiver.on_signal)(tag),
            Arrival::Dump => wants_dump = true,
        }
    }
    drop(receiver);
    if wants_dump {
        dump::show_from_scheduler(guard);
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
                (true, wire::INPUT_DONE | wire::INPUT_FAILED | wire::INPUT_SHARED) => {
                    self.ending = byte;
                    return Some(Arrival::Input);
                }
                (true, wire::DUMP) => return Some(Arrival::Dump),
                (true, wire::CALL_DONE) => return Some(Arrival::Answer),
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
