//! The tests of the lab on timer preemption. Every loop has a deadline, so that a test fails and
//! does not hang.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use burrow::runtime::{cpu_time, gomaxprocs, gosched, stats};
use burrow::time::{Duration, Instant, sleep};
use burrow::{chan, go, scope};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use support::*;

cases![
    a_loop_is_preempted,
    a_slice_is_10_ms,
    loops_get_equal_shares,
    a_pair_shares_one_slice,
    a_chain_loses_runnext,
    a_sleeper_cuts_in,
    a_goroutine_without_a_p_stops,
];

#[burrow::main]
fn main() {
    report_passed(run_case());
}

const TIME_LIMIT: Duration = ms(35);

fn a_loop_is_preempted() {
    let ran = AtomicBool::new(false);
    scope(|s| {
        s.go(|| ran.store(true, SeqCst));
        let ran = spin_within(TIME_LIMIT, || ran.load(SeqCst));
        assert!(ran, "a loop kept the only P for {TIME_LIMIT:?}");
    });
    assert!(stats().preemptions == 1, "stats() counts {} preemptions, not 1", stats().preemptions);
}

fn a_slice_is_10_ms() {
    let last = AtomicUsize::new(usize::MAX);
    let turns = in_parallel(2, |me| {
        [(); 3].map(|()| {
            let had_a_turn = spin_within(TIME_LIMIT, || last.load(SeqCst) != me);
            assert!(had_a_turn, "a loop kept the only P for {TIME_LIMIT:?}");
            last.store(me, SeqCst);
            Instant::now()
        })
    });
    let mut turns = turns.concat();
    turns.sort();
    let slice = median(turns.windows(2).map(|pair| pair[1] - pair[0]).collect());
    assert!((us(9_500)..=ms(11)).contains(&slice), "two loops took turns of {slice:?}");
}

fn loops_get_equal_shares() {
    let deadline = Instant::now() + ms(60);
    let shares = in_parallel(3, |_| {
        spin_until(|| Instant::now() >= deadline);
        cpu_time()
    });
    let is_fair = shares.iter().all(|share| (ms(15)..ms(25)).contains(share));
    assert!(is_fair, "of 60 ms, three loops got {shares:?}");
}

/// Starts `hog`, which may go on until the time that it is given, and waits behind it for a turn.
fn get_a_turn_beside(hog: fn(Instant), who: &str) {
    gosched();
    let deadline = Instant::now() + TIME_LIMIT;
    go(move || hog(deadline));
    let waited = timed(gosched);
    assert!(waited <= 2 * SLICE + ms(1), "beside {who}, a goroutine waited {waited:?}");
    assert!(waited >= SLICE / 2, "{who} must get what is left of the slice, and got {waited:?}");
}

fn a_pair_shares_one_slice() {
    let pair = |deadline| {
        let ((ping, pinged), (pong, ponged)) = (chan::bounded(0), chan::bounded(0));
        go(move || pinged.iter().for_each(|()| pong.send(()).unwrap()));
        while Instant::now() < deadline {
            ping.send(()).unwrap();
            ponged.recv().unwrap();
        }
    };
    get_a_turn_beside(pair, "two goroutines that wake each other");
}

/// Preemption is switched off here: the chain must give way all the same, and a loop must not.
fn a_chain_loses_runnext() {
    fn chain(deadline: Instant) {
        if Instant::now() < deadline {
            go(move || chain(deadline));
        }
    }
    get_a_turn_beside(chain, "goroutines that each start the next");
    spin_for(SLICE + ms(2));
    assert!(stats().preemptions == 0, "a loop was preempted under asyncpreemptoff=1");
}

fn a_sleeper_cuts_in() {
    let deadline = Instant::now() + TIME_LIMIT;
    // With two loops, the end of one's slice is not yet the sleeper's turn.
    for _ in 0..2 {
        go(move || spin_until(|| Instant::now() >= deadline));
    }
    for nap in [ms(2), ms(3), ms(7)] {
        let slept = timed(|| sleep(nap));
        assert!(slept < nap + us(500), "beside two loops, a sleep of {nap:?} took {slept:?}");
    }
}

fn a_goroutine_without_a_p_stops() {
    let other = Background::spinner();
    assert!(spin_within(TIME_LIMIT, || other.steps() > 0), "the second P never ran");
    gomaxprocs(1);
    spin_for(us(500));
    // One of these windows is too early in a slice to hold a preemption.
    let is_alone = (0..3).any(|_| {
        let before = other.steps();
        spin_for(ms(2));
        other.steps() == before
    });
    assert!(is_alone, "two goroutines ran at once after gomaxprocs(1)");
}
