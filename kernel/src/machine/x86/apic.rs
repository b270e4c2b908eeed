//! The local APIC: each core's timer, and interrupts from one core to another.

use super::acpi::Unfit;
use super::cpu::{self, Interrupt, PreemptGuard};
use super::paging;
use core::hint::spin_loop;
use core::sync::atomic::Ordering::Relaxed;
use x86_64::instructions::port::Port;
use x86_64::registers::model_specific::Msr;

/// Where every core sees its own APIC. The firmware makes this range uncached.
pub(crate) const PHYSICAL_BASE: usize = 0xfee0_0000;
pub(crate) const END_OF_INTERRUPT_ADDRESS: usize = Register::EndOfInterrupt.address();

const LEGACY_VECTOR: u8 = 0x20;
const SPURIOUS_VECTOR: u8 = 0xff;
/// Vectors that can arrive with no cause: the APIC's own, and line 7 of each legacy controller.
pub(crate) const SPURIOUS_VECTORS: [u8; 3] =
    [SPURIOUS_VECTOR, LEGACY_VECTOR + 7, LEGACY_VECTOR + 15];

#[derive(Clone, Copy)]
enum Register {
    Id = 0x20,
    TaskPriority = 0x80,
    EndOfInterrupt = 0xb0,
    Spurious = 0xf0,
    Command = 0x300,
    Destination = 0x310,
    Timer = 0x320,
    LocalLine0 = 0x350,
    LocalLine1 = 0x360,
    InitialCount = 0x380,
    CurrentCount = 0x390,
    Divider = 0x3e0,
}

impl Register {
    const fn address(self) -> usize {
        paging::DIRECT_MAP + PHYSICAL_BASE + self as usize
    }

    fn read(self) -> u32 {
        // SAFETY: an APIC register, which the direct map covers.
        unsafe { (self.address() as *const u32).read_volatile() }
    }

    fn write(self, value: u32) {
        // SAFETY: an APIC register, which the direct map covers.
        unsafe { (self.address() as *mut u32).write_volatile(value) }
    }
}

const ENABLED: u32 = 1 << 8;
const DELIVER_NMI: u32 = 4 << 8;
const DELIVER_INIT: u32 = 5 << 8;
const DELIVER_STARTUP: u32 = 6 << 8;
const SEND_PENDING: u32 = 1 << 12;
const ASSERT: u32 = 1 << 14;
const MASKED: u32 = 1 << 16;
const TO_SELF: u32 = 1 << 18;
const DIVIDE_BY_16: u32 = 0b0011;

/// Turns on this core's APIC, with its timer stopped.
pub fn init(guard: &PreemptGuard) -> Result<(), Unfit> {
    const BASE_MSR: u32 = 0x1b;
    const X2APIC_MODE: u64 = 1 << 10;
    // SAFETY: every x86_64 CPU has this register, and reading it changes nothing.
    let base = unsafe { Msr::new(BASE_MSR).read() };
    if base & X2APIC_MODE != 0 || base as usize & !0xfff != PHYSICAL_BASE {
        return Err(Unfit::Because("the firmware left the local APIC moved or in x2APIC mode"));
    }
    let is_boot_core = cpu::index() == 0;
    if is_boot_core {
        silence_legacy_controllers();
    }
    guard.core().apic_id.store(id().into(), Relaxed);
    Register::Spurious.write(ENABLED | u32::from(SPURIOUS_VECTOR));
    Register::TaskPriority.write(0);
    Register::LocalLine0.write(MASKED);
    // The machine's NMI button asks for a dump, and one core is enough to hear it.
    Register::LocalLine1.write(DELIVER_NMI | if is_boot_core { 0 } else { MASKED });
    Register::InitialCount.write(0);
    Register::Divider.write(DIVIDE_BY_16);
    Register::Timer.write(Interrupt::Alarm.vector().into());
    Ok(())
}

/// Moves the two 8259s off the exception vectors and masks all their lines.
fn silence_legacy_controllers() {
    const INITIALISE: u8 = 0x11;
    const MODE_8086: u8 = 1;
    for (port, vector, cascade) in [(0x20, LEGACY_VECTOR, 1 << 2), (0xa0, LEGACY_VECTOR + 8, 2)] {
        // SAFETY: the 8259's initialisation sequence, on its own ports.
        unsafe {
            Port::new(port).write(INITIALISE);
            for byte in [vector, cascade, MODE_8086, u8::MAX] {
                Port::new(port + 1).write(byte);
            }
        }
    }
}

pub(crate) fn id() -> u8 {
    (Register::Id.read() >> 24) as u8
}

/// Starts the one-shot timer. 0 stops it.
pub(crate) fn set_timer(ticks: u32) {
    Register::InitialCount.write(ticks);
}

pub(crate) fn timer_remaining() -> u32 {
    Register::CurrentCount.read()
}

fn send(_: &PreemptGuard, apic_id: Option<u8>, command: u32) {
    while Register::Command.read() & SEND_PENDING != 0 {
        spin_loop();
    }
    if let Some(apic_id) = apic_id {
        Register::Destination.write(u32::from(apic_id) << 24);
    }
    // The receiver must see all that was written before.
    core::sync::atomic::fence(core::sync::atomic::Ordering::Release);
    Register::Command.write(ASSERT | command);
}

fn id_of(core: usize) -> Option<u8> {
    Some(cpu::core(core).apic_id.load(Relaxed) as u8)
}

pub fn send_ipi(guard: &PreemptGuard, core: usize) {
    send(guard, id_of(core), Interrupt::Ipi.vector().into());
}

/// Leaves the destination register alone, so a page fault may call it in the middle of a send.
pub(crate) fn interrupt_self(guard: &PreemptGuard) {
    send(guard, None, TO_SELF | u32::from(Interrupt::Ipi.vector()));
}

pub(crate) fn send_nmi(guard: &PreemptGuard, core: usize) {
    send(guard, id_of(core), DELIVER_NMI);
}

pub(crate) fn send_init(guard: &PreemptGuard, apic_id: u8) {
    send(guard, Some(apic_id), DELIVER_INIT);
}

/// Starts a core in real mode at the page `physical`, below 1 MiB.
pub(crate) fn send_startup(guard: &PreemptGuard, apic_id: u8, physical: usize) {
    send(guard, Some(apic_id), DELIVER_STARTUP | (physical / paging::PAGE_SIZE) as u32);
}
