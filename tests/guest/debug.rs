//! Programs that hang, crash or race, chosen by the first argument. The tests find lines by the
//! comments at their ends.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;
use burrow::sync::atomic::{AtomicU64, Ordering::Relaxed};
use burrow::sync::{Mutex, WaitGroup};
use burrow::time::{Duration, after_func, sleep};
use burrow::{Builder, chan, env, go, println, process, runtime, scope};
use core::hint::black_box;

#[burrow::main]
fn main() {
    let case = env::args().nth(1).unwrap();
    let answer = case.len() * 6;
    // Nothing uses this, so only an unoptimised build has it.
    let _vowels = case.matches(['e', 'i']).count();
    let case = case.as_str(); // has the answer
    match case {
        "inspect" => println!("{answer}"),
        "panic" => start_culprit(),
        "timer" => panic_in_a_timer(),
        "deep" => _ = descend(300),
        "frozen" => freeze(),
        "identity" => identity(),
        "hang" => hang(),
        "calls" => stop_among_calls(),
        "interleave" => interleave(),
        "preempt" => preempt(),
        _ => process::exit(9),
    }
}

fn spin_for(duration: Duration) {
    let start = runtime::cpu_time();
    while runtime::cpu_time() - start < duration {
        (0..1000).for_each(|step| _ = black_box(step));
    }
}

fn wait_for_ever() {
    let (_sender, receiver) = chan::bounded::<()>(0);
    _ = receiver.recv(); // waits
}

#[inline(always)]
fn inlined(value: Option<u8>) -> u8 {
    value.expect("a value") // fails
}

#[inline(never)]
fn outlined() {
    black_box(inlined(black_box(None))); // calls inlined
}

fn start_culprit() {
    go(|| black_box(outlined)()).join(); // spawns
}

fn panic_in_a_timer() {
    let _timer = after_func(Duration::from_millis(1), outlined); // sets the timer
    wait_for_ever();
}

#[inline(never)]
fn descend(depth: u32) -> u32 {
    if depth == 0 {
        wait_for_ever();
        return 0;
    }
    black_box(descend(black_box(depth - 1)))
}

fn freeze() {
    const SLEEPERS: usize = 200;
    (0..SLEEPERS).for_each(|_| drop(go(wait_for_ever)));
    sleep(Duration::from_millis(5));
    let before = runtime::mem_stats().stacks;
    runtime::gc();
    let freed = before - runtime::mem_stats().stacks;
    assert!(freed >= SLEEPERS * 4096, "only {freed} bytes of stack were freed");
    wait_for_ever();
}

fn identity() {
    assert_eq!((runtime::goroutine_id(), runtime::goroutine_name()), (1, None));
    let named =
        Builder::new().name("näme").go(|| (runtime::goroutine_id(), runtime::goroutine_name()));
    let named = named.unwrap();
    assert_eq!((named.id(), Some("näme".into())), named.join());

    // Two share one core, and each is charged for its own half.
    let start = burrow::time::Instant::now();
    let busy = ["first", "second"].map(|name| {
        let (done, finished) = chan::bounded(1);
        let work = move || {
            spin_for(Duration::from_millis(15));
            done.send(()).unwrap();
            wait_for_ever();
        };
        (Builder::new().name(name).go(work).unwrap().id(), finished)
    });
    for (id, finished) in busy {
        finished.recv().unwrap();
        println!("{id}");
    }
    assert!((30..33).contains(&start.elapsed().as_millis()));
    assert!(runtime::cpu_time() < Duration::from_millis(2), "waiting was charged");
    wait_for_ever();
}

#[inline(never)]
fn spin_deaf() -> ! {
    // SAFETY: the program never needs this core again.
    unsafe { core::arch::asm!("cli", "2: jmp 2b", options(noreturn)) } // spins
}

/// Two goroutines wait for each other's mutexes, and `main` spins with interrupts off.
fn hang() {
    static LOCKS: [Mutex<()>; 2] = [Mutex::new(()), Mutex::new(())];
    let holding = WaitGroup::new();
    holding.add(2);
    for (index, name) in ["left", "right"].into_iter().enumerate() {
        let holding = holding.clone();
        let lock_both = move || {
            let _first = LOCKS[index].lock();
            holding.done();
            holding.wait();
            let _second = LOCKS[1 - index].lock(); // locks
        };
        Builder::new().name(name).go(lock_both).unwrap();
    }
    holding.wait();
    // On one P, both have parked by the time that this has yielded a few times.
    runtime::gomaxprocs(1);
    (0..200).for_each(|_| runtime::gosched());
    println!("hanging");
    spin_deaf();
}

/// Prints the order in which goroutines on several cores took their steps.
fn interleave() {
    let order = Mutex::new(Vec::new());
    scope(|workers| {
        for worker in 0..4 {
            let order = &order;
            workers.go(move || {
                for _ in 0..40 {
                    spin_for(Duration::from_micros(5));
                    order.lock().push(worker);
                }
            });
        }
    });
    println!("{:?}", order.into_inner());
}

/// Prints how far a loop had got when it was preempted.
fn preempt() {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    go(|| {
        loop {
            COUNT.store(COUNT.load(Relaxed) + 1, Relaxed);
        }
    });
    while COUNT.load(Relaxed) == 0 {
        runtime::gosched();
    }
    println!("{}", COUNT.load(Relaxed));
}

#[inline(never)]
fn callee() {
    black_box(());
}

#[inline(never)]
fn caller() -> ! {
    loop {
        callee();
    }
}

/// Has many goroutines preempted in a loop that does little but call and return.
fn stop_among_calls() {
    (0..40).for_each(|_| _ = go(|| caller()));
    sleep(Duration::from_millis(5));
    println!("hanging");
    caller()
}
