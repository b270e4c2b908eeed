//! Work gets done, once, on any number of cores. A failure here is most often a hang. These checks
//! need no preemption, which would hide a lost wake-up.

use super::support::*;
use alloc::vec::Vec;
use burrow::runtime::*;
use burrow::time::sleep;
use burrow::{chan, go};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[burrow::test]
fn every_core_runs_a_goroutine() {
    run_on_every_core();
}

/// Go: `TestGoroutineParallelism`.
#[burrow::test]
fn busy_goroutines_pass_a_counter_round() {
    gomaxprocs(4);
    for _ in 0..5 {
        let counter = AtomicUsize::new(0);
        in_parallel(4, |me| {
            for round in 0..3 {
                spin_until(|| counter.load(SeqCst) == 4 * round + me);
                counter.fetch_add(1, SeqCst);
            }
        });
    }
}

/// Go: `TestGoroutineParallelism2`.
#[burrow::test]
fn nested_spawns_find_idle_procs() {
    fn meet(arrived: &AtomicUsize, depth: usize) {
        burrow::scope(|s| {
            if depth > 1 {
                s.go(|| meet(arrived, depth - 1));
            }
            arrived.fetch_add(1, SeqCst);
            spin_until(|| arrived.load(SeqCst) == 4);
        });
    }
    gomaxprocs(4);
    for round in 0..20 {
        // The spawns meet Ms that spin, that are giving up, and that sleep.
        in_parallel(round % 5, |_| spin_for(us(100)));
        spin_for(us(5 * round as u64));
        meet(&AtomicUsize::new(0), 4);
    }
}

#[burrow::test]
fn idle_procs_steal_from_a_busy_one() {
    const JOBS: usize = 100;
    gomaxprocs(num_cpu().max(2));
    let (before, done) = (stats(), AtomicUsize::new(0));
    burrow::scope(|s| {
        (0..JOBS).for_each(|_| _ = s.go(|| done.fetch_add(1, SeqCst)));
        spin_until(|| done.load(SeqCst) == JOBS);
    });
    let after = stats();
    // Without preemption this P ran none of them, not even the one in `runnext`.
    if after.preemptions == before.preemptions {
        assert!(after.stolen - before.stolen >= JOBS as u64, "{before:?}\n{after:?}");
    }
}

#[burrow::test]
fn every_goroutine_runs_once() {
    let runs: Vec<_> = (0..20_000).map(|_| AtomicUsize::new(0)).collect();
    let ids = in_parallel(20, |parent| {
        in_parallel(1000, |child| {
            runs[1000 * parent + child].fetch_add(1, SeqCst);
            goroutine_id()
        })
    });
    assert!(runs.iter().all(|count| count.load(SeqCst) == 1));
    let mut ids = ids.concat();
    ids.sort_unstable();
    ids.dedup();
    assert_eq!(ids.len(), runs.len(), "an id was used twice");
}

/// Go: `TestYieldProgress`.
#[burrow::test]
fn a_poller_that_yields_lets_a_sleeper_wake() {
    gomaxprocs(1);
    let (sender, receiver) = chan::bounded(0);
    let poller = go(move || {
        while receiver.try_recv().is_err() {
            gosched();
        }
    });
    sleep(ms(10));
    sender.send(()).unwrap();
    poller.join();
}

/// Go: `TestNumGoroutine`.
#[burrow::test]
fn goroutines_are_counted() {
    // Goroutine 1 waits for this test.
    assert_eq!(num_goroutine(), 2);
    let (gate, opened) = chan::bounded::<()>(0);
    let waiters = [opened.clone(), opened].map(|opened| go(move || opened.recv()));
    assert_eq!(num_goroutine(), 4);
    drop(gate);
    waiters.into_iter().for_each(|waiter| _ = waiter.join());
    assert_eq!(num_goroutine(), 2);
}

#[burrow::test]
fn more_procs_than_cores_all_run() {
    let (before, procs) = (gomaxprocs(0), num_cpu() + 1);
    assert_eq!((gomaxprocs(procs), gomaxprocs(0)), (before, procs));
    let arrived = AtomicUsize::new(0);
    in_parallel(procs, |_| {
        arrived.fetch_add(1, SeqCst);
        spin_until(|| arrived.load(SeqCst) == procs);
    });
}

/// Each stop of the world waits for the host to run every virtual core.
fn resizes() -> usize {
    if num_cpu() <= 2 { 1000 } else { 50 }
}

#[burrow::test]
fn resizing_loses_nothing() {
    let (sender, receiver) = chan::bounded(4);
    let producers: Vec<_> = (0..8)
        .map(|kind| {
            let sender = sender.clone();
            Background::repeat(move || {
                match kind % 4 {
                    0 => gosched(),
                    1 => sleep(us(50)),
                    2 => syscall(|| sleep(us(50))),
                    _ => go(gosched).join(),
                }
                sender.send(kind).unwrap();
            })
        })
        .collect();
    let mut received = [0; 8];
    for round in 0..resizes() {
        let procs = 1 + round * 3 % 7;
        gomaxprocs(procs);
        assert_eq!(gomaxprocs(0), procs);
        receiver.iter().take(4).for_each(|kind| received[kind] += 1);
    }
    // With the channel full again, every producer is stuck in `send` or on its way there.
    let is_settled = || {
        let sent = producers.iter().map(Background::steps).sum::<u64>();
        sent == received.iter().sum::<u64>() + 4
    };
    sleep_until(is_settled);
    let sent: Vec<_> = producers.iter().map(Background::steps).collect();
    receiver.iter().take(4).for_each(|kind| received[kind] += 1);
    assert_eq!(sent, received);
    drop(sender);
    go(move || receiver.iter().count());
}

/// Go: `TestStopTheWorldDeadlock`.
#[burrow::test]
fn resizing_from_two_goroutines_ends() {
    let _chain = SpawnChain::start();
    in_parallel(2, |me| {
        for round in 0..resizes() / 10 {
            gomaxprocs(2 + (round + me) % 3);
        }
    });
}

#[burrow::test]
fn timers_outlive_their_proc() {
    gomaxprocs(4);
    let arrived = AtomicUsize::new(0);
    in_parallel(4, |me| {
        // So that each sets its timer on another P.
        arrived.fetch_add(1, SeqCst);
        spin_until(|| arrived.load(SeqCst) == 4);
        sleep(ms(if me == 0 { 5 } else { 30 }));
        gomaxprocs(1);
    });
}
