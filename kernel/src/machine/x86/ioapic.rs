//! The I/O APIC, which turns the interrupt wires of devices into vectors.

use super::cpu::{self, Interrupt};
use super::{acpi, paging};
use crate::machine::lock::SpinLock;
use core::sync::atomic::Ordering::Relaxed;

/// A register is chosen at offset 0, and then appears here.
const WINDOW: usize = 0x10;
/// The first of two registers for each input.
const REDIRECTIONS: u32 = 0x10;

static CHOICE: SpinLock<()> = SpinLock::new(());

/// Makes each rising edge on `wire` raise `interrupt` on the boot core. Returns false if
/// it is not wired to any I/O APIC.
pub fn route(wire: acpi::Wire, interrupt: Interrupt) -> bool {
    let Some((chip, input)) = acpi::wiring(wire) else { return false };
    let _choice = CHOICE.lock();
    // SAFETY: an I/O APIC's registers. The direct map covers them, and the firmware leaves that
    // range uncached.
    let write = |register: u32, value: u32| unsafe {
        paging::direct(chip).cast::<u32>().write_volatile(register);
        paging::direct(chip + WINDOW).cast::<u32>().write_volatile(value);
    };
    write(REDIRECTIONS + 2 * input + 1, cpu::core(0).apic_id.load(Relaxed) << 24);
    // With all other bits 0, it is unmasked, edge-triggered and active high.
    write(REDIRECTIONS + 2 * input, interrupt.vector().into());
    true
}
