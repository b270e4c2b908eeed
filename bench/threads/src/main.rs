//! The benchmark's workloads on the threads of `std`. The same source runs on Burrow and on Linux.
//!
//! The arguments are the size, which is usually 200,000, and then the workloads to run.

use std::sync::{Barrier, Condvar, Mutex, mpsc};
use std::{env, fs, panic, thread, time::Instant};

fn main() {
    let mut args = env::args().skip(1);
    let size: usize = args.next().and_then(|size| size.parse().ok()).expect("a size");
    for name in args {
        // Linux would take minutes for as many operations as goroutines do.
        let (workload, ops): (fn(usize), _) = match &*name {
            "std_spawn" => (spawn, size / 100),
            "std_mpsc" => (channels, size / 20),
            "std_condvar" => (condvar, size / 20),
            "std_barrier" => (barrier, size / 40),
            "std_panic" => (panics, size / 100),
            "std_files" => (files, size / 200),
            _ => panic!("no workload is called {name}"),
        };
        let mut passes = [(); 3].map(|()| {
            let start = Instant::now();
            workload(ops);
            start.elapsed()
        });
        passes.sort();
        println!("BENCH {name} {:.2} ns/op", passes[1].as_nanos() as f64 / ops as f64);
    }
}

/// Starts threads ten at a time, and joins them.
fn spawn(ops: usize) {
    let mut sum = 0;
    for first in (0..ops).step_by(10) {
        let numbers = first..ops.min(first + 10);
        let threads: Vec<_> = numbers.map(|number| thread::spawn(move || number)).collect();
        sum += threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>();
    }
    assert_eq!(sum, (0..ops).sum());
}

/// A number goes to another thread and comes back.
fn channels(ops: usize) {
    let ((ping, pings), (pong, pongs)) = (mpsc::sync_channel(0), mpsc::sync_channel(0));
    thread::spawn(move || pings.iter().try_for_each(|number| pong.send(number)));
    for number in 0..ops {
        ping.send(number).unwrap();
        assert_eq!(pongs.recv(), Ok(number));
    }
}

/// Each of two threads takes a turn.
fn condvar(ops: usize) {
    let (turns, changed) = (Mutex::new(0), Condvar::new());
    together(2, |me| {
        for _ in 0..ops {
            *changed.wait_while(turns.lock().unwrap(), |turns| *turns % 2 != me).unwrap() += 1;
            changed.notify_one();
        }
    });
    assert_eq!(turns.into_inner().unwrap(), 2 * ops);
}

/// Four threads meet.
fn barrier(ops: usize) {
    let (barrier, leaders) = (Barrier::new(4), Mutex::new(0));
    together(4, |_| {
        let led = (0..ops).filter(|_| barrier.wait().is_leader()).count();
        *leaders.lock().unwrap() += led;
    });
    assert_eq!(leaders.into_inner().unwrap(), ops);
}

fn panics(ops: usize) {
    panic::set_hook(Box::new(|_| ()));
    let caught = (0..ops).filter(|_| panic::catch_unwind(|| panic!("planned")).is_err()).count();
    drop(panic::take_hook());
    assert_eq!(caught, ops);
}

/// Writes, reads and removes a file of 16 KiB in the temporary folder.
fn files(ops: usize) {
    let (folder, bytes) = (env::temp_dir().join("bench"), vec![7; 16 << 10]);
    fs::create_dir_all(&folder).unwrap();
    for path in (0..ops).map(|number| folder.join(number.to_string())) {
        fs::write(&path, &bytes).unwrap();
        assert_eq!(fs::read(&path).unwrap().len(), bytes.len());
        fs::remove_file(&path).unwrap();
    }
}

fn together(count: usize, work: impl Fn(usize) + Sync) {
    let work = &work;
    thread::scope(|scope| (0..count).for_each(|me| _ = scope.spawn(move || work(me))));
}
