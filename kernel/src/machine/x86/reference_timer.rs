//! The timers whose rates are known, against which the clock is measured.

use super::acpi::{self, Unfit};
use x86_64::instructions::port::Port;

const PIT_COUNTER: u16 = 0x40;
const PIT_COMMAND: u16 = 0x43;
// Commands for the PIT's first counter. A mode is followed by two bytes to count down from.
const PIT_ONE_SHOT: u8 = 0x30;
const PIT_REPEAT: u8 = 0x34;
const PIT_HOLD_COUNT: u8 = 0x00;
const PIT_SHOW_MODE: u8 = 0xe2;

#[derive(Clone, Copy)]
pub enum Reference {
    Acpi {
        port: u16,
    },
    /// The 8254 of the first PCs. It wraps much sooner, so it is the second choice.
    Pit,
}

impl Reference {
    pub fn start(machine: &acpi::Machine) -> Result<Self, Unfit> {
        if let Some(port) = machine.timer_port {
            return Ok(Self::Acpi { port });
        }
        set_pit(PIT_REPEAT, 0);
        if ask_pit::<1>(PIT_SHOW_MODE)[0] & 0x3f != PIT_REPEAT {
            return Err(Unfit::Because("the machine has neither an ACPI timer nor a PIT"));
        }
        Ok(Self::Pit)
    }

    /// A count that goes up, and wraps.
    pub fn read(self) -> u32 {
        match self {
            // SAFETY: the FADT names this port as the timer, and reading it changes nothing.
            Self::Acpi { port } => unsafe { Port::new(port).read() },
            Self::Pit => u16::from_le_bytes(ask_pit(PIT_HOLD_COUNT)).wrapping_neg().into(),
        }
    }

    /// The nanoseconds between two readings.
    pub fn nanos(self, from: u32, to: u32) -> u64 {
        let (hertz, mask) = match self {
            // It may have as few as 24 bits.
            Self::Acpi { .. } => (3_579_545, 0xff_ffff),
            Self::Pit => (1_193_182, 0xffff),
        };
        u64::from(to.wrapping_sub(from) & mask) * 1_000_000_000 / hertz
    }
}

/// Makes the PIT count once more, to 1, and stop.
pub fn stop_pit() {
    set_pit(PIT_ONE_SHOT, 1);
}

fn set_pit(mode: u8, count: u16) {
    // SAFETY: the PIT's own ports. Its interrupt is masked.
    unsafe {
        Port::new(PIT_COMMAND).write(mode);
        count.to_le_bytes().into_iter().for_each(|byte| Port::new(PIT_COUNTER).write(byte));
    }
}

fn ask_pit<const N: usize>(command: u8) -> [u8; N] {
    // SAFETY: the PIT's own ports. It goes on counting.
    unsafe {
        Port::new(PIT_COMMAND).write(command);
        core::array::from_fn(|_| Port::new(PIT_COUNTER).read())
    }
}
