//! Finding and starting virtio devices on the PCI bus. Section numbers are those of virtio 1.2.
//!
//! `virtio_drivers` provides the transport and the rings. Its ready-made devices are not used:
//! they know nothing of MSI-X, and its disk spins while it flushes.

use super::dma::DirectMap;
use super::virtqueue::{Doorbell, Queue};
use crate::machine::cpu::Interrupt;
use crate::machine::paging::Access;
use crate::machine::pci::{self, ConfigPorts};
use crate::memory;
use crate::support::io_error::{Error, ErrorKind, Result};
use alloc::format;
use alloc::vec::Vec;
use core::fmt::Display;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;
use virtio_drivers::queue::VirtQueue;
use virtio_drivers::transport::pci::bus::{
    Command, ConfigurationAccess, DeviceFunction, PCI_CAP_ID_VNDR,
};
use virtio_drivers::transport::pci::{
    PciTransport, VIRTIO_PCI_CAP_COMMON_CFG, VIRTIO_PCI_CAP_NOTIFY_CFG, virtio_device_type,
};
use virtio_drivers::transport::{DeviceStatus, DeviceType, Transport};

const VERSION_1: u64 = 1 << 32;

// Offsets in a vendor capability (4.1.4).
const CAPABILITY_BAR: u8 = 4;
const CAPABILITY_OFFSET: u8 = 8;
const CAPABILITY_NOTIFY_MULTIPLIER: u8 = 16;

// The common configuration, as 16-bit registers (4.1.4.3).
const QUEUE_SELECT: usize = 11;
const QUEUE_MSIX_VECTOR: usize = 13;
const QUEUE_NOTIFY_OFFSET: usize = 15;
type CommonRegisters = [u16; 16];

/// The devices of one type.
pub fn find(wanted: DeviceType) -> Vec<DeviceFunction> {
    pci::functions()
        .into_iter()
        .filter_map(|(function, info)| (virtio_device_type(&info)? == wanted).then_some(function))
        .collect()
}

/// A device that is being set up. Once started it runs for good.
pub struct Setup {
    function: DeviceFunction,
    /// Dropping it would reset the device.
    transport: ManuallyDrop<PciTransport>,
    common: NonNull<u16>,
    /// The features that both sides know.
    pub features: u64,
}

impl Setup {
    /// Resets the device, and agrees on those of the `wanted` features that it has (3.1.1). All of
    /// its queues will raise `interrupt`.
    pub fn begin(function: DeviceFunction, wanted: u64, interrupt: Interrupt) -> Result<Self> {
        let mut root = pci::root();
        root.set_command(function, Command::MEMORY_SPACE | Command::BUS_MASTER);
        let transport = PciTransport::new::<DirectMap, _>(&mut root, function);
        let mut transport = ManuallyDrop::new(transport.map_err(unusable)?);
        transport.set_status(DeviceStatus::empty());
        while !transport.get_status().is_empty() {
            core::hint::spin_loop();
        }
        let greeting = DeviceStatus::ACKNOWLEDGE | DeviceStatus::DRIVER;
        transport.set_status(greeting);
        let features = transport.read_device_features() & (wanted | VERSION_1);
        transport.write_driver_features(features);
        transport.set_status(greeting | DeviceStatus::FEATURES_OK);
        if !transport.get_status().contains(DeviceStatus::FEATURES_OK) {
            return Err(unusable("it needs features that Burrow lacks"));
        }

        let table = pci::enable_messages(function)
            .ok_or_else(|| unusable("it has no MSI-X: attach it with QEMU's -device"))?;
        let (_, common) = structure(function, VIRTIO_PCI_CAP_COMMON_CFG)?;
        // SAFETY: both are this device's registers, and a table has at least one entry.
        let common = unsafe {
            let entry = map::<[u32; 4]>(table).cast::<u32>();
            for (index, word) in pci::message(interrupt).into_iter().enumerate() {
                entry.add(index).write_volatile(word);
            }
            map::<CommonRegisters>(common).cast()
        };
        Ok(Self { function, transport, common, features })
    }

    /// The first `N` bytes of the configuration that belongs to the device's type.
    pub fn configuration<const N: usize>(&self) -> Result<[u8; N]> {
        let read = || self.transport.read_config_space(0);
        self.transport.read_consistent(read).map_err(unusable)
    }

    /// Sets up queue number `index`.
    pub fn queue<Note, const SIZE: usize>(&mut self, index: u16) -> Result<Queue<Note, SIZE>> {
        let (capability, doorbells) = structure(self.function, VIRTIO_PCI_CAP_NOTIFY_CFG)?;
        let spacing =
            ConfigPorts.read_word(self.function, capability + CAPABILITY_NOTIFY_MULTIPLIER);
        // SAFETY: the registers were mapped by `begin`, and the doorbell is where they say (4.1.4.4).
        let doorbell = unsafe {
            self.common.add(QUEUE_SELECT).write_volatile(index);
            self.common.add(QUEUE_MSIX_VECTOR).write_volatile(0);
            if self.common.add(QUEUE_MSIX_VECTOR).read_volatile() != 0 {
                return Err(unusable("it refuses an interrupt for a queue"));
            }
            let place = usize::from(self.common.add(QUEUE_NOTIFY_OFFSET).read_volatile());
            Doorbell::new(map(doorbells + place * spacing as usize), index)
        };
        // No indirect descriptors, which the crate keeps on the heap. No event index, which it
        // compares wrongly when the index wraps.
        let ring = VirtQueue::new(&mut *self.transport, index, false, false).map_err(unusable)?;
        Ok(Queue::new(ring, doorbell))
    }

    /// Lets the device use its queues.
    pub fn start(mut self) {
        self.transport.finish_init();
    }
}

/// Where the capability for a configuration structure is, and the structure's physical address.
fn structure(function: DeviceFunction, kind: u8) -> Result<(u8, usize)> {
    let locate = |at: u8| {
        let [bar, offset] = [CAPABILITY_BAR, CAPABILITY_OFFSET]
            .map(|field| ConfigPorts.read_word(function, at + field));
        Some((at, pci::bar_address(function, bar as u8)? + offset as usize))
    };
    pci::root()
        .capabilities(function)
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

fn unusable(cause: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("cannot use a virtio device: {cause}"))
}
