//! Preemption and page faults leave every register as it was.

use super::support::*;
use alloc::vec::Vec;
use burrow::runtime::{gc, mem_stats, stats};
use burrow::time::sleep;
use burrow::{Builder, defer, println, recover};
use core::arch::x86_64::{__cpuid, _fxsave64};
use core::hint::black_box;
use core::mem::offset_of;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const HOLDERS: usize = 16;
const PAGES: usize = 32;
/// Carry, parity, adjust, zero, sign, direction, overflow, alignment check and ID.
const FLAGS: u64 = 0x24_0cd5;
const INTERRUPTS_ON: u64 = 0x202;

/// The layout of `fxsave`, without the fields that only say where the last x87 instruction was.
#[derive(Clone, Debug, Default, PartialEq)]
#[repr(C, align(16))]
struct Legacy {
    control: u16,
    status: u16,
    tags: u16,
    ignored: [u16; 9],
    mxcsr: u32,
    mxcsr_mask: u32,
    x87: [u128; 8],
    sse: [u128; 16],
    unused: [u128; 6],
}

#[derive(Clone, Debug, Default, PartialEq)]
#[repr(C)]
struct Registers {
    legacy: Legacy,
    upper_halves: [u128; 16],
    /// All but `rsp`, and then the flags.
    general: [u64; 16],
}

/// Where the holders jump: to the jump itself, until they are let go. Such a loop changes no flag.
static GATE: AtomicUsize = AtomicUsize::new(0);
static HOLDING: AtomicUsize = AtomicUsize::new(0);

core::arch::global_asm!(
    ".global hold_registers; hold_registers:",
    ".irp register, rbx, rbp, r12, r13, r14, r15, rdi, rsi",
    "    push \\register",
    ".endr",
    "    mov rax, rsp",
    "    sub rsp, rdx",
    "    push rax",
    "    fxrstor64 [rdi]",
    "    test sil, sil",
    "    jz 2f",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "    vinsertf128 ymm\\n, ymm\\n, [rdi + {upper} + 16 * \\n], 1",
    ".endr",
    "2:  lock inc qword ptr [rip + {holding}]",
    ".irp n, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0",
    "    push qword ptr [rdi + {general} + 8 * \\n]",
    ".endr",
    ".irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15",
    "    pop \\register",
    ".endr",
    "    popfq",
    ".rept {pages}",
    "    lea rsp, [rsp - 4096]",
    "    mov [rsp], rax",
    ".endr",
    "gate_closed:",
    "    pause",
    "    jmp [rip + {gate}]",
    "gate_open:",
    "    lea rsp, [rsp + 4096 * {pages}]",
    "    pushfq",
    ".irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax",
    "    push \\register",
    ".endr",
    "    mov rax, [rsp + 8 * 16]",
    "    mov rdi, [rax + 8]",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "    pop qword ptr [rdi + {general} + 8 * \\n]",
    ".endr",
    "    mov rsp, rax",
    "    fxsave64 [rdi]",
    "    cmp byte ptr [rsp], 0",
    "    je 3f",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "    vextractf128 [rdi + {upper} + 16 * \\n], ymm\\n, 1",
    ".endr",
    "3:  fninit",
    "    push {default_mxcsr}",
    "    ldmxcsr [rsp]",
    "    mov qword ptr [rsp], {interrupts_on}",
    "    popfq",
    ".irp register, rsi, rdi, r15, r14, r13, r12, rbp, rbx",
    "    pop \\register",
    ".endr",
    "    ret",
    upper = const offset_of!(Registers, upper_halves),
    general = const offset_of!(Registers, general),
    pages = const PAGES,
    default_mxcsr = const DEFAULT_MODES.1,
    interrupts_on = const INTERRUPTS_ON,
    gate = sym GATE,
    holding = sym HOLDING,
);

unsafe extern "C" {
    /// Loads `registers`, touches new pages of stack, waits at the gate, and stores them back.
    /// `skew` moves the stack pointer, so that an interrupt's own pushes fault in various places.
    fn hold_registers(registers: &mut Registers, avx: bool, skew: usize);
    static gate_closed: u8;
    static gate_open: u8;
}

/// The x87 control word and MXCSR that Rust code expects.
const DEFAULT_MODES: (u16, u32) = (0x37f, 0x1f80);
/// What past operations have raised, which any call may change.
const MXCSR_STATUS: u32 = 0x3f;

fn modes() -> (u16, u32) {
    let mut legacy = Legacy::default();
    // SAFETY: `Legacy` has the size and alignment that the instruction needs.
    unsafe { _fxsave64((&raw mut legacy).cast()) };
    (legacy.control, legacy.mxcsr & !MXCSR_STATUS)
}

fn pattern(holder: usize) -> Registers {
    let mut state = holder as u128 + 1;
    let mut next = || {
        state = state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
        state.rotate_left(64)
    };
    let rounding = holder as u16 % 4;
    let mut general = [(); 16].map(|()| next() as u64);
    general[15] = general[15] & FLAGS | INTERRUPTS_ON;
    let legacy = Legacy {
        control: DEFAULT_MODES.0 | rounding << 10,
        // The top of the x87 stack, and the condition codes.
        status: next() as u16 & 0x7f00,
        tags: 0xff,
        mxcsr: DEFAULT_MODES.1 | u32::from(rounding) << 13 | next() as u32 & MXCSR_STATUS,
        x87: [(); 8].map(|()| next() >> 48),
        sse: [(); 16].map(|()| next()),
        ..Legacy::default()
    };
    Registers { legacy, upper_halves: [(); 16].map(|()| next()), general }
}

#[burrow::test]
fn all_survive_preemption_and_page_faults() {
    let avx = __cpuid(1).ecx & 1 << 28 != 0;
    println!("avx: {avx}");
    let hold = move |holder| {
        assert_eq!(modes(), DEFAULT_MODES, "a new goroutine inherited another's modes");
        let mut registers = pattern(holder);
        // SAFETY: it restores all that the C calling convention asks, and the gate is set.
        unsafe { hold_registers(&mut registers, avx, holder * 4096 / HOLDERS) };
        let legacy = Legacy { ignored: [0; _], mxcsr_mask: 0, ..registers.legacy };
        assert_eq!(Registers { legacy, ..registers }, pattern(holder));
    };

    // No stack keeps the pages of an earlier owner.
    gc();
    let stacks = mem_stats().stacks;
    GATE.store(&raw const gate_closed as usize, SeqCst);
    let holders: Vec<_> =
        (0..HOLDERS).map(|holder| Builder::new().go(move || hold(holder)).unwrap()).collect();
    sleep_until(|| HOLDING.load(SeqCst) == HOLDERS);
    let enough = stats().preemptions + 3 * HOLDERS as u64;
    while stats().preemptions < enough || mem_stats().stacks < stacks + HOLDERS * PAGES * 4096 {
        sleep(ms(1));
        assert_eq!(modes(), DEFAULT_MODES, "a woken goroutine inherited another's modes");
    }
    GATE.store(&raw const gate_open as usize, SeqCst);
    holders.into_iter().for_each(|holder| holder.join());
}

/// The unwinder's jump to a destructor is a few instructions long. Only the virtual clock, with a
/// slice of microseconds, is sure to interrupt it.
#[burrow::test]
fn unwinding_survives_preemption() {
    #[inline(never)]
    fn fall(depth: usize, unwound: &AtomicUsize) {
        defer! { assert_eq!(unwound.fetch_add(1, SeqCst), black_box(depth)) }
        match depth {
            0 => panic!("the bottom"),
            _ => fall(depth - 1, unwound),
        }
    }
    for round in 0..200 {
        let (depth, unwound) = (round % 7, AtomicUsize::new(0));
        assert_eq!(recover(|| fall(depth, &unwound)).unwrap_err().message(), "the bottom");
        assert_eq!(unwound.into_inner(), depth + 1);
    }
}
