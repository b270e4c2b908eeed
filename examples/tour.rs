//! A short tour of the scheduler: the cores, work stealing and preemption.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::vec;
use alloc::vec::Vec;
use burrow::runtime::{current_cpu, gomaxprocs, num_cpu, stats};
use burrow::time::{Duration, Instant};
use burrow::{go, println, runtime, scope};
use core::hint::{black_box, spin_loop};
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[burrow::main]
fn main() {
    println!("Burrow: goroutines on {} cores, with no operating system.", num_cpu());
    cores();
    stealing();
    preemption();
    println!("\nmain returns, and the program ends with it, endless loop and all.");
}

/// The goroutines spin until they have been seen on as many cores as there are of them.
fn cores() {
    println!("\n1. Each core runs an M (a thread), which needs a P (a run queue) to run Gs.");
    let (count, seen) = (gomaxprocs(0).min(num_cpu()), AtomicU64::new(0));
    let visit = || {
        while (seen.load(SeqCst).count_ones() as usize) < count {
            let core = current_cpu();
            if seen.fetch_or(1 << core, SeqCst) & 1 << core == 0 {
                println!("   core {core} is up, and runs goroutine {}", runtime::goroutine_id());
            }
            spin_loop();
        }
    };
    scope(|s| (0..count).for_each(|_| _ = s.go(visit)));
}

fn stealing() {
    const JOBS: usize = 120;
    println!("\n2. main puts {JOBS} jobs in its own P's queue. Idle Ps steal half at a time.");
    let before = stats();
    let job = || {
        (0..200_000_u64).for_each(|step| _ = black_box(step));
        current_cpu()
    };
    let jobs: Vec<_> = (0..JOBS).map(|_| go(job)).collect();
    let mut ran = vec![0; num_cpu()];
    jobs.into_iter().for_each(|job| ran[job.join()] += 1);
    for (core, jobs) in ran.into_iter().enumerate() {
        println!("   core {core} ran {jobs:3} {}", "#".repeat(jobs / 2));
    }
    let after = stats();
    println!(
        "   {} steals moved {} goroutines",
        after.steals - before.steals,
        after.stolen - before.stolen
    );
}

fn preemption() {
    println!("\n3. With a single P, main yields to `loop {{}}`. The timer takes the P back.");
    gomaxprocs(1);
    #[allow(clippy::empty_loop)]
    go(|| loop {});
    // The loop's first turn is only what is left of main's slice.
    runtime::gosched();
    for _ in 0..3 {
        let start = Instant::now();
        runtime::gosched();
        let slice: Duration = start.elapsed();
        println!("   the loop was preempted after {slice:.1?}");
    }
}
