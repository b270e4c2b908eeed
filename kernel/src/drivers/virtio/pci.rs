//! Virtio devices on the PCI bus (4.1).

use super::queue::Register;
use super::{Device, Doorbell, Wiring, unusable};
use crate::drivers::dma::DirectMap;
use crate::machine::cpu::Interrupt;
use crate::machine::paging::Access;
use crate::machine::pci::{self, ConfigPorts, Function};
use crate::memory;
use crate::support::io_error::Result;
use alloc::boxed::Box;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;
use virtio_drivers::transport::DeviceType;
use virtio_drivers::transport::pci::bus::{ConfigurationAccess, PCI_CAP_ID_VNDR};
use virtio_drivers::transport::pci::{
    PciTransport, VIRTIO_PCI_CAP_COMMON_CFG, VIRTIO_PCI_CAP_NOTIFY_CFG, virtio_device_type,
};

// Offsets in a vendor capability (4.1.4).
const CAPABILITY_BAR: u8 = 4;
const CAPABILITY_OFFSET: u8 = 8;
const CAPABILITY_NOTIFY_MULTIPLIER: u8 = 16;

// The common configuration, as 16-bit registers (4.1.4.3).
const QUEUE_SELECT: usize = 11;
const QUEUE_MSIX_VECTOR: usize = 13;
const QUEUE_NOTIFY_OFFSET: usize = 15;
type CommonRegisters = [u16; 16];

struct Registers {
    function: &'static Function,
    common: NonNull<u16>,
}

pub fn find(wanted: DeviceType) -> impl Iterator<Item = Result<Device>> {
    pci::virtio().iter().filter(move |it| virtio_device_type(&it.info) == Some(wanted)).map(open)
}

fn open(function: &'static Function) -> Result<Device> {
    if function.bars.is_none() {
        return Err(unusable("the firmware has given it no address"));
    }
    // SAFETY: each device is found once. `Registers` also reaches it, for MSI-X, but disturbs only
    // the choice of queue, which the transport makes anew before each use.
    let transport = unsafe { PciTransport::new::<DirectMap, _>(&mut pci::root(), function.place) };
    let transport = ManuallyDrop::new(transport.map_err(unusable)?.into());
    let (_, common) = structure(function, VIRTIO_PCI_CAP_COMMON_CFG)?;
    // SAFETY: they are this device's registers.
    let common = unsafe { map::<CommonRegisters>(common) }.cast();
    Ok(Device { transport, wiring: Box::new(Registers { function, common }) })
}

impl Wiring for Registers {
    fn route(&self, interrupt: Interrupt) -> Result<()> {
        let table = self
            .function
            .enable_messages()
            .ok_or_else(|| unusable("it has no MSI-X: attach it with QEMU's -device"))?;
        // SAFETY: the table is this device's, and has at least one entry.
        unsafe {
            let entry = map::<[u32; 4]>(table).cast::<u32>();
            for (index, word) in pci::message(interrupt).into_iter().enumerate() {
                entry.add(index).write_volatile(word);
            }
        }
        Ok(())
    }

    fn connect(&self, queue: u16) -> Result<Doorbell> {
        let (capability, doorbells) = structure(self.function, VIRTIO_PCI_CAP_NOTIFY_CFG)?;
        let spacing =
            ConfigPorts.read_word(self.function.place, capability + CAPABILITY_NOTIFY_MULTIPLIER);
        // SAFETY: `open` mapped the registers, and the doorbell is where they say (4.1.4.4).
        unsafe {
            self.common.add(QUEUE_SELECT).write_volatile(queue);
            self.common.add(QUEUE_MSIX_VECTOR).write_volatile(0);
            if self.common.add(QUEUE_MSIX_VECTOR).read_volatile() != 0 {
                return Err(unusable("it refuses an interrupt for a queue"));
            }
            let place = usize::from(self.common.add(QUEUE_NOTIFY_OFFSET).read_volatile());
            Ok(Doorbell::new(Register::Narrow(map(doorbells + place * spacing as usize)), queue))
        }
    }
}

/// Where the capability for a configuration structure is, and the structure's physical address.
fn structure(function: &Function, kind: u8) -> Result<(u8, usize)> {
    let locate = |at: u8| {
        let [bar, offset] = [CAPABILITY_BAR, CAPABILITY_OFFSET]
            .map(|field| ConfigPorts.read_word(function.place, at + field));
        Some((at, function.bar(bar as u8)?.start + offset as usize))
    };
    pci::root()
        .capabilities(function.place)
        .find(|it| it.id == PCI_CAP_ID_VNDR && it.private_header >> 8 == kind.into())
        .and_then(|capability| locate(capability.offset))
        .ok_or_else(|| unusable("a configuration structure is missing"))
}

/// # Safety
/// `physical` must be registers of a device that the caller drives.
unsafe fn map<T>(physical: usize) -> NonNull<T> {
    // SAFETY: the caller's promise.
    unsafe { memory::map_device(physical, size_of::<T>(), Access::Device).cast() }
}
