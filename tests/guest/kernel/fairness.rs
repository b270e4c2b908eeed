//! Who gets a P, and for how long. For one core on the virtual clock.

use super::support::*;
use alloc::sync::Arc;
use burrow::runtime::{cpu_time, gomaxprocs, gosched};
use burrow::sync::Mutex;
use burrow::time::{Duration, Instant, sleep};
use burrow::{chan, go, runtime};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

#[burrow::test]
fn a_slice_is_10_ms() {
    let last = AtomicUsize::new(usize::MAX);
    let turns = in_parallel(2, |me| {
        [(); 6].map(|()| {
            // This loop makes no call. One of the two must end without waiting for the other.
            while last.load(Relaxed) == me {}
            last.store(me, Relaxed);
            Instant::now()
        })
    });
    let mut turns = turns.concat();
    turns.sort();
    let slice = median(turns.windows(2).map(|pair| pair[1] - pair[0]).collect());
    assert!((us(9_500)..=ms(11)).contains(&slice), "the median slice is {slice:?}");
}

#[burrow::test]
fn a_timer_cuts_into_a_loop() {
    let _loop = Background::spinner();
    gosched();
    for nap in [us(50), us(500), ms(1), ms(3), ms(7), ms(12)] {
        let slept = timed(|| sleep(nap));
        assert!(slept >= nap && slept < nap.max(ms(1)) + us(300), "{nap:?} took {slept:?}");
    }
}

#[burrow::test]
fn a_loop_keeps_its_share_beside_a_greedy_sleeper() {
    const SPAN: Duration = ms(100);
    for work in [us(200), ms(3), ms(9)] {
        let _sleeper = Background::repeat(move || {
            sleep(us(1));
            spin_for(work);
        });
        let before = cpu_time();
        spin_for(SPAN);
        let share = cpu_time() - before;
        assert!(share > SPAN * 2 / 5, "beside bursts of {work:?}, the loop got {share:?}");
    }
}

#[burrow::test]
fn procs_share_a_core_evenly() {
    gomaxprocs(3);
    let deadline = Instant::now() + ms(90);
    let shares = in_parallel(3, |_| {
        spin_until(|| Instant::now() >= deadline);
        cpu_time()
    });
    assert!(shares.iter().all(|share| (ms(24)..ms(36)).contains(share)), "{shares:?}");
}

/// Waits in each place where a runnable goroutine can.
fn bystander_runs_within_three_slices() {
    let ways: [(&str, fn()); 4] = [
        ("the global queue", gosched),
        ("a timer", || sleep(us(100))),
        ("runnext", || go(|| {}).join()),
        ("a blocking call", || runtime::syscall(|| sleep(us(100)))),
    ];
    for (way, wait) in ways.repeat(2) {
        let waited = timed(wait);
        assert!(waited <= 3 * SLICE, "by way of {way}, the bystander waited {waited:?}");
    }
}

#[burrow::test]
fn beside_a_spawn_chain() {
    let _chain = SpawnChain::start();
    bystander_runs_within_three_slices();
}

#[burrow::test]
fn beside_a_ping_pong_pair() {
    let ((ping, pinged), (pong, ponged)) = (chan::bounded(0), chan::bounded(0));
    go(move || pinged.iter().for_each(|()| pong.send(()).unwrap()));
    let _pair = Background::repeat(move || {
        ping.send(()).unwrap();
        ponged.recv().unwrap();
    });
    bystander_runs_within_three_slices();
}

#[burrow::test]
fn beside_a_relocked_mutex() {
    let mutex = Arc::new(Mutex::new(()));
    let shared = mutex.clone();
    let _hog = Background::repeat(move || {
        let _held = shared.lock();
        spin_for(us(100));
    });
    bystander_runs_within_three_slices();
    for _ in 0..3 {
        gosched();
        let waited = timed(|| drop(mutex.lock()));
        assert!(waited <= 3 * SLICE, "the mutex took {waited:?}");
    }
}

#[burrow::test]
fn beside_a_storm_of_timers() {
    let over = AtomicBool::new(false);
    in_parallel(500, |me| {
        if me == 0 {
            bystander_runs_within_three_slices();
            over.store(true, Relaxed);
        }
        while !over.load(Relaxed) {
            sleep(us(1));
        }
    });
}

#[burrow::test]
fn beside_a_stream_of_short_calls() {
    let _caller = Background::repeat(|| runtime::syscall(|| spin_for(us(20))));
    bystander_runs_within_three_slices();
}

#[burrow::test]
fn beside_sleepers_that_cut_in_on_each_other() {
    let step = || {
        sleep(us(300));
        spin_for(us(700));
    };
    let _pair = [(); 2].map(|()| Background::repeat(step));
    sleep(ms(5));
    bystander_runs_within_three_slices();
}

#[burrow::test]
fn beside_calls_that_cut_in_on_each_other() {
    let step = || runtime::syscall(|| spin_for(ms(1)));
    let _callers = [(); 3].map(|()| Background::repeat(step));
    sleep(ms(5));
    bystander_runs_within_three_slices();
}
