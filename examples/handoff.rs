//! Why P exists. A goroutine in a blocking call keeps its M (a thread), so the P (the right to run
//! goroutines) goes to another M. Try it with `--cpus 1`, and with `--trace handoff.html`.

use burrow::runtime::{gomaxprocs, stats, syscall};
use burrow::scope;
use burrow::time::{Duration, Instant, sleep};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const CALL: Duration = Duration::from_millis(100);

fn main() {
    gomaxprocs(1);
    println!("There is one P, so one goroutine runs at a time.");

    show("1. A short call keeps its P.", || syscall(|| {}));

    show("2. A call that sleeps gives up its P, and another M runs the ticker.", || {
        scope(|s| {
            s.go(tick);
            syscall(|| sleep(CALL));
        });
    });

    show("3. A call that spins loses its P to sysmon. A loop has it when the call ends.", || {
        let over = AtomicBool::new(false);
        scope(|s| {
            s.go(|| (0_u64..).find(|_| over.load(Relaxed)));
            let start = Instant::now();
            syscall(|| while start.elapsed() < CALL {});
            over.store(true, Relaxed);
        });
    });

    show("4. Twenty calls overlap, each on an M of its own.", || {
        scope(|s| (0..20).for_each(|_| _ = s.go(|| syscall(|| sleep(CALL)))));
    });
}

fn tick() {
    for tick in 1..=3 {
        sleep(CALL / 5);
        println!("   tick {tick}");
    }
}

/// Runs `scene`, and says what the scheduler did meanwhile.
fn show(title: &str, scene: impl FnOnce()) {
    println!("\n{title}");
    let (before, start) = (stats(), Instant::now());
    scene();
    let (took, after) = (start.elapsed(), stats());
    let handoffs = after.handoffs - before.handoffs;
    println!("   {handoffs} hand-offs in {took:.0?}, and Ms now number {}", after.threads);
    for (count, place) in [
        (after.returns_to_old_proc - before.returns_to_old_proc, "its old P"),
        (after.returns_to_idle_proc - before.returns_to_idle_proc, "another idle P"),
        (after.returns_to_queue - before.returns_to_queue, "the global queue"),
    ] {
        if count > 0 {
            println!("   {count} came back to {place}");
        }
    }
}
