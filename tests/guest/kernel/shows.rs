//! Programs that are run by themselves, most for the host to judge what they print.

use super::support::*;
use alloc::vec::Vec;
use burrow::runtime::{gc, gomaxprocs, gosched, mem_stats, num_cpu, syscall};
use burrow::time::{Instant, sleep};
use burrow::{chan, env, go, println};

checks![machine, environment, lines, busy, idle, clock, crowds_leave, million];

fn machine() {
    println!("{} cores, {} procs", num_cpu(), gomaxprocs(0));
    println!("{} MiB", mem_stats().total / MIB);
}

fn environment() {
    println!("{:?}", env::args().skip_while(|arg| arg != "--").skip(1).collect::<Vec<_>>());
    println!("{:?}", ["GREETING", "EMPTY", "UNSET"].map(env::var));
}

/// Each goroutine prints lines of its own letter, on both sides of the console's chunk size.
fn lines() {
    in_parallel(8, |me| {
        let letter = char::from(b'a' + me as u8);
        for length in [1, 80, 255, 256, 257, 3000].repeat(3) {
            println!("{}", core::iter::repeat_n(letter, length).collect::<alloc::string::String>());
        }
    });
}

/// A known state for `schedtrace`: on one P, three loops, a call and a receiver, while main sleeps.
fn busy() {
    let (_sender, receiver) = chan::bounded::<()>(0);
    go(move || receiver.recv());
    go(|| syscall(|| sleep(ms(60))));
    let _loops = [(); 3].map(|()| Background::spinner());
    sleep(ms(55));
}

fn idle() {
    let crowd = Crowd::park(100);
    println!("idle");
    sleep(FOR_EVER);
    crowd.wake();
}

/// Prints the time again and again, from a goroutine that main waits for.
fn clock() {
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

fn crowds_leave() {
    let before = mem_stats();
    Crowd::park(100_000).wake();
    gc();
    let after = mem_stats();
    assert!(after.in_use < before.in_use + before.total / 20, "{before:?}\n{after:?}");
}

fn million() {
    let crowd = Crowd::park(1_000_000);
    println!("{:?}", mem_stats());
    crowd.wake();
}
