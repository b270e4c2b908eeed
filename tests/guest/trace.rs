//! Programs whose traces show one thing each, chosen by the first argument.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::vec::Vec;
use core::hint::{black_box, spin_loop};

use burrow::runtime::{current_cpu, gomaxprocs, gosched, syscall};
use burrow::sync::Mutex;
use burrow::time::{self, Duration, Instant};
use burrow::{Builder, JoinHandle, chan, env, go, println};

#[burrow::main]
fn main() {
    match env::args().nth(1).expect("name a scenario").as_ref() {
        "queues" => queues(),
        "everything" => everything(),
        "churn" => churn(),
        "names" => names(),
        "crowd" => join_all((0..1200).map(|_| go(|| ()))),
        "spread" => join_all((0..16).map(|_| go(|| spin(2_000)))),
        "few" => (0..6).for_each(|_| join_all((0..6).map(|_| go(|| spin(300))))),
        "stuck" => stuck(),
        "uneven" => join_all([go(heavy), go(light)]),
        "crash" => crash(),
        "hang" => hang(),
        "flood" => flood(env::args().nth(2).unwrap().parse().unwrap()),
        other => panic!("no scenario is called {other}"),
    }
}

#[track_caller]
fn named(name: &str, body: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    Builder::new().name(name).go(body).unwrap()
}

fn join_all(handles: impl IntoIterator<Item = JoinHandle<()>>) {
    let handles: Vec<_> = handles.into_iter().collect();
    handles.into_iter().for_each(JoinHandle::join);
}

fn spin(microseconds: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(microseconds) {
        spin_loop();
    }
}

/// On one P, spawns more than its queue holds.
fn queues() {
    join_all((0..300).map(|_| named("item", || ())));
}

/// On two Ps: steals, preempts, overflows, hands off, parks inside a call, and resizes.
fn everything() {
    join_all((0..3).map(|_| named("spinner", || spin(25_000))));

    gomaxprocs(1);
    queues();
    let busy = named("busy call", || syscall(|| spin(3_000)));
    let asleep = named("sleeping call", || {
        syscall(|| time::sleep(Duration::from_millis(2)));
    });
    let short = named("short call", || syscall(|| ()));
    join_all([busy, asleep, short, named("bystander", || spin(6_000))]);

    gomaxprocs(4);
    join_all([named("parked call", park_and_spawn_in_a_call)]);
    let removed: Vec<_> = (0..8).map(|_| named("removed", || spin(3_000))).collect();
    spin(1_000);
    gomaxprocs(2);
    join_all(removed);
}

/// The first wait begins with a P, and the spawn and the second wait without one.
fn park_and_spawn_in_a_call() {
    let wait_for_child = || named("child", || time::sleep(Duration::from_millis(1))).join();
    syscall(|| {
        wait_for_child();
        time::sleep(Duration::from_millis(1));
        wait_for_child();
    });
}

/// Resizes over and over while goroutines do all of the above, to race with every event.
fn churn() {
    let start = Instant::now();
    let workers: Vec<_> = (0..24)
        .map(|worker| {
            go(move || {
                for round in 0..40 {
                    match (worker + round) % 6 {
                        0 => syscall(|| spin(700)),
                        1 => park_and_spawn_in_a_call(),
                        2 => gosched(),
                        3 => drop(time::after_func(Duration::from_micros(200), || ())),
                        4 => join_all((0..20).map(|_| go(|| spin(5)))),
                        _ => drop(gomaxprocs(1 + (worker * 7 + round) % 8)),
                    }
                }
                println!("worker {worker} ends on core {}", current_cpu());
            })
        })
        .collect();
    join_all(workers);
    println!("took {:?}", start.elapsed());
}

fn names() {
    let markup = "</script><img src=x onerror=\"document.title='run'\">\n<!-- DATA -->&amp;";
    join_all([named(markup, || ()), named(&"é".repeat(2_000), || ())]);
}

fn stuck() {
    static LOCK: Mutex<()> = Mutex::new(());
    let _held = LOCK.lock();
    join_all((0..200).map(|_| go(|| *LOCK.lock() = ())));
}

#[inline(never)]
fn heavy() {
    (0..30_000_000).for_each(|step| _ = black_box(step));
}

/// It works in bursts that are shorter than the time between samples.
#[inline(never)]
fn light() {
    for _ in 0..100 {
        (0..100_000).for_each(|step| _ = black_box(step));
        time::sleep(Duration::from_micros(700));
    }
}

fn crash() {
    named("bystander", || spin(60_000_000));
    join_all([named("culprit", || panic!("planted"))]);
}

fn hang() {
    println!("hanging");
    join_all([named("culprit", || spin(600_000_000))]);
}

/// Makes six events for each of `balls`, and then fills the buffer while that goes on. Long names
/// fill it far sooner than events alone would.
fn flood(balls: u64) {
    let (sender, receiver) = chan::bounded(0);
    named("pong", move || while receiver.recv().is_ok() {});
    (0..balls).for_each(|ball| sender.send(ball).unwrap());
    named("ping", move || while sender.send(0).is_ok() {});
    let name = "x".repeat(1 << 20);
    join_all((0..70).map(|_| named(&name, || ())));
    println!("finished");
}
