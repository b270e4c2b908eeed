//! Interrupts and exceptions.
//!
//! An interrupt marks itself pending. If the core is pinned, that is all. If not, it interrupted
//! a goroutine: the stub saves every register on that goroutine's stack and calls the scheduler
//! as if the goroutine had. So preemption is an ordinary switch. Go: `asyncPreempt`.

use super::frame::Frame;
use super::{Pinned, apic, cpu, crash, hooks};
use x86_64::instructions::interrupts;
use x86_64::registers::control::Cr2;
use x86_64::structures::idt::{ExceptionVector, PageFaultErrorCode};

mod stubs;
pub(super) use stubs::{exception_stub, interrupt_stub, is_in_interrupt_stub, spurious_stub};

pub(super) const EXCEPTIONS: u8 = 32;

/// Returns with interrupts off and none pending, so the stub may unpin without looking.
extern "C" fn interrupted() {
    // SAFETY: the stub pinned the core.
    let mut pin = unsafe { Pinned::inherited() };
    while pin.has_pending() {
        interrupts::enable();
        (hooks().interrupted)(&mut pin);
        interrupts::disable();
    }
}

/// What the exception stubs and the CPU have pushed.
#[repr(C)]
struct Exception {
    rbp: usize,
    vector: u64,
    error_code: u64,
    rip: usize,
    _cs: u64,
    _rflags: u64,
    rsp: usize,
}

/// An access to a page that is not mapped.
#[derive(Clone, Copy)]
pub struct PageFault {
    pub address: usize,
    pub stack_pointer: usize,
    /// The runtime made the access, not the program.
    pub was_pinned: bool,
}

extern "C" fn exception(exception: &Exception) {
    // SAFETY: the stub pinned the core.
    let pin = unsafe { Pinned::inherited() };
    let Exception { rip, error_code, .. } = *exception;
    crash::trapped_at(
        &pin,
        Frame { pc: rip, fp: exception.rbp, trapped_sp: Some(exception.rsp) },
        || match ExceptionVector::try_from(exception.vector as u8) {
            Ok(ExceptionVector::Page) => page_fault(&pin, exception),
            Ok(ExceptionVector::NonMaskableInterrupt) => crash::non_maskable_interrupt(),
            Ok(vector) => {
                crash::fatal!("CPU exception {vector:?} at {rip:#x}, error code {error_code:#x}")
            }
            Err(_) => crash::fatal!("CPU exception {} at {rip:#x}", exception.vector),
        },
    );
}

fn page_fault(pin: &Pinned, exception: &Exception) {
    let address = Cr2::read_raw() as usize;
    let cause = PageFaultErrorCode::from_bits_truncate(exception.error_code);
    let fault = PageFault { address, stack_pointer: exception.rsp, was_pinned: cpu::pins() > 1 };
    if cause.contains(PageFaultErrorCode::PROTECTION_VIOLATION) || !(hooks().page_fault)(fault) {
        crash::fatal!("CPU exception: page fault on address {address:#x} at {:#x}", exception.rip);
    }
    // The stub unpins without looking, so what the handler raised needs a real interrupt.
    if pin.has_pending() && !fault.was_pinned {
        apic::interrupt_self(pin);
    }
}
