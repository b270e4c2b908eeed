//! When hand-off happens, and what it costs. For one core on the virtual clock.

use super::support::*;
use burrow::runtime::{gc, gomaxprocs, gosched, num_cpu, stats, syscall};
use burrow::time::{Duration, Instant, sleep};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[burrow::test]
fn a_short_call_keeps_its_proc() {
    gosched();
    let before = stats();
    let took = timed(|| (0..10_000).for_each(|_| syscall(|| {})));
    syscall(|| spin_for(us(100)));
    let after = stats();
    assert_eq!(after.syscalls - before.syscalls, 10_001);
    assert_eq!((after.handoffs, after.switches), (before.handoffs, before.switches));
    // A nanosecond is an instruction here.
    assert!(took / 10_000 < Duration::from_nanos(200), "10,000 calls took {took:?}");
}

#[burrow::test]
fn others_run_during_a_long_call() {
    for wait in [sleep, spin_for] {
        let (over, handoffs) = (AtomicBool::new(false), stats().handoffs);
        burrow::scope(|s| {
            let watcher = s.go(|| {
                let (mut last, mut longest) = (Instant::now(), ms(0));
                while !over.load(SeqCst) {
                    sleep(us(100));
                    longest = longest.max(last.elapsed());
                    last = Instant::now();
                }
                longest
            });
            gosched();
            syscall(|| wait(ms(200)));
            over.store(true, SeqCst);
            let longest = watcher.join();
            assert!(longest < ms(5), "the other goroutine stood still for {longest:?}");
        });
        assert_eq!(stats().handoffs, handoffs + 1);
    }
}

fn hundred_calls() -> Duration {
    timed(|| _ = in_parallel(100, |_| syscall(|| sleep(ms(100)))))
}

#[burrow::test]
fn calls_overlap_and_reuse_their_threads() {
    gomaxprocs(2);
    let first = hundred_calls();
    let between = stats();
    let second = hundred_calls();
    assert!(first.max(second) < ms(110), "the rounds took {first:?} and {second:?}");
    assert!((100..=102 + num_cpu()).contains(&between.threads), "{between:?}");
    assert_eq!(stats().threads_created, between.threads_created);
}

#[burrow::test]
fn each_way_back_is_counted() {
    fn ways_back<T>(call: impl FnOnce() -> T) -> [u64; 3] {
        let before = stats();
        let _kept = syscall(call);
        let after = stats();
        [
            after.returns_to_old_proc - before.returns_to_old_proc,
            after.returns_to_idle_proc - before.returns_to_idle_proc,
            after.returns_to_queue - before.returns_to_queue,
        ]
    }
    // The caller gives up P0, which is then the first idle P that new work finds.
    let lose_proc_to_a_spinner = || {
        sleep(ms(1));
        let spinner = Background::spinner();
        sleep(ms(5));
        spinner
    };
    gomaxprocs(1);
    assert_eq!(ways_back(|| sleep(ms(1))), [1, 0, 0]);
    assert_eq!(ways_back(lose_proc_to_a_spinner), [0, 0, 1]);
    assert_eq!(stats().idle_threads, stats().threads - 1, "the M sleeps in the pool");
    gomaxprocs(2);
    assert_eq!(ways_back(lose_proc_to_a_spinner), [0, 1, 0]);
}

#[burrow::test]
fn surplus_threads_end() {
    for scavenge in [gc, || sleep(ms(5000))] {
        hundred_calls();
        assert!(stats().threads >= 100);
        scavenge();
        // The M that this runs on may be one of the later ones.
        assert!(stats().threads <= num_cpu() + 1, "{:?}", stats());
    }
}

#[burrow::test]
fn a_finished_call_cuts_in_like_a_sleeper() {
    let _loops = [(); 10].map(|()| Background::spinner());
    gosched();
    let took = timed(|| (0..10).for_each(|_| syscall(|| sleep(ms(1)))));
    assert!(took < ms(13), "ten calls that sleep for 1 ms took {took:?}");
}

#[burrow::test]
fn calls_that_spin_share_one_turn() {
    const CALLS: u32 = 50;
    let (over, steps) =
        (AtomicBool::new(false), [(); CALLS as usize].map(|()| AtomicBool::new(false)));
    burrow::scope(|s| {
        burrow::defer!(over.store(true, SeqCst));
        for step in &steps {
            let is_over = || {
                step.store(true, SeqCst);
                over.load(SeqCst)
            };
            s.go(move || syscall(|| spin_until(is_over)));
        }
        let started = timed(gosched);
        assert!(started < CALLS * ms(2), "the calls took {started:?} to start");
        for _ in 0..5 {
            let slept = timed(|| sleep(ms(1)));
            assert!(slept < ms(4), "beside them, a sleep of 1 ms took {slept:?}");
        }
        // Nor do they starve beside a loop.
        steps.iter().for_each(|step| step.store(false, SeqCst));
        spin_for(CALLS * ms(3));
        assert!(steps.iter().all(|step| step.load(SeqCst)));
    });
}
