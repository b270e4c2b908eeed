//! The tests of the lab on the context switch.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use burrow::runtime::gosched;
use burrow::{go, scope};
use core::arch::asm;
use core::hint::black_box;
use support::*;

cases![
    main_starts,
    a_first_frame_is_aligned,
    a_backtrace_ends_at_the_first_frame,
    two_goroutines_take_turns,
    registers_survive_a_switch,
    the_scheduler_runs_on_its_own_stack,
    goroutines_move_between_cores,
];

#[burrow::main]
fn main() {
    report_passed(run_case());
}

fn main_starts() {
    assert_eq!(burrow::runtime::goroutine_id(), 1);
}

#[inline(never)]
fn frame_pointer() -> usize {
    let rbp;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rbp", out(reg) rbp) };
    rbp
}

fn a_first_frame_is_aligned() {
    let rbp = frame_pointer();
    assert!(rbp.is_multiple_of(16), "a function found its frame at {rbp:#x}");
}

/// Follows the frame pointers from here to the end of the stack, and returns the last return address.
#[inline(never)]
fn last_return_address() -> usize {
    let mut frame: *const [usize; 2];
    // SAFETY: each frame begins with its caller's and a return address, and only those that lie a little
    // further up this stack are read.
    unsafe {
        asm!("mov {}, rbp", out(reg) frame);
        while (frame.addr() + 1..frame.addr() + 0x10000).contains(&(*frame)[0]) {
            frame = frame.with_addr((*frame)[0]);
        }
        // The next goroutine gets this stack, and must not find a 0 here by luck.
        (&raw mut (*frame.cast_mut())[1]).replace(0xbad)
    }
}

fn a_backtrace_ends_at_the_first_frame() {
    for _ in 0..3 {
        let address = go(last_return_address).join();
        assert!(address == 0, "a goroutine's first frame would return to {address:#x}");
    }
}

fn two_goroutines_take_turns() {
    let log = &Log::with_room(6);
    in_parallel(2, |me| {
        for _ in 0..3 {
            log.note(me);
            gosched();
        }
    });
    let order = log.read();
    assert!(order.windows(2).all(|pair| pair[0] != pair[1]), "they ran as {order:?}");
}

/// Yields with `first` and the next four numbers in the registers that a call must keep.
fn registers_after_a_yield(first: u64) -> [u64; 5] {
    extern "C" fn let_others_run() {
        gosched();
    }
    let mut kept = [0, 1, 2, 3, 4].map(|offset| first + offset);
    // SAFETY: it restores `rbx`, keeps the stack aligned, and names all else that changes.
    unsafe {
        asm!(
            "push rbx", "push rbx", "mov rbx, rax", "call {}", "mov rax, rbx", "pop rbx", "pop rbx",
            sym let_others_run,
            inout("rax") kept[0], inout("r12") kept[1], inout("r13") kept[2],
            inout("r14") kept[3], inout("r15") kept[4],
            clobber_abi("C"),
        );
    }
    kept
}

fn registers_survive_a_switch() {
    in_parallel(3, |me| {
        for first in (0..3).map(|round| 1000 * me as u64 + 100 * round) {
            let (half, kept) = (black_box(first as f64) / 2.0, registers_after_a_yield(first));
            assert!(
                kept.into_iter().eq(first..first + 5),
                "from {first} up, rbx and r12 to r15 have {kept:?}"
            );
            assert_eq!(half * 2.0, first as f64);
        }
    });
}

/// How much of the stack below its own frame a goroutine finds changed after a yield.
#[inline(never)]
fn bytes_changed_by_a_yield() -> usize {
    const WORDS: usize = 512;
    let bottom = (frame_pointer() - 8 * WORDS) as *mut u64;
    // SAFETY: this stack is the caller's, and nothing is kept that far down. Touching it maps it.
    unsafe {
        (0..WORDS - 16).rev().for_each(|at| bottom.add(at).write_volatile(u64::MAX));
        gosched();
        8 * (WORDS - (0..WORDS).position(|at| bottom.add(at).read_volatile() != u64::MAX).unwrap())
    }
}

fn the_scheduler_runs_on_its_own_stack() {
    // An interrupt may use the stack too, but not every time.
    let least = (0..20).map(|_| bytes_changed_by_a_yield()).min().unwrap();
    assert!(least <= 256, "a yield has used {least} bytes of the goroutine's stack");
}

fn goroutines_move_between_cores() {
    let log = &Log::with_room(200);
    scope(|s| {
        for me in 0..200 {
            s.go(move || {
                let frame = black_box([me; 32]);
                (0..20).for_each(|_| gosched());
                assert!(black_box(&frame).iter().all(|&word| word == me), "a frame has changed");
                log.note(me);
            });
        }
    });
    log.has_each_once();
}
