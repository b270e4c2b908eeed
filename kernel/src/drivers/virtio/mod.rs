//! Finding and starting virtio devices. Section numbers are those of virtio 1.2. A driver never
//! learns whether its device is on the [`pci`] bus or at a fixed address ([`mmio`]).
//!
//! `virtio_drivers` provides the transports and the rings. Its ready-made devices are not used:
//! they know nothing of MSI-X, and its disk spins while it flushes.

mod mmio;
mod pci;
mod queue;

pub use queue::{Bytes, Doorbell, Loan, Queue, Request};

use crate::machine::cpu::Interrupt;
use crate::machine::paging::PAGE_SIZE;
use crate::support::io_error::{Error, ErrorKind, Result};
use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::fmt::Display;
use core::mem::ManuallyDrop;
use virtio_drivers::queue::VirtQueue;
use virtio_drivers::transport::{DeviceStatus, DeviceType, SomeTransport, Transport};

const VERSION_1: u64 = 1 << 32;

/// A device that has been found.
pub struct Device {
    /// Dropping it would reset the device.
    transport: ManuallyDrop<SomeTransport<'static>>,
    wiring: Box<dyn Wiring>,
}

/// What each transport does in its own way.
trait Wiring {
    /// Has the device raise `interrupt`.
    fn route(&self, interrupt: Interrupt) -> Result<()>;
    /// Gives a queue that interrupt, and returns its doorbell.
    fn connect(&self, queue: u16) -> Result<Doorbell>;
}

/// The devices of one type. There must be only one call for each.
pub fn find(wanted: DeviceType) -> Vec<Result<Device>> {
    pci::find(wanted).chain(mmio::find(wanted)).collect()
}

/// A device that is being set up. If this is dropped before it starts, the device is told so.
pub struct Setup {
    device: Device,
    /// The features that both sides know.
    pub features: u64,
}

impl Setup {
    /// Resets the device, and agrees on those of the `wanted` features that it has (3.1.1). All of
    /// its queues will raise `interrupt`.
    pub fn begin(device: Device, wanted: u64, interrupt: Interrupt) -> Result<Self> {
        let mut setup = Self { device, features: 0 };
        let transport = &mut *setup.device.transport;
        transport.set_status(DeviceStatus::empty());
        while !transport.get_status().is_empty() {
            core::hint::spin_loop();
        }
        let greeting = DeviceStatus::ACKNOWLEDGE | DeviceStatus::DRIVER;
        transport.set_status(greeting);
        setup.features = transport.read_device_features() & (wanted | VERSION_1);
        transport.write_driver_features(setup.features);
        transport.set_status(greeting | DeviceStatus::FEATURES_OK);
        if !transport.get_status().contains(DeviceStatus::FEATURES_OK) {
            return Err(unusable("it needs features that Burrow lacks"));
        }
        transport.set_guest_page_size(PAGE_SIZE as u32);
        setup.device.wiring.route(interrupt)?;
        Ok(setup)
    }

    /// Whether it is from before version 1.0, as the devices of `microvm` are by default.
    pub fn is_legacy(&self) -> bool {
        self.features & VERSION_1 == 0
    }

    /// The first field of the configuration for the device's type, if it is an array of bytes. Each
    /// is read by itself (4.1.3.1 and 4.2.2.2).
    pub fn first_bytes<const N: usize>(&self) -> Result<[u8; N]> {
        self.configuration(|transport| {
            let mut bytes = [0; N];
            for (offset, byte) in bytes.iter_mut().enumerate() {
                *byte = transport.read_config_space(offset)?;
            }
            Ok(bytes)
        })
    }

    /// Likewise, if it is a 64-bit number. That is read in halves.
    pub fn first_u64(&self) -> Result<u64> {
        self.configuration(|transport| {
            let half = |offset| transport.read_config_space::<u32>(offset).map(u64::from);
            Ok(half(0)? | half(4)? << 32)
        })
    }

    fn configuration<T>(
        &self,
        read: impl Fn(&SomeTransport) -> virtio_drivers::Result<T>,
    ) -> Result<T> {
        let transport = &*self.device.transport;
        // A legacy device does not count the changes to its configuration.
        let value = if self.is_legacy() {
            read(transport)
        } else {
            transport.read_consistent(|| read(transport))
        };
        value.map_err(unusable)
    }

    /// Sets up queue number `index`.
    pub fn queue<Note, const SIZE: usize>(&mut self, index: u16) -> Result<Queue<Note, SIZE>> {
        let doorbell = self.device.wiring.connect(index)?;
        // No indirect descriptors, which the crate keeps on the heap. No event index, which it
        // compares wrongly when the index wraps. No IOMMU.
        let ring = VirtQueue::new(&mut *self.device.transport, index, false, false, false);
        Ok(Queue::new(ring.map_err(unusable)?, doorbell))
    }

    /// Lets the device use its queues, for good.
    pub fn start(mut self) {
        self.device.transport.finish_init();
    }
}

impl Drop for Setup {
    fn drop(&mut self) {
        let status = self.device.transport.get_status();
        if !status.contains(DeviceStatus::DRIVER_OK) {
            self.device.transport.set_status(status | DeviceStatus::FAILED);
        }
    }
}

fn unusable(cause: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("cannot use a virtio device: {cause}"))
}
