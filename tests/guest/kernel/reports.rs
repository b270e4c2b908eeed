//! Cases that print what they find, for the host to judge, or that need a machine of their own.

use super::support::*;
use alloc::vec::Vec;
use burrow::runtime::{gc, gomaxprocs, gosched, mem_stats, num_cpu, syscall};
use burrow::time::{Instant, SystemTime, UNIX_EPOCH, sleep};
use burrow::{chan, env, go, println};

pub fn machine() {
    println!("{} cores, {} procs", num_cpu(), gomaxprocs(0));
    println!("{} MiB", mem_stats().total / MIB);
}

pub fn working_machine() {
    run_on_every_core();
    machine();
}

pub fn environment() {
    println!("{:?}", env::args().skip(2).collect::<Vec<_>>());
    println!("{:?}", ["GREETING", "EMPTY", "UNSET"].map(env::var));
    machine();
}

/// Each goroutine prints lines of its own letter, on both sides of the console's chunk size.
pub fn lines() {
    in_parallel(8, |me| {
        let letter = char::from(b'a' + me as u8);
        for length in [1, 80, 255, 256, 257, 3000].repeat(3) {
            println!("{}", core::iter::repeat_n(letter, length).collect::<alloc::string::String>());
        }
    });
}

/// A known state for `schedtrace`: on one P, three loops, a call and a receiver, while main sleeps.
pub fn busy() {
    let (_sender, receiver) = chan::bounded::<()>(0);
    go(move || receiver.recv());
    go(|| syscall(|| sleep(ms(60))));
    let _loops = [(); 3].map(|()| Background::spinner());
    sleep(ms(55));
}

pub fn idle() {
    let crowd = Crowd::park(100);
    println!("idle");
    sleep(FOR_EVER);
    crowd.wake();
}

/// Prints the time again and again, from a goroutine that main waits for.
pub fn clock() {
    let start = Instant::now();
    let print = move || {
        loop {
            println!("{}", start.elapsed().as_secs_f64());
            syscall(|| sleep(ms(5)));
            sleep(ms(5));
            gosched();
        }
    };
    go(print).join()
}

pub fn crowds_leave() {
    const COUNT: usize = 100_000;
    let before = mem_stats();
    Crowd::park(COUNT as u64).wake();
    gc();
    let after = mem_stats();
    // All that may stay is each stack's entry in a table, of 64 bytes.
    assert!(after.in_use < before.in_use + 68 * COUNT, "{before:?}\n{after:?}");
    assert!(after.heap < before.heap + COUNT, "{before:?}\n{after:?}");
}

pub fn million() {
    let crowd = Crowd::park(1_000_000);
    println!("{:?}", mem_stats());
    crowd.wake();
}

/// The Unix time in milliseconds, now and a moment later.
pub fn date() {
    for _ in 0..2 {
        println!("{}", SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis());
        sleep(ms(50));
    }
}

/// The two ends of a short fill, and of a long one.
pub fn random() {
    for length in [16, 100_000] {
        let mut bytes = alloc::vec![0; length];
        burrow::random::fill(&mut bytes);
        println!("{:?}\n{:?}", &bytes[..8], &bytes[length - 8..]);
    }
}

/// Sets this core's counter back, as if the goroutine had moved to one that lags. Only KVM allows it.
pub fn lagging_counter() {
    // SAFETY: every x86_64 CPU has the instruction.
    let cycles = || unsafe { core::arch::x86_64::_rdtsc() };
    burrow::time::sleep(burrow::time::Duration::from_secs(2));
    let (before, counter) = (burrow::time::Instant::now(), cycles());
    let lagging = counter - 2_000_000_000;
    // SAFETY: it changes only the time-stamp counter.
    unsafe {
        core::arch::asm!("wrmsr", in("ecx") 0x10, in("eax") lagging as u32, in("edx") (lagging >> 32) as u32)
    };
    assert!(burrow::time::Instant::now() >= before);
    assert!(cycles() < counter, "the counter has not been set back");
}
