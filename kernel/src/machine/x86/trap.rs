//! Interrupts and exceptions.
//!
//! An interrupt marks itself pending. If preemption is off, that is all. If not, it interrupted
//! a goroutine: the stub saves every register on that goroutine's stack and calls the scheduler
//! as if the goroutine had. So preemption is an ordinary switch. Go: `asyncPreempt`.

use super::cpu::{self, PreemptGuard};
use super::frame::Frame;
use super::{apic, tables};
use crate::machine::{crash, hooks};
use x86_64::instructions::interrupts;
use x86_64::registers::control::Cr2;
use x86_64::structures::idt::{ExceptionVector, PageFaultErrorCode};

mod stubs;
pub(super) use stubs::{Stage, exception_stub, interrupt_stub, spurious_stub, stage};

pub(super) const EXCEPTIONS: u8 = 32;

const SYSCALL: [u8; 2] = [0x0f, 0x05];

/// Returns with interrupts off and none pending, so the stub may turn preemption on without looking.
extern "C" fn interrupted() {
    // SAFETY: the stub has turned preemption off.
    let mut guard = unsafe { PreemptGuard::inherited() };
    while guard.has_pending() {
        interrupts::enable();
        (hooks::get().interrupted)(&mut guard);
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

impl Exception {
    /// Where it struck. If that is on the way into or out of an interrupt, where the interrupt did.
    fn frame(&self, guard: &PreemptGuard) -> Frame {
        type Pushed = [usize; 5];
        let pushed = match stage(self.rip) {
            None => return Frame { pc: self.rip, fp: self.rbp, trapped_sp: Some(self.rsp) },
            Some(Stage::Serving) => return Frame { pc: self.rip, fp: self.rbp, trapped_sp: None },
            Some(Stage::Entering) => tables::interrupt_stack(guard) - size_of::<Pushed>(),
            Some(Stage::Leaving) => self.rsp,
        };
        // SAFETY: the CPU or the stub has written the words there, and the stub has not returned.
        let [pc, _, _, sp, _] = unsafe { (pushed as *const Pushed).read_unaligned() };
        Frame { pc, fp: self.rbp, trapped_sp: Some(sp) }
    }
}

/// An access to a page that is not mapped.
#[derive(Clone, Copy)]
pub struct PageFault {
    pub address: usize,
    pub stack_pointer: usize,
    /// The runtime made the access, not the program.
    pub was_guarded: bool,
}

extern "C" fn exception(exception: &Exception) {
    // SAFETY: the stub has turned preemption off.
    let guard = unsafe { PreemptGuard::inherited() };
    let Exception { rip, error_code, .. } = *exception;
    crash::trapped_at(&guard, exception.frame(&guard), || {
        match ExceptionVector::try_from(exception.vector as u8) {
            Ok(ExceptionVector::Page) => page_fault(&guard, exception),
            Ok(ExceptionVector::NonMaskableInterrupt) => crash::non_maskable_interrupt(),
            Ok(ExceptionVector::InvalidOpcode)
                // SAFETY: the CPU has just fetched the instruction.
                if unsafe { *(rip as *const [u8; 2]) } == SYSCALL =>
            {
                crash::fatal!(
                    "a raw `syscall` instruction: there is no Linux here, only its C functions"
                )
            }
            Ok(vector) => {
                crash::fatal!("CPU exception {vector:?} at {rip:#x}, error code {error_code:#x}")
            }
            Err(_) => crash::fatal!("CPU exception {} at {rip:#x}", exception.vector),
        }
    });
}

fn page_fault(guard: &PreemptGuard, exception: &Exception) {
    let address = Cr2::read_raw() as usize;
    let cause = PageFaultErrorCode::from_bits_truncate(exception.error_code);
    let fault = PageFault { address, stack_pointer: exception.rsp, was_guarded: cpu::guards() > 1 };
    if cause.contains(PageFaultErrorCode::PROTECTION_VIOLATION) || !(hooks::get().page_fault)(fault)
    {
        crash::fatal!("CPU exception: page fault on address {address:#x} at {:#x}", exception.rip);
    }
    // The stub turns preemption on without looking, so what the handler raised needs a real interrupt.
    if guard.has_pending() && !fault.was_guarded {
        apic::interrupt_self(guard);
    }
}

pub use interrupts::are_enabled as are_interrupts_on;

/// A goroutine that left its core with interrupts off would leave them off for the next, which could
/// then be neither preempted nor woken. Other crates switch them off in safe functions.
#[inline(always)]
pub fn require_interrupts() {
    #[cold]
    extern "rust-cold" fn report() -> ! {
        crash::fatal!("a goroutine blocks or yields with interrupts off")
    }
    if !interrupts::are_enabled() {
        report();
    }
}
