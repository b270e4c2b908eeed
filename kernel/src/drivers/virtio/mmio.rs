//! Virtio devices at fixed addresses, as on QEMU's `microvm` (4.2).

use super::queue::Register;
use super::{Device, Doorbell, Wiring, unusable};
use crate::drivers;
use crate::machine::cpu::Interrupt;
use crate::machine::{dsdt, ioapic, paging};
use crate::support::io_error::Result;
use alloc::boxed::Box;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;
use virtio_drivers::transport::DeviceType;
use virtio_drivers::transport::mmio::MmioTransport;

// The offsets of registers (4.2.2).
const DEVICE_ID: usize = 0x08;
const QUEUE_NOTIFY: usize = 0x50;
const INTERRUPT_STATUS: usize = 0x60;
const INTERRUPT_ACKNOWLEDGE: usize = 0x64;
/// With the configuration that follows them.
const SIZE: usize = 0x200;

/// The direct map covers every register, and the firmware leaves them uncached.
fn register(device: &dsdt::Device, offset: usize) -> NonNull<u32> {
    NonNull::new(paging::direct(device.registers + offset).cast())
        .expect("the direct map is not at 0")
}

pub fn find(wanted: DeviceType) -> impl Iterator<Item = Result<Device>> {
    // SAFETY: the DSDT names the device, and reading this changes nothing.
    let kind = |device: &dsdt::Device| unsafe { register(device, DEVICE_ID).read_volatile() };
    dsdt::virtio().filter(move |device| kind(device) == wanted as u32).map(|device| {
        // SAFETY: they are a virtio device's registers, and it is found only once.
        let transport = unsafe { MmioTransport::new(register(&device, 0).cast(), SIZE) };
        let transport = ManuallyDrop::new(transport.map_err(unusable)?.into());
        Ok(Device { transport, wiring: Box::new(device) })
    })
}

impl Wiring for dsdt::Device {
    /// The wire stays high until the device is answered, so each answer lets it make a new edge.
    fn route(&self, interrupt: Interrupt) -> Result<()> {
        let device = *self;
        let edge = drivers::interrupt(move |guard| {
            // SAFETY: nothing else uses these two registers.
            unsafe {
                while let causes @ 1.. = register(&device, INTERRUPT_STATUS).read_volatile() {
                    register(&device, INTERRUPT_ACKNOWLEDGE).write_volatile(causes);
                }
            }
            guard.raise(interrupt);
        })?;
        ioapic::route(self.wire, edge)
            .then_some(())
            .ok_or_else(|| unusable("its interrupt leads nowhere"))
    }

    fn connect(&self, queue: u16) -> Result<Doorbell> {
        // SAFETY: all queues share this register.
        Ok(unsafe { Doorbell::new(Register::Wide(register(self, QUEUE_NOTIFY)), queue) })
    }
}
