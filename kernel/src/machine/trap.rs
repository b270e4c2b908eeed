//! Interrupts and exceptions.
//!
//! An interrupt marks itself pending. If the core is pinned, that is all. If not, it interrupted
//! a goroutine: the stub saves every register on that goroutine's stack and calls the scheduler
//! as if the goroutine had. So preemption is an ordinary switch. Go: `asyncPreempt`.

use super::context::Frame;
use super::cpu::{self, Interrupt};
use super::{Pinned, apic, crash, hooks};
use x86_64::instructions::interrupts;
use x86_64::registers::control::Cr2;
use x86_64::registers::mxcsr::MxCsr;
use x86_64::structures::idt::{ExceptionVector, PageFaultErrorCode};

pub(super) const EXCEPTIONS: u8 = 32;
const STUB_SIZE: usize = 16;
/// Every exception masked, and rounding to nearest.
static DEFAULT_MXCSR: MxCsr = MxCsr::from_bits_retain(0x1f80);

core::arch::global_asm!(
    include_str!("trap.s"),
    PINS = const cpu::PINS,
    PENDING = const cpu::PENDING,
    PIN_COUNT_MASK = const !cpu::NOTHING_PENDING,
    INTERRUPTS = const Interrupt::COUNT,
    EXCEPTIONS = const EXCEPTIONS,
    STUB_SIZE = const STUB_SIZE,
    END_OF_INTERRUPT = const apic::END_OF_INTERRUPT_ADDRESS,
    // The x87 and SSE area, the xsave header, and the upper halves of the AVX registers.
    VECTOR_STATE_SIZE = const 512 + 64 + 256,
    // The vectors for which the CPU pushes an error code: 8, 10 to 14, 17, 21, 29 and 30.
    HAS_ERROR_CODE = const 0x6022_7d00_u32,
    HAS_AVX = sym super::entry::HAS_AVX,
    DEFAULT_MXCSR = sym DEFAULT_MXCSR,
    interrupted = sym interrupted,
    exception = sym exception,
);

unsafe extern "C" {
    static burrow_interrupt_stubs: u8;
    static burrow_exception_stubs: u8;
    static burrow_spurious_stub: u8;
}

pub(super) fn interrupt_stub(number: u8) -> usize {
    &raw const burrow_interrupt_stubs as usize + usize::from(number) * STUB_SIZE
}

pub(super) fn exception_stub(vector: u8) -> usize {
    &raw const burrow_exception_stubs as usize + usize::from(vector) * STUB_SIZE
}

pub(super) fn spurious_stub() -> usize {
    &raw const burrow_spurious_stub as usize
}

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
        Frame { pc: rip, fp: exception.rbp },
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
