//! All that is particular to x86_64 and the PC. Only these files have assembly or port I/O.

pub mod acpi;
pub mod apic;
pub mod boot;
pub mod clock;
pub mod console;
pub mod context;
pub mod cpu;
pub mod dsdt;
pub mod entropy;
pub mod entry;
pub mod frame;
pub(super) mod guard_sites;
pub mod ioapic;
pub mod link_mark;
#[cfg(any(target_os = "none", feature = "std"))]
mod mem;
pub mod paging;
pub mod pci;
pub mod power;
mod reference_timer;
pub mod rtc;
pub mod smp;
pub mod tables;
pub mod tracepoint;
pub mod trap;
mod unwinder;
