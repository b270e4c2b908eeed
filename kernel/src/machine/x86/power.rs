//! The power button, and switching off. A PC has what ACPI calls fixed hardware for these (ACPI 6.5,
//! 4.8.3). A hardware-reduced machine has an event device and a sleep register (5.6.9 and 4.8.3.7).

use super::acpi::{self, Power, Wire};
use super::cpu::Interrupt;
use super::{dsdt, ioapic, paging};
use burrow_abi::wire;
use x86_64::instructions::port::Port;

/// In the event block's status register, and in its enable register.
const POWER_BUTTON: u16 = 1 << 8;
/// In the control register: events raise the interrupt, and do not go to the firmware.
const EVENTS_INTERRUPT: u16 = 1 << 0;
/// In the control register. The sleep type of "off" is 0 on QEMU's PCs.
const ENTER_SLEEP_STATE: u16 = 1 << 13;

/// In the register of QEMU's event device.
const POWER_DOWN_EVENT: u32 = 1 << 1;
/// For the sleep register: enter the sleep state of type 5, which is "off" on `microvm`.
const REDUCED_OFF: u8 = 1 << 5 | 5 << 2;

fn power() -> Option<&'static Power> {
    Some(&acpi::machine()?.power)
}

/// Makes the power button raise `interrupt`.
pub fn route_button(interrupt: Interrupt) {
    if let Some(Power::Fixed(power)) = power() {
        ioapic::route(Wire::Isa(power.irq), interrupt);
        // SAFETY: the FADT names these ports, and the writes change only where events go.
        unsafe {
            if Port::<u16>::new(power.control_port).read() & EVENTS_INTERRUPT == 0 {
                Port::new(power.firmware_port).write(power.take_over);
            }
            Port::new(power.enable_port).write(POWER_BUTTON);
        }
    } else if let Some(events) = dsdt::event_device() {
        ioapic::route(events.wire, interrupt);
    }
}

/// Whether the button has been pressed since the last call, which lets it interrupt again.
pub fn take_press() -> bool {
    if let Some(Power::Fixed(power)) = power() {
        let mut status = Port::<u16>::new(power.status_port);
        // SAFETY: the FADT names this port. Writing a bit clears it.
        unsafe {
            let pressed = status.read() & POWER_BUTTON;
            status.write(pressed);
            return pressed != 0;
        }
    }
    dsdt::event_device().is_some_and(|events| {
        // SAFETY: the DSDT names this register, which the direct map covers. Reading clears it.
        let events = unsafe { paging::direct(events.registers).cast::<u32>().read_volatile() };
        events & POWER_DOWN_EVENT != 0
    })
}

/// Ends the machine, if it has a way to. QEMU's exit port also tells the host how it went.
pub(crate) fn off(has_succeeded: bool) {
    let outcome = if has_succeeded { wire::EXIT_SUCCESS } else { wire::EXIT_FAILURE };
    // SAFETY: each write ends the machine, or does nothing.
    unsafe {
        Port::new(wire::EXIT_PORT).write(outcome);
        match power() {
            Some(Power::Fixed(power)) => Port::new(power.control_port).write(ENTER_SLEEP_STATE),
            Some(&Power::Reduced { sleep_control }) => {
                paging::direct(sleep_control).write_volatile(REDUCED_OFF)
            }
            None => {}
        }
    }
}
