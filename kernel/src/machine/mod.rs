//! Layer 4: the x86_64 machine. All assembly and port I/O is here.
//!
//! # Interrupts are deferred
//! An interrupt only sets a bit in its core's pending set ([`trap`]). The work is done when the
//! core is not [`Pinned`], at once or when the last pin goes. Every lock pins, so interrupt work
//! may take any lock, and no fast path needs `cli`.

pub mod acpi;
pub mod alarm;
pub mod apic;
pub mod boot;
pub mod clock;
pub mod console;
pub mod context;
pub mod cpu;
pub mod crash;
pub mod dsdt;
pub mod entropy;
pub mod entry;
pub mod frame;
pub mod image;
pub mod ioapic;
mod landing;
pub mod lock;
pub mod paging;
pub mod pause;
pub mod pci;
pub mod power;
pub mod random;
mod reference_timer;
pub mod rtc;
pub mod shared_console;
pub mod smp;
pub mod tables;
pub mod tracepoint;
pub mod trap;

pub use cpu::{PerCore, Pinned};
pub use lock::{Rank, RawLock, SpinGuard, SpinLock};

/// How the machine calls the layers above it, which it may not import.
pub struct Hooks {
    /// Serves the pending interrupts. Called on the stack of the goroutine that they interrupted.
    pub interrupted: fn(&mut Pinned),
    /// Maps the missing page, or returns false if nothing belongs there.
    pub page_fault: fn(trap::PageFault) -> bool,
    /// Begins a crash report with what had already gone wrong, if anything.
    pub first_cause: fn(&mut crash::Report),
    /// Adds goroutines to a crash report.
    pub describe: fn(&mut crash::Report, crash::Detail),
    /// Notes that the program is ending. It must take no lock.
    pub ending: fn(),
}

static HOOKS: spin::Once<Hooks> = spin::Once::new();

pub fn set_hooks(hooks: Hooks) {
    HOOKS.call_once(|| hooks);
}

fn hooks() -> &'static Hooks {
    HOOKS.get().expect("the hooks are set first of all")
}
