//! The power button, and switching off. ACPI calls these its fixed hardware (ACPI 6.5, 4.8.3).

use super::cpu::Interrupt;
use super::{acpi, ioapic};
use burrow_abi::wire;
use x86_64::instructions::port::Port;

/// In the event block's status register, and in its enable register.
const POWER_BUTTON: u16 = 1 << 8;
/// In the control register: events raise the interrupt, and do not go to the firmware.
const EVENTS_INTERRUPT: u16 = 1 << 0;
/// In the control register. The sleep type of "off" is 0 on QEMU's machines.
const ENTER_SLEEP_STATE: u16 = 1 << 13;

/// Makes the power button raise `interrupt`.
pub fn route_button(interrupt: Interrupt) {
    let Some(power) = acpi::machine().map(|machine| &machine.power) else { return };
    ioapic::route(power.irq, interrupt);
    // SAFETY: the FADT names these ports, and the writes change only where events go.
    unsafe {
        if Port::<u16>::new(power.control_port).read() & EVENTS_INTERRUPT == 0 {
            Port::new(power.firmware_port).write(power.take_over);
        }
        Port::new(power.enable_port).write(POWER_BUTTON);
    }
}

/// Whether the button has been pressed since the last call, which lets it interrupt again.
pub fn take_press() -> bool {
    acpi::machine().is_some_and(|machine| {
        let mut status = Port::<u16>::new(machine.power.status_port);
        // SAFETY: the FADT names this port. Writing a bit clears it.
        unsafe {
            let pressed = status.read() & POWER_BUTTON;
            status.write(pressed);
            pressed != 0
        }
    })
}

/// Ends the machine, if it has a way to. QEMU's exit port also tells the host how it went.
pub(super) fn off(has_succeeded: bool) {
    let outcome = if has_succeeded { wire::EXIT_SUCCESS } else { wire::EXIT_FAILURE };
    // SAFETY: either write ends the machine, or does nothing.
    unsafe {
        Port::new(wire::EXIT_PORT).write(outcome);
        if let Some(machine) = acpi::machine() {
            Port::new(machine.power.control_port).write(ENTER_SLEEP_STATE);
        }
    }
}
