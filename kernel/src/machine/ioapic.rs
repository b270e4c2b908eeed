//! The I/O APIC, which turns the interrupt wires of old PC devices into vectors.

use super::cpu::{self, Interrupt};
use super::{SpinLock, acpi, paging};
use core::sync::atomic::Ordering::Relaxed;

/// A register is chosen at offset 0, and then appears here.
const WINDOW: usize = 0x10;
/// The first of two registers for each input.
const REDIRECTIONS: u32 = 0x10;

static CHOICE: SpinLock<()> = SpinLock::new(());

/// Makes each rising edge of an ISA interrupt raise `interrupt` on the boot core. Returns false if
/// it is not wired to any I/O APIC.
pub(super) fn route(irq: u8, interrupt: Interrupt) -> bool {
    let Some((chip, input)) = acpi::isa_wiring(irq) else { return false };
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
