//! What the firmware's ACPI tables say about the machine.

use super::paging;
use acpi::sdt::fadt::Fadt;
use acpi::sdt::madt::{Madt, MadtEntry};
use acpi::{AcpiTables, PciAddress, PhysicalMapping};
use burrow_abi::MAX_CORES;
use core::fmt;
use core::ptr::NonNull;
use smallvec::SmallVec;

pub struct Machine {
    /// The APIC ids of the enabled cores, which need not be consecutive.
    pub cores: SmallVec<[u8; MAX_CORES]>,
    rsdp: usize,
    /// Where the ACPI timer is, if the machine has one.
    pub(super) timer_port: Option<u16>,
    pub(super) power: Power,
}

/// Where the registers of power management are.
pub(super) enum Power {
    Fixed(FixedHardware),
    /// A "hardware-reduced" machine, such as `microvm`, has only this register in memory.
    Reduced {
        sleep_control: usize,
    },
}

pub(super) struct FixedHardware {
    pub control_port: u16,
    pub status_port: u16,
    pub enable_port: u16,
    /// The ISA interrupt that an event raises.
    pub irq: u8,
    /// Writing `take_over` here has the firmware leave events to us.
    pub firmware_port: u16,
    pub take_over: u8,
}

/// Why Burrow cannot run on a machine.
#[derive(Debug)]
pub enum Unfit {
    TooManyCores(usize),
    Because(&'static str),
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooManyCores(count) => {
                write!(f, "the machine has {count} cores, and the limit is {MAX_CORES}")
            }
            Self::Because(reason) => f.write_str(reason),
        }
    }
}

static MACHINE: spin::Once<Machine> = spin::Once::new();

/// `None` until [`read`] has run.
pub(super) fn machine() -> Option<&'static Machine> {
    MACHINE.get()
}

/// Reads the tables. Needs no heap.
pub fn read(rsdp: Option<usize>) -> Result<&'static Machine, Unfit> {
    let Some((rsdp, tables)) = rsdp.zip(rsdp.and_then(tables)) else {
        return Err(Unfit::Because("the firmware provides no ACPI tables"));
    };
    let (Some(madt), Some(fadt)) = (tables.find_table::<Madt>(), tables.find_table::<Fadt>())
    else {
        return Err(Unfit::Because("the ACPI tables lack the MADT or the FADT"));
    };
    let power =
        power(&fadt).ok_or(Unfit::Because("the FADT has no registers for switching off"))?;

    const ENABLED: u32 = 1;
    let enabled = || {
        madt.get().entries().filter_map(|entry| match entry {
            MadtEntry::LocalApic(core) if core.flags & ENABLED != 0 => Some(core.apic_id),
            _ => None,
        })
    };
    let count = enabled().count();
    if count > MAX_CORES {
        return Err(Unfit::TooManyCores(count));
    }
    Ok(MACHINE.call_once(|| Machine {
        cores: enabled().collect(),
        rsdp,
        timer_port: fadt.pm_timer_block().ok().flatten().map(|timer| timer.address as u16),
        power,
    }))
}

fn power(fadt: &Fadt) -> Option<Power> {
    if { fadt.flags }.system_is_hw_reduced_acpi() {
        return Some(Power::Reduced {
            sleep_control: fadt.sleep_control_register().ok()??.address as usize,
        });
    }
    let events = fadt.pm1a_event_block().ok()?.address as u16;
    Some(Power::Fixed(FixedHardware {
        control_port: fadt.pm1a_control_block().ok()?.address as u16,
        status_port: events,
        enable_port: events + u16::from(fadt.pm1_event_length / 2),
        irq: fadt.sci_interrupt as u8,
        firmware_port: fadt.smi_cmd_port as u16,
        take_over: fadt.acpi_enable,
    }))
}

fn tables(rsdp: usize) -> Option<AcpiTables<DirectMap>> {
    // SAFETY: the firmware has put the root pointer at this address. The tables are not in usable
    // RAM, so they are never overwritten.
    unsafe { AcpiTables::from_rsdp(DirectMap, rsdp) }.ok()
}

/// The table that describes the devices.
pub(super) fn dsdt() -> Option<&'static [u8]> {
    let table = tables(machine()?.rsdp)?.dsdt().ok()?;
    // SAFETY: as for all the tables.
    Some(unsafe {
        core::slice::from_raw_parts(paging::direct(table.phys_address), table.length as usize)
    })
}

/// An interrupt wire.
#[derive(Clone, Copy)]
pub enum Wire {
    /// By its number on the first PCs, which the firmware may have moved.
    Isa(u8),
    /// By its number among the inputs of all I/O APICs.
    Global(u32),
}

/// The physical address of the I/O APIC that `wire` leads to, and its input there.
pub(super) fn wiring(wire: Wire) -> Option<(usize, u32)> {
    let madt = tables(machine()?.rsdp)?.find_table::<Madt>()?;
    let moved = |irq| {
        madt.get().entries().find_map(|entry| match entry {
            MadtEntry::InterruptSourceOverride(to) if to.irq == irq => {
                Some(to.global_system_interrupt)
            }
            _ => None,
        })
    };
    let number = match wire {
        Wire::Isa(irq) => moved(irq).unwrap_or(irq.into()),
        Wire::Global(number) => number,
    };
    let candidates = madt.get().entries().filter_map(|entry| match entry {
        MadtEntry::IoApic(chip) => Some((
            chip.io_apic_address as usize,
            number.checked_sub(chip.global_system_interrupt_base)?,
        )),
        _ => None,
    });
    candidates.min_by_key(|&(_, input)| input)
}

#[derive(Clone)]
struct DirectMap;

/// The crate wants these for running AML, which Burrow never does.
macro_rules! only_for_aml {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        $(fn $name(&self, $(_: $argument),*) $(-> $result)? { unreachable!("no AML is run") })*
    };
}

impl acpi::Handler for DirectMap {
    unsafe fn map_physical_region<T>(
        &self,
        physical: usize,
        size: usize,
    ) -> PhysicalMapping<Self, T> {
        PhysicalMapping {
            physical_start: physical,
            virtual_start: NonNull::new(paging::direct(physical).cast())
                .expect("the direct map is not at 0"),
            region_length: size,
            mapped_length: size,
            handler: Self,
        }
    }

    fn unmap_physical_region<T>(_: &PhysicalMapping<Self, T>) {}

    only_for_aml! {
        read_u8(usize) -> u8; read_u16(usize) -> u16; read_u32(usize) -> u32; read_u64(usize) -> u64;
        write_u8(usize, u8); write_u16(usize, u16); write_u32(usize, u32); write_u64(usize, u64);
        read_io_u8(u16) -> u8; read_io_u16(u16) -> u16; read_io_u32(u16) -> u32;
        write_io_u8(u16, u8); write_io_u16(u16, u16); write_io_u32(u16, u32);
        read_pci_u8(PciAddress, u16) -> u8; write_pci_u8(PciAddress, u16, u8);
        read_pci_u16(PciAddress, u16) -> u16; write_pci_u16(PciAddress, u16, u16);
        read_pci_u32(PciAddress, u16) -> u32; write_pci_u32(PciAddress, u16, u32);
        nanos_since_boot() -> u64; stall(u64); sleep(u64);
    }
}
