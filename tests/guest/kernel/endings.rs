//! Programs that end the guest, one in each boot.

use super::support::*;
use alloc::vec::Vec;
use burrow::runtime::{gc, gomaxprocs, goroutine_id, gosched, mem_stats, num_cpu, syscall};
use burrow::time::sleep;
use burrow::{Builder, chan, go, println};
use core::hint::black_box;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

fn overflow_with(builder: Builder, overflow: fn()) {
    let run = move || {
        println!("{}", goroutine_id());
        _ = burrow::recover(overflow);
    };
    builder.go(run).unwrap().join();
}

pub fn overflow() {
    overflow_with(Builder::new(), || descend(256 * KIB, &mut || {}));
}

/// The frame would reach past the guard, into the stacks of other goroutines.
pub fn overflow_by_one_large_frame() {
    #[inline(never)]
    fn large_frame() {
        let mut frame = core::mem::MaybeUninit::<[u8; MIB]>::uninit();
        black_box(&mut frame);
    }
    let _neighbours = Crowd::park(20);
    overflow_with(Builder::new(), large_frame);
}

/// The pages that an earlier owner left must not raise the limit.
pub fn overflow_of_a_reused_stack() {
    // So that the first has given its stack back when `join` returns.
    gomaxprocs(1);
    Builder::new().stack_limit(200 * KIB).go(|| descend(150 * KIB, &mut || {})).unwrap().join();
    overflow_with(Builder::new().stack_limit(64 * KIB), || descend(64 * KIB, &mut || {}));
}

/// The stack ends under the runtime's locks.
pub fn overflow_in_the_runtime() {
    fn recurse() {
        let (sender, receiver) = chan::bounded(1);
        sender.send(black_box(Vec::<u8>::with_capacity(3000))).unwrap();
        gosched();
        recurse_unless_closed(&receiver);
    }
    #[inline(never)]
    fn recurse_unless_closed(receiver: &chan::Receiver<Vec<u8>>) {
        if receiver.recv().is_ok() {
            recurse();
        }
    }
    overflow_with(Builder::new(), recurse);
}

/// Go: `TestStackOverflow`.
pub fn overflow_in_main() {
    #[inline(never)]
    fn recurse() {
        let mut frame = core::mem::MaybeUninit::<[u8; 64 * KIB]>::uninit();
        if black_box(true) {
            recurse();
        }
        black_box(&mut frame);
    }
    println!("{}", goroutine_id());
    recurse();
}

fn on_every_core(f: impl Fn() + Sync) {
    let arrived = AtomicUsize::new(0);
    in_parallel(num_cpu(), |_| {
        arrived.fetch_add(1, SeqCst);
        spin_until(|| arrived.load(SeqCst) == num_cpu());
        f();
    });
}

pub fn overflow_on_every_core() {
    on_every_core(|| descend(MIB, &mut || {}));
}

pub fn panic_on_every_core() {
    on_every_core(|| panic!("together"));
}

/// All but a little memory, so that the rest runs out soon.
fn ballast() -> Vec<u8> {
    gc();
    black_box(Vec::with_capacity(mem_stats().free - 8 * MIB))
}

fn exhaust(step: impl Fn() + Sync) {
    let _ballast = ballast();
    on_every_core(|| {
        loop {
            step();
        }
    });
}

pub fn heap_runs_out() {
    exhaust(|| {
        [24, 500, 3000]
            .into_iter()
            .for_each(|size| _ = black_box(Vec::<u8>::with_capacity(size).leak()))
    });
}

pub fn stacks_run_out() {
    let dive = || descend(500 * MIB, &mut || {});
    exhaust(|| _ = Builder::new().stack_limit(1 << 30).go(dive).map(|diver| diver.join()));
}

pub fn spawning_runs_out() {
    exhaust(|| _ = go(|| sleep(FOR_EVER)));
}

/// The goroutines exist already, so their Ms are nearly all that is allocated.
pub fn threads_run_out() {
    let (gate, opened) = chan::bounded::<()>(0);
    for opened in core::iter::repeat_n(opened, 2000) {
        go(move || opened.recv().unwrap_or_else(|_| syscall(|| sleep(FOR_EVER))));
    }
    let _ballast = ballast();
    gate.close();
    sleep(FOR_EVER);
}

/// On one P, main needs an M beside those of the calls.
pub fn thread_limit() {
    for calls in 1.. {
        go(|| syscall(|| sleep(FOR_EVER)));
        sleep(us(1));
        if calls >= 9_999 {
            println!("{calls} calls on {} threads", burrow::runtime::stats().threads);
        }
    }
}

/// Go: `TestAsyncPreempt`. Then the program ends with goroutines in every state.
pub fn main_returns() {
    gomaxprocs(1);
    #[expect(clippy::empty_loop)]
    let spin = || loop {};
    go(spin);
    gosched();
    gc();
    gomaxprocs(3);
    go(spin);
    go(move || syscall(spin));
    go(|| syscall(|| sleep(FOR_EVER)));
    go(|| chan::never::<()>().recv());
    sleep(ms(20));
    println!("OK");
}

/// As inside the `x86_64` crate's `without_interrupts`.
pub fn sleep_with_interrupts_off() {
    // SAFETY: it only holds interrupts back.
    unsafe { core::arch::asm!("cli") };
    sleep(burrow::time::Duration::from_millis(1));
    println!("awake");
}
