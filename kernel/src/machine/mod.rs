//! Layer 4: the machine. The files beside this one would suit any processor, and build on [`x86`].
//!
//! # Interrupts are deferred
//! An interrupt only sets a bit in its core's pending set ([`trap`]). The work is done when the core
//! holds no [`PreemptGuard`]: at once, or when the last guard goes. Every spin lock holds one, so that
//! work may take any lock, and no fast path needs to switch interrupts off.

pub mod alarm;
pub mod backtrace;
pub mod crash;
pub mod hooks;
pub mod image;
pub mod lock;
pub mod random;
pub mod shared_console;
pub mod world;
mod x86;

pub use lock::{Rank, RawLock, SpinGuard, SpinLock};
pub use x86::cpu::{PerCore, PreemptGuard};
pub use x86::{
    acpi, apic, boot, clock, console, context, cpu, dsdt, entropy, entry, frame, ioapic, link_mark,
    paging, pci, power, rtc, smp, tables, tracepoint, trap,
};
