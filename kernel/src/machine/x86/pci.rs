//! The PCI bus, through the configuration ports that every PC has.

use super::apic;
use super::cpu::{self, Interrupt};
use crate::machine::lock::SpinLock;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use virtio_drivers::transport::pci::bus::{
    Command, ConfigurationAccess, DeviceFunction, DeviceFunctionInfo, HeaderType, PciRoot,
};
use x86_64::instructions::port::Port;

const VIRTIO_VENDOR: u16 = 0x1af4;

/// The address port and the data port. An access uses both, hence the lock.
static PORTS: SpinLock<(Port<u32>, Port<u32>)> =
    SpinLock::new((Port::new(0xcf8), Port::new(0xcfc)));

static VIRTIO: spin::Once<Vec<Function>> = spin::Once::new();

/// A virtio device, as [`init`] has left it.
pub struct Function {
    pub place: DeviceFunction,
    pub info: DeviceFunctionInfo,
    /// The physical addresses behind each base address register, or `None` if it could not be given any.
    pub bars: Option<Bars>,
}

pub type Bars = [Option<Range<usize>>; 6];

pub struct ConfigPorts;

/// For code that would measure a base address register, which [`init`] forbids. It finds the address,
/// and a size that reaches to the end of memory.
pub struct ReadOnly;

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

impl ConfigurationAccess for ReadOnly {
    fn read_word(&self, function: DeviceFunction, offset: u8) -> u32 {
        ConfigPorts.read_word(function, offset)
    }

    fn write_word(&mut self, _: DeviceFunction, _: u8, _: u32) {}

    unsafe fn unsafe_clone(&self) -> Self {
        Self
    }
}

pub fn root() -> PciRoot<ReadOnly> {
    PciRoot::new(ReadOnly)
}

/// Makes every virtio device reachable. Call it before the other cores start.
///
/// To place or measure a device's registers changes the machine's map of memory. If another core uses its
/// APIC just then, QEMU 7.2 may send the access elsewhere, or crash. So this is never done later.
pub fn init() {
    let mut root = PciRoot::new(ConfigPorts);
    // Between RAM and the I/O APIC, on both of QEMU's PCs.
    let mut unused = 0xe000_0000..0xfec0_0000;
    let mut virtio = Vec::new();
    for (place, info) in functions() {
        // A bridge passes on neither a device's transfers nor its interrupts until it is enabled.
        if info.header_type == HeaderType::PciPciBridge {
            enable(&mut root, place);
        } else if info.vendor_id == VIRTIO_VENDOR {
            let bars = assign(&mut root, place, &mut unused).inspect(|_| enable(&mut root, place));
            virtio.push(Function { place, info, bars });
        }
    }
    VIRTIO.call_once(|| virtio);
}

pub fn virtio() -> &'static [Function] {
    VIRTIO.wait()
}

fn enable(root: &mut PciRoot<ConfigPorts>, function: DeviceFunction) {
    let (_, command) = root.get_status_command(function);
    root.set_command(function, command | Command::MEMORY_SPACE | Command::BUS_MASTER);
}

/// Every function, also those behind bridges such as PCIe root ports. The firmware has numbered the
/// buses, and given each bridge its addresses.
fn functions() -> Vec<(DeviceFunction, DeviceFunctionInfo)> {
    const BUS_NUMBERS: u8 = 0x18;
    let mut all = Vec::from_iter(root().enumerate_bus(0));
    let mut next = 0;
    while let Some((function, info)) = all.get(next).cloned() {
        next += 1;
        if info.header_type == HeaderType::PciPciBridge {
            let [_, bus_behind, ..] = ConfigPorts.read_word(function, BUS_NUMBERS).to_le_bytes();
            if bus_behind > function.bus {
                all.extend(root().enumerate_bus(bus_behind));
            }
        }
    }
    all
}

/// Gives a function the addresses that the firmware has not: the smallest firmware gives none.
fn assign(
    root: &mut PciRoot<ConfigPorts>,
    function: DeviceFunction,
    unused: &mut Range<u64>,
) -> Option<Bars> {
    let mut bars = Bars::default();
    for (index, bar) in (0..).zip(root.bars(function).ok()?) {
        let Some((mut address, size)) = bar.and_then(|bar| bar.memory_address_size()) else {
            continue;
        };
        if address == 0 {
            address = unused.start.next_multiple_of(size);
            if address + size > unused.end || function.bus != 0 {
                return None;
            }
            unused.start = address + size;
            root.set_bar_32(function, index, address as u32);
        }
        bars[usize::from(index)] = Some(address as usize..(address + size) as usize);
    }
    Some(bars)
}

impl Function {
    pub fn bar(&self, index: u8) -> Option<Range<usize>> {
        self.bars.as_ref()?.get(usize::from(index))?.clone()
    }

    /// Turns on MSI-X, and returns the physical address of the table of messages.
    pub fn enable_messages(&self) -> Option<usize> {
        const MSI_X: u8 = 0x11;
        const ENABLE: u32 = 1 << 31;
        const MASK_ALL: u32 = 1 << 30;
        const BAR_BITS: u32 = 0b111;
        let offset = root().capabilities(self.place).find(|it| it.id == MSI_X)?.offset;
        let [control, table] = [offset, offset + 4].map(|at| ConfigPorts.read_word(self.place, at));
        let address = self.bar((table & BAR_BITS) as u8)?.start + (table & !BAR_BITS) as usize;
        ConfigPorts.write_word(self.place, offset, control & !MASK_ALL | ENABLE);
        Some(address)
    }
}

/// An entry for that table, unmasked, that raises `interrupt` on the boot core.
pub fn message(interrupt: Interrupt) -> [u32; 4] {
    let address = apic::PHYSICAL_BASE as u32 | cpu::core(0).apic_id.load(Relaxed) << 12;
    [address, 0, interrupt.vector().into(), 0]
}

/// The physical address of the memory of this `size` that an `ivshmem` device shares with the host.
pub fn shared_memory(size: usize) -> Option<usize> {
    const IVSHMEM: u16 = 0x1110;
    let shared = virtio().iter().filter(|it| it.info.device_id == IVSHMEM);
    Some(shared.filter_map(|it| it.bar(2)).find(|memory| memory.len() == size)?.start)
}
