//! How the machine calls the layers above it, which it may not import.
#![deny(unsafe_code)]

use super::crash::{Detail, Report};
use super::x86::cpu::{self, PreemptGuard};
use super::x86::trap::PageFault;

pub struct Hooks {
    /// Serves the pending interrupts. Called on the stack of the goroutine that they interrupted.
    pub interrupted: fn(&mut PreemptGuard),
    /// Maps the missing page, or returns false if nothing belongs there.
    pub page_fault: fn(PageFault) -> bool,
    /// Begins a crash report with what had already gone wrong, if anything.
    pub first_cause: fn(&mut Report),
    /// Adds goroutines to a crash report.
    pub describe: fn(&mut Report, Detail),
    /// Notes that the program is ending with a status. It must take no lock.
    pub ending: fn(u8),
}

static HOOKS: spin::Once<Hooks> = spin::Once::new();

pub fn set(hooks: Hooks) {
    cpu::SERVE_INTERRUPTS.call_once(|| hooks.interrupted);
    HOOKS.call_once(|| hooks);
}

pub(super) fn get() -> &'static Hooks {
    HOOKS.get().expect("the hooks are set first of all")
}
