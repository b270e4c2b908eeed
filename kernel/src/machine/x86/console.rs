//! The serial console. Under the `burrow` command it carries several streams, in the protocol of
//! [`burrow_abi::wire`]. In any other QEMU it is plain text.

use super::acpi::Wire;
use super::cpu::Interrupt;
use super::ioapic;
use crate::machine::lock::SpinLock;
use crate::machine::shared_console;
use burrow_abi::wire;
use core::fmt::{self, Write};
use core::hint::spin_loop;
use uart_16550::backend::PioBackend;
use uart_16550::spec::registers::{IER, LSR};
use uart_16550::{BaudRate, Config, Uart16550};

const COM1: u16 = 0x3f8;
const COM1_IRQ: u8 = 4;

/// Where output goes.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Stream {
    /// Standard output.
    Stdout = wire::STDOUT,
    /// Standard error.
    Stderr = wire::STDERR,
    /// Standard error, once the `burrow` command has decoded its addresses.
    Backtrace = wire::BACKTRACE,
}

pub struct Console {
    /// `None` if the machine has no serial port.
    uart: Option<Uart16550<PioBackend>>,
    /// Once there is one, it takes all output in place of the port.
    ring: Option<shared_console::Output>,
    hosted: bool,
    image_id: Option<&'static str>,
    stream: Stream,
}

pub static CONSOLE: SpinLock<Console> = SpinLock::new(Console {
    uart: None,
    ring: None,
    hosted: false,
    image_id: None,
    stream: Stream::Stdout,
});

pub fn init(hosted: bool, image_id: Option<&'static str>) {
    // SAFETY: COM1 is at this port on every PC, and only the console drives it.
    let mut uart = unsafe { Uart16550::new_port(COM1) }.expect("COM1 is a valid port");
    let present = uart.init(Config { baud_rate: BaudRate::Baud115200, ..Config::DEFAULT }).is_ok();
    let mut console = CONSOLE.lock();
    console.uart = present.then_some(uart);
    (console.hosted, console.image_id) = (hosted, image_id);
    if hosted {
        console.write(wire::HELLO);
    }
}

/// Prints a line from the runtime to standard error. It never parks, so any layer may use it.
macro_rules! note {
    ($($argument:tt)*) => {
        $crate::machine::console::CONSOLE.lock().line(format_args!($($argument)*))
    };
}
pub(crate) use note;

impl Console {
    /// Whether the `burrow` command is at the other end.
    pub fn is_hosted(&self) -> bool {
        self.hosted
    }

    /// Sends bytes as they are. Text needs no escaping, since UTF-8 never holds the escape byte.
    pub fn write(&mut self, bytes: &[u8]) {
        match (&mut self.ring, &mut self.uart) {
            (Some(ring), _) => ring.write(bytes),
            (None, Some(uart)) => uart.send_bytes_exact(bytes),
            (None, None) => {}
        }
    }

    pub fn use_ring(&mut self, ring: shared_console::Output) {
        self.ring = Some(ring);
    }

    /// Ends a report whose addresses nobody has decoded.
    pub(crate) fn sign(&mut self) {
        if let Some(id) = self.image_id {
            self.line(format_args!("\n{}{id}", wire::SIGNATURE));
        }
    }

    /// Sends a tag and what belongs to it, if anyone is there to read them.
    pub fn tell_host(&mut self, message: &[u8]) {
        if self.hosted {
            self.write(&[wire::ESCAPE]);
            self.write(message);
        }
    }

    /// Directs what is written next to `stream`.
    pub fn select(&mut self, stream: Stream) -> &mut Self {
        if self.stream != stream {
            self.stream = stream;
            self.tell_host(&[stream as u8]);
        }
        self
    }

    /// Writes a line to standard error.
    pub fn line(&mut self, text: fmt::Arguments) {
        _ = writeln!(self.select(Stream::Stderr), "{text}");
    }

    /// Makes input raise `interrupt`. Returns false if the machine cannot do that.
    pub fn route_input(&mut self, interrupt: Interrupt) -> bool {
        self.uart.is_some() && ioapic::route(Wire::Isa(COM1_IRQ), interrupt)
    }

    /// Lets input interrupt. The next interrupt comes only after [`Self::receive`] has run dry.
    pub fn resume_input(&mut self) {
        self.uart.iter_mut().for_each(|uart| uart.enable_interrupts(IER::DATA_READY));
    }

    /// Leaves further input with its sender.
    pub fn pause_input(&mut self) {
        self.uart.iter_mut().for_each(|uart| uart.disable_interrupts(IER::DATA_READY));
    }

    /// The next byte of input, if it has arrived.
    pub fn receive(&mut self) -> Option<u8> {
        self.uart.as_mut()?.try_receive_byte().ok()
    }

    /// Reports the exit status, and waits until every byte has left.
    pub(crate) fn finish(&mut self, status: u8) {
        self.tell_host(&[wire::EXIT, status]);
        while self.uart.as_mut().is_some_and(|uart| !uart.lsr().contains(LSR::TRANSMITTER_EMPTY)) {
            spin_loop();
        }
    }
}

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.write(text.as_bytes());
        Ok(())
    }
}

/// Tells the host that a [call](burrow_abi::files) waits.
#[cfg(feature = "std")]
pub fn ring_doorbell() {
    // SAFETY: the device only passes the byte on. The host may change memory before this returns.
    unsafe {
        core::arch::asm!("out dx, al", in("dx") burrow_abi::files::DOORBELL, in("al") 0_u8, options(nostack))
    }
}
