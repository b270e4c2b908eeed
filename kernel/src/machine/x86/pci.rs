//! The PCI bus, through the configuration ports that every PC has.

use super::apic;
use super::cpu::{self, Interrupt};
use crate::machine::crash::fatal;
use crate::machine::lock::SpinLock;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use virtio_drivers::transport::pci::bus::{
    Command, ConfigurationAccess, DeviceFunction, DeviceFunctionInfo, HeaderType, PciRoot,
};
use x86_64::instructions::port::Port;

/// The address port and the data port. An access uses both, hence the lock.
static PORTS: SpinLock<(Port<u32>, Port<u32>)> =
    SpinLock::new((Port::new(0xcf8), Port::new(0xcfc)));

pub struct ConfigPorts;

impl ConfigPorts {
    fn access<R>(function: DeviceFunction, offset: u8, f: impl FnOnce(&mut Port<u32>) -> R) -> R {
        const ENABLE: u8 = 0x80;
        let address = [ENABLE, function.bus, function.device << 3 | function.function, offset];
        let mut ports = PORTS.lock();
        // SAFETY: only selects a register.
        unsafe { ports.0.write(u32::from_be_bytes(address)) };
        f(&mut ports.1)
    }
}

impl ConfigurationAccess for ConfigPorts {
    fn read_word(&self, function: DeviceFunction, offset: u8) -> u32 {
        // SAFETY: reading a configuration register changes nothing.
        Self::access(function, offset, |data| unsafe { data.read() })
    }

    fn write_word(&mut self, function: DeviceFunction, offset: u8, word: u32) {
        // SAFETY: only the driver of a function writes to it.
        Self::access(function, offset, |data| unsafe { data.write(word) });
    }

    unsafe fn unsafe_clone(&self) -> Self {
        Self
    }
}

pub fn root() -> PciRoot<ConfigPorts> {
    PciRoot::new(ConfigPorts)
}

/// Every function, also those behind bridges such as PCIe root ports. The firmware has numbered the
/// buses, and given each bridge its addresses.
pub fn functions() -> Vec<(DeviceFunction, DeviceFunctionInfo)> {
    const BUS_NUMBERS: u8 = 0x18;
    let mut all = Vec::from_iter(root().enumerate_bus(0));
    let mut next = 0;
    while let Some((function, info)) = all.get(next).cloned() {
        next += 1;
        if info.header_type == HeaderType::PciPciBridge {
            // Without this, a bridge passes on neither a device's transfers nor its interrupts.
            let (_, command) = root().get_status_command(function);
            root().set_command(function, command | Command::MEMORY_SPACE | Command::BUS_MASTER);
            let [_, bus_behind, ..] = ConfigPorts.read_word(function, BUS_NUMBERS).to_le_bytes();
            if bus_behind > function.bus {
                all.extend(root().enumerate_bus(bus_behind));
            }
        }
    }
    all
}

/// Lets the function's registers be reached, and lets it reach memory. It gets the addresses that
/// the firmware has not given it: the smallest firmware gives none.
pub fn enable(function: DeviceFunction) {
    /// Between RAM and the I/O APIC, on both of QEMU's PCs.
    static UNUSED: SpinLock<Range<u64>> = SpinLock::new(0xe000_0000..0xfec0_0000);
    let mut root = root();
    for (index, bar) in (0..).zip(root.bars(function).unwrap_or_default()) {
        if let Some((0, size)) = bar.and_then(|bar| bar.memory_address_size()) {
            let mut unused = UNUSED.lock();
            let address = unused.start.next_multiple_of(size);
            if address + size > unused.end || function.bus != 0 {
                fatal!("the firmware has given PCI device {function} no address");
            }
            unused.start = address + size;
            root.set_bar_32(function, index, address as u32);
        }
    }
    root.set_command(function, Command::MEMORY_SPACE | Command::BUS_MASTER);
}

/// The physical address and size of the memory of a base address register.
pub fn bar(function: DeviceFunction, index: u8) -> Option<(usize, usize)> {
    let (address, size) = root().bar_info(function, index).ok()??.memory_address_size()?;
    Some((address as usize, size as usize))
}

/// Turns on MSI-X, and returns the physical address of the function's table of messages.
pub fn enable_messages(function: DeviceFunction) -> Option<usize> {
    const MSI_X: u8 = 0x11;
    const ENABLE: u32 = 1 << 31;
    const MASK_ALL: u32 = 1 << 30;
    const BAR_BITS: u32 = 0b111;
    let offset = root().capabilities(function).find(|capability| capability.id == MSI_X)?.offset;
    let [control, table] = [offset, offset + 4].map(|at| ConfigPorts.read_word(function, at));
    let address = bar(function, (table & BAR_BITS) as u8)?.0 + (table & !BAR_BITS) as usize;
    ConfigPorts.write_word(function, offset, control & !MASK_ALL | ENABLE);
    Some(address)
}

/// An entry for that table, unmasked, that raises `interrupt` on the boot core.
pub fn message(interrupt: Interrupt) -> [u32; 4] {
    let address = apic::PHYSICAL_BASE as u32 | cpu::core(0).apic_id.load(Relaxed) << 12;
    [address, 0, interrupt.vector().into(), 0]
}

/// The physical address of the memory of this `size` that an `ivshmem` device shares with the host.
pub fn shared_memory(size: usize) -> Option<usize> {
    const IVSHMEM: (u16, u16) = (0x1af4, 0x1110);
    let memory = |function| bar(function, 2).filter(|&(_, found)| found == size);
    let (function, _) = root().enumerate_bus(0).find(|(function, info)| {
        (info.vendor_id, info.device_id) == IVSHMEM && memory(*function).is_some()
    })?;
    enable(function);
    Some(memory(function)?.0)
}
