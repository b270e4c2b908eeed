//! The benchmark's workloads on Burrow. Each has a twin in `bench/go`, and most in `bench/tokio`.
//!
//! The arguments are the size, which is usually 200,000, and then the workloads to run.
#![no_std]
#![no_main]
extern crate alloc;

mod features;

use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};
use core::{
    array,
    hint::black_box,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use burrow::{
    chan::{self, Sender},
    disk::Disk,
    env, go,
    policy::{Fair, Policy, Priority},
    println, runtime, select,
    sync::{Mutex, WaitGroup},
    time::{Duration, Instant, sleep},
};

const MILLISECOND: Duration = Duration::from_millis(1);

#[burrow::main]
fn main() {
    let mut args = env::args().skip(1);
    let n: usize = args.next().expect("a size").parse().expect("a size");
    for name in args {
        let per_op = |ops, workload| time_per_op(&name, ops, n, workload);
        let each_of = |ops, workload| time_per_op(&name, ops, ops, workload);
        match name.as_str() {
            "park" => park(n / 2),
            "spawn" => per_op(n, spawn),
            "yield" => per_op(n, take_turns),
            "pingpong" => per_op(n, pingpong),
            "mpmc" => per_op(n, mpmc),
            "select" => per_op(n, select_among_four),
            "mutex" => per_op(5 * n, mutex),
            "skynet" => per_op((5 * n - 1) / 9, skynet),
            "timers" => per_op(n / 4, timers),
            "alloc" => per_op(n, allocate),
            "syscall" => per_op(n / 10, short_calls),
            "cpu" => per_op(25 * n, integrate),
            "disk" => per_op(n / 100, read_disk),
            "rwlock" => each_of(n, features::rwlock),
            "context" => each_of(n / 10, features::contexts),
            "recover" => each_of(n / 100, features::recover),
            "strings" => each_of(n / 10, features::strings),
            "mem_compare" => each_of(n / 10, features::compare),
            "mem_copy" => each_of(n, features::copy),
            "mem_clear" => each_of(n, features::clear),
            "alloc_medium" => each_of(n / 20, |ops| features::blocks(ops, 2 << 10)),
            "alloc_large" => each_of(n / 500, |ops| features::blocks(ops, 64 << 10)),
            "disk_stream" => each_of(n / 10, features::stream_disk),
            "tcp" => each_of(n / 10, |kib| features::tcp(kib, features::LOOPBACK)),
            "tcp_card" => each_of(n / 25, |kib| features::tcp(kib, features::MIRROR)),
            "tcp_far" => each_of(50_000, |kib| features::tcp(kib, features::MIRROR)),
            "tcp_idle" => report("tcp_idle_bytes", features::idle_connection_bytes(), "B"),
            "udp" => each_of(n / 100, features::udp),
            "policy_priority" => {
                under(Priority::default(), || per_op(n / 10, |n| take_turns(n / 10)))
            }
            "policy_fair" => under(Fair::default(), || per_op(n / 10, |n| take_turns(n / 10))),
            "sleep_idle" => lateness(&name, 300),
            "sleep_busy" => while_busy(|| lateness(&name, 200)),
            _ => panic!("no workload is called {name}"),
        }
    }
}

fn report(name: &str, value: f64, unit: &str) {
    println!("BENCH {name} {value:.2} {unit}");
}

/// Reports the median of three passes.
fn time_per_op(name: &str, ops: usize, n: usize, workload: fn(usize)) {
    let mut passes: [_; 3] = array::from_fn(|_| {
        let start = Instant::now();
        workload(n);
        start.elapsed()
    });
    passes.sort();
    report(name, passes[1].as_nanos() as f64 / ops as f64, "ns/op");
}

/// Runs `body` on `count` goroutines, and adds up what they return.
fn together(count: usize, body: impl Fn(usize) -> usize + Sync + 'static) -> usize {
    // Leaked, so that the goroutines share these through plain pointers, as they do in Go.
    let body = &*Box::leak(Box::new(body));
    let results = &*Vec::from_iter((0..count).map(|_| AtomicUsize::new(0))).leak();
    let group = WaitGroup::new();
    for (i, result) in results.iter().enumerate() {
        group.go(move || result.store(body(i), Relaxed));
    }
    group.wait();
    results.iter().map(|result| result.load(Relaxed)).sum()
}

fn sum_below(n: usize) -> usize {
    n * (n - 1) / 2
}

fn memory_in_use() -> f64 {
    runtime::gc();
    runtime::mem_stats().in_use as f64
}

fn park(count: usize) {
    let (gate, closed) = chan::bounded::<()>(0);
    let shared = &*Box::leak(Box::new((closed, WaitGroup::new(), WaitGroup::new())));
    let (_, started, woken) = shared;
    started.add(count);
    woken.add(count);

    let before = memory_in_use();
    let start = Instant::now();
    for _ in 0..count {
        go(move || {
            let (closed, started, woken) = shared;
            started.done();
            assert!(closed.recv().is_err());
            woken.done();
        });
    }
    started.wait();
    let elapsed = start.elapsed();
    let fresh_bytes = runtime::mem_stats().in_use as f64 - before;
    let bytes = memory_in_use() - before;
    assert!(runtime::num_goroutine() > count);

    gate.close();
    woken.wait();
    report("park", elapsed.as_nanos() as f64 / count as f64, "ns/op");
    report("parked_bytes_fresh", fresh_bytes / count as f64, "B");
    report("parked_bytes", bytes / count as f64, "B");
}

fn spawn(n: usize) {
    assert_eq!(together(n, |i| i), sum_below(n));
}

fn take_turns(n: usize) {
    let turns = together(100, move |_| {
        (0..n / 100).map(|_| runtime::gosched()).fold(0, |turns, ()| turns + 1)
    });
    assert_eq!(turns, n);
}

fn under(policy: impl Policy, body: impl FnOnce()) {
    runtime::set_policy(policy);
    body();
    runtime::reset_policy();
}

fn pingpong(n: usize) {
    let ((ping, pinged), (pong, ponged)) = (chan::bounded(0), chan::bounded(0));
    go(move || {
        while let Ok(value) = pinged.recv() {
            pong.send(value).unwrap();
        }
    });
    for i in 0..n {
        ping.send(i).unwrap();
        assert_eq!(ponged.recv(), Ok(i));
    }
}

fn mpmc(n: usize) {
    let (sender, receiver) = chan::bounded(128);
    let total = together(8, move |i| {
        if i < 4 {
            (0..n / 4).for_each(|value| sender.send(value).unwrap());
            0
        } else {
            (0..n / 4).map(|_| receiver.recv().unwrap()).sum()
        }
    });
    assert_eq!(total, 4 * sum_below(n / 4));
}

fn select_among_four(n: usize) {
    // A sender of each stays here, so that no channel closes.
    let channels: [_; 4] = array::from_fn(|_| chan::bounded(16));
    for (sender, _) in &channels {
        let sender = sender.clone();
        go(move || (0..n / 4).for_each(|value| sender.send(value).unwrap()));
    }
    let [(_, a), (_, b), (_, c), (_, d)] = &channels;
    let mut total = 0;
    for _ in 0..n {
        total += select! {
            recv(a) -> value => value.unwrap(),
            recv(b) -> value => value.unwrap(),
            recv(c) -> value => value.unwrap(),
            recv(d) -> value => value.unwrap(),
        };
    }
    assert_eq!(total, 4 * sum_below(n / 4));
}

fn mutex(n: usize) {
    let count = Arc::new(Mutex::new(0));
    let shared = count.clone();
    together(100, move |_| {
        (0..5 * n / 100).for_each(|_| *shared.lock() += 1);
        0
    });
    assert_eq!(*count.lock(), 5 * n);
}

fn skynet(n: usize) {
    fn node(parent: Sender<usize>, first: usize, size: usize) {
        if size == 1 {
            return parent.send(first).unwrap();
        }
        let (sender, children) = chan::bounded(10);
        for i in 0..10 {
            let sender = sender.clone();
            go(move || node(sender, first + i * size / 10, size / 10));
        }
        parent.send((0..10).map(|_| children.recv().unwrap()).sum()).unwrap();
    }
    let (sender, root) = chan::bounded(1);
    go(move || node(sender, 0, n / 2));
    assert_eq!(root.recv(), Ok(sum_below(n / 2)));
}

fn timers(n: usize) {
    let slept_in_full = together(n / 20, |_| {
        let start = Instant::now();
        (0..5).for_each(|_| sleep(MILLISECOND));
        usize::from(start.elapsed() >= 5 * MILLISECOND)
    });
    assert_eq!(slept_in_full, n / 20);
}

/// Four goroutines allocate blocks of 16 to 800 bytes, and four others read and free them.
fn allocate(n: usize) {
    const BATCH: usize = 50;
    let (sender, receiver) = chan::bounded::<Vec<Vec<u8>>>(16);
    let total = together(8, move |i| {
        let mut total = 0;
        for _ in 0..n / 4 / BATCH {
            if i < 4 {
                let block = |j| {
                    let mut block = vec![0; 16 * (j + 1)];
                    block[0] = 1;
                    block
                };
                sender.send((0..BATCH).map(block).collect()).unwrap();
            } else {
                for block in receiver.recv().unwrap() {
                    total += usize::from(block[0]);
                }
            }
        }
        total
    });
    assert_eq!(total, n);
}

fn short_calls(n: usize) {
    let total = together(4, move |_| (0..n / 40).map(|_| runtime::syscall(|| black_box(1))).sum());
    assert_eq!(total, n / 10);
}

/// Finds pi as the area under 4 / (1 + x²), in units of 10⁻¹².
fn integrate(n: usize) {
    let steps = 25 * n;
    let pi = together(100, move |part| {
        let width = 1.0 / steps as f64;
        let mut heights = 0.0;
        for step in part * steps / 100..(part + 1) * steps / 100 {
            let x = (step as i64 as f64 + 0.5) * width;
            heights += 4.0 / (1.0 + x * x);
        }
        (heights * width * 1e12) as usize
    });
    assert_eq!(pi / 1_000_000, 3_141_592);
}

/// Four goroutines read scattered blocks, each of which begins with its own number.
fn read_disk(n: usize) {
    const BLOCK_BYTES: usize = 4096;
    const BLOCKS: usize = 4096;
    let disk = Disk::open(0).unwrap();
    together(4, move |i| {
        let mut buffer = vec![0; BLOCK_BYTES];
        for j in 0..n / 400 {
            let block = (4 * j + i) * 61 % BLOCKS;
            disk.read_at(&mut buffer, (block * BLOCK_BYTES) as u64).unwrap();
            assert_eq!(buffer[..8], block.to_le_bytes());
        }
        0
    });
}

fn lateness(name: &str, samples: usize) {
    let mut late = Vec::from_iter((0..samples).map(|_| {
        let start = Instant::now();
        sleep(MILLISECOND);
        start.elapsed().checked_sub(MILLISECOND).expect("the sleep ended early")
    }));
    late.sort();
    for percentile in [50, 99] {
        let micros = late[samples * percentile / 100].as_secs_f64() * 1e6;
        report(&alloc::format!("{name}_p{percentile}"), micros, "us");
    }
}

/// Runs `body` while every P has an endless loop to run.
fn while_busy(body: impl FnOnce()) {
    let stop = &*Box::leak(Box::new(AtomicBool::new(false)));
    let loops = WaitGroup::new();
    for _ in 0..runtime::gomaxprocs(0) {
        loops.go(move || while !stop.load(Relaxed) {});
    }
    body();
    stop.store(true, Relaxed);
    loops.wait();
}
