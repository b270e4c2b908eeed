//! The code that the CPU enters on an interrupt or an exception.
//!
//! It is not in a file of its own for `include_str!`, since rustc fails to checksum such a file in
//! a folder whose name has a space.

use super::{EXCEPTIONS, exception, interrupted};
use crate::machine::x86::cpu::{self, Interrupt};
use crate::machine::x86::{apic, entry};
use x86_64::registers::mxcsr::MxCsr;

const STUB_SIZE: usize = 16;
/// Every exception masked, and rounding to nearest.
static DEFAULT_MXCSR: MxCsr = MxCsr::from_bits_retain(0x1f80);

core::arch::global_asm!(
    r#"
// Calls \function with every register that a call may clobber saved around it.
// The function gets the frame pointer as its argument.
.macro call_preserving function
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx
        push \register
    .endr
    mov rbx, rsp
    sub rsp, {VECTOR_STATE_SIZE}
    and rsp, -64
    cld
    cmp byte ptr [rip + {HAS_AVX}], 0
    je 2f
    .irp offset, 512, 520, 528, 536, 544, 552, 560, 568 // xrstor wants a clean header.
        mov qword ptr [rsp + \offset], 0
    .endr
    mov eax, -1
    mov edx, eax
    xsave64 [rsp]
    vzeroupper
    jmp 3f
2:  fxsave64 [rsp]
3:  fninit // What runs next expects the default floating-point modes.
    ldmxcsr [rip + {DEFAULT_MXCSR}]

    mov rdi, rbp
    call \function

    cmp byte ptr [rip + {HAS_AVX}], 0
    je 4f
    mov eax, -1
    mov edx, eax
    xrstor64 [rsp]
    jmp 5f
4:  fxrstor64 [rsp]
5:  mov rsp, rbx
    .irp register, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
        pop \register
    .endr
.endm

.section .text.burrow_traps, "ax"

.global burrow_interrupt_stubs
.type burrow_interrupt_stubs, @function // Backtraces know only symbols with a type.
.balign {STUB_SIZE}
burrow_interrupt_stubs:
.set number, 0
.rept {INTERRUPTS}
    .balign {STUB_SIZE}
    bts dword ptr gs:[{PENDING}], number
    jmp .Linterrupt
    .set number, number + 1
.endr

.Linterrupt:
    push rax
    mov rax, {END_OF_INTERRUPT}
    mov dword ptr [rax], 0
    and dword ptr gs:[{GUARDS}], {GUARD_COUNT_MASK}
    jz .Lserve
    pop rax // Preemption is off. The last guard to go will serve the interrupt.
.global burrow_spurious_stub
burrow_spurious_stub:
    iretq

.Lserve:
    // Move the CPU's five words to the goroutine's own stack, so that it can be left there.
    inc dword ptr gs:[{GUARDS}]
    mov rax, [rsp + 32]
    sub rax, 128 // Assembly that was written for Linux may be using this "red zone".
    xchg rax, rsp
    .irp offset, 40, 32, 24, 16, 8
        push qword ptr [rax + \offset]
    .endr
    mov rax, [rax]
    push rbp // Under the saved rip, this makes a frame that backtraces walk through.
    mov rbp, rsp
.global burrow_interrupt_serving
burrow_interrupt_serving:
    call_preserving {interrupted}
    pop rbp
.global burrow_interrupt_leaving
burrow_interrupt_leaving:
    dec dword ptr gs:[{GUARDS}]
    iretq

.global burrow_exception_stubs
.type burrow_exception_stubs, @function
.balign {STUB_SIZE}
burrow_exception_stubs:
.set vector, 0
.rept {EXCEPTIONS}
    .balign {STUB_SIZE}
    .if (({HAS_ERROR_CODE} >> vector) & 1) == 0
        push 0
    .endif
    .byte 0x6a, vector // push vector
    jmp .Lexception
    .set vector, vector + 1
.endr

.Lexception:
    push rbp
    mov rbp, rsp
    inc dword ptr gs:[{GUARDS}]
    call_preserving {exception}
    dec dword ptr gs:[{GUARDS}]
    pop rbp
    add rsp, 16
    iretq
"#,
    GUARDS = const cpu::GUARDS,
    PENDING = const cpu::PENDING,
    GUARD_COUNT_MASK = const !cpu::NOTHING_PENDING,
    INTERRUPTS = const Interrupt::COUNT,
    EXCEPTIONS = const EXCEPTIONS,
    STUB_SIZE = const STUB_SIZE,
    END_OF_INTERRUPT = const apic::END_OF_INTERRUPT_ADDRESS,
    // The x87 and SSE area, the xsave header, and the upper halves of the AVX registers.
    VECTOR_STATE_SIZE = const 512 + 64 + 256,
    // The vectors for which the CPU pushes an error code: 8, 10 to 14, 17, 21, 29 and 30.
    HAS_ERROR_CODE = const 0x6022_7d00_u32,
    HAS_AVX = sym entry::HAS_AVX,
    DEFAULT_MXCSR = sym DEFAULT_MXCSR,
    interrupted = sym interrupted,
    exception = sym exception,
);

unsafe extern "C" {
    static burrow_interrupt_stubs: u8;
    static burrow_interrupt_serving: u8;
    static burrow_interrupt_leaving: u8;
    static burrow_exception_stubs: u8;
    static burrow_spurious_stub: u8;
}

pub fn interrupt_stub(number: u8) -> usize {
    &raw const burrow_interrupt_stubs as usize + usize::from(number) * STUB_SIZE
}

pub fn exception_stub(vector: u8) -> usize {
    &raw const burrow_exception_stubs as usize + usize::from(vector) * STUB_SIZE
}

pub fn spurious_stub() -> usize {
    &raw const burrow_spurious_stub as usize
}

/// How far an interrupt's stub has got, and so where the CPU's five words are.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// At the top of the core's interrupt stack.
    Entering,
    /// Above the frame that `rbp` points to.
    Serving,
    /// At `rsp`.
    Leaving,
}

/// `None` if `pc` is not in an interrupt's stub.
pub fn stage(pc: usize) -> Option<Stage> {
    let ends = [
        (interrupt_stub(0), None),
        (&raw const burrow_interrupt_serving as usize, Some(Stage::Entering)),
        (&raw const burrow_interrupt_leaving as usize, Some(Stage::Serving)),
        (exception_stub(0), Some(Stage::Leaving)),
    ];
    ends.into_iter().find(|&(end, _)| pc < end)?.1
}
