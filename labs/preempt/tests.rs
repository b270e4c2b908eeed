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
    each_stop_has_its_reason,
    an_early_interrupt_keeps_the_alarm,
    cutting_in_leaves_runnext_alone,
    cutting_in_is_limited_and_paid_back,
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

fn each_stop_has_its_reason() {
    let stopped = |g, why| [Event::Stop { g, why }];
    let other = Background::spinner();
    assert!(spin_within(TIME_LIMIT, || other.steps() > 0), "the second P never ran");
    let events = events_of(|| (gomaxprocs(1), spin_for(ms(1))).1);
    let has_lost = |event: &Event| matches!(event, Event::Stop { why: Stop::LostProc, .. });
    assert!(events.iter().any(has_lost), "a P was removed, and nobody stopped with Stop::LostProc");
    drop(other);

    expect(&events_of(|| spin_for(SLICE + ms(1))), stopped(1, Stop::Preempted));
    let spinner = go(|| spin_for(ms(5)));
    expect(&events_of(|| sleep(ms(2))), stopped(spinner.id(), Stop::Displaced));
    assert!(stats().preemptions >= 3, "stats() counts {} of three stops", stats().preemptions);
}

fn an_early_interrupt_keeps_the_alarm() {
    gomaxprocs(1);
    // A call that ends on the other core cuts the slice by an IPI, and no alarm is set for that yet.
    let spinner = Background::spinner();
    let took = timed(|| burrow::runtime::syscall(|| sleep(us(300))));
    assert!(took < ms(3), "a slice was cut to 1 ms, and ended after {took:?}");
    drop(spinner);

    // This timer cuts the slice, and comes before the end even of that.
    gosched();
    let sleeper = go(|| timed(|| sleep(us(100))));
    gosched();
    spin_for(ms(4));
    let slept = sleeper.join();
    assert!(slept < us(1300), "a slice was cut to 1 ms, and ended after {slept:?}");

    // The one that cuts in has a whole slice.
    go(|| spin_for(ms(30)));
    sleep(ms(2));
    let events = events_of(|| spin_for(ms(8)));
    assert!(events.is_empty(), "a goroutine that had cut in was stopped within 8 ms");
}

fn cutting_in_leaves_runnext_alone() {
    let sleeper = go(|| sleep(ms(2)));
    gosched();
    let next = go(|| ());
    let events = events_of(|| spin_for(ms(3)));
    let [woken, demoted] = [(sleeper.id(), Queue::Local(0)), (next.id(), Queue::Global)]
        .map(|(g, queue)| Event::Enqueue { g, queue });
    expect(&events, [woken, demoted, Event::Stop { g: 1, why: Stop::Displaced }]);
}

fn cutting_in_is_limited_and_paid_back() {
    let other = Background::spinner();
    let slept = timed(|| sleep(us(100)));
    assert!(
        (us(900)..us(1300)).contains(&slept),
        "a loop must keep its P for 1 ms, and had {slept:?}"
    );
    for _ in 0..3 {
        spin_for(ms(4));
        let slept = timed(|| sleep(us(100)));
        assert!(
            (ms(4)..ms(5)).contains(&slept),
            "after 4 ms out of turn, a loop got back {slept:?}"
        );
    }
    drop(other);
}
