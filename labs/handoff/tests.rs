//! The tests of the lab on hand-off.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use burrow::runtime::{gomaxprocs, gosched, stats, syscall};
use burrow::time::{Duration, Instant, sleep};
use burrow::{go, scope};
use support::*;

cases![
    a_short_call_keeps_its_p,
    a_sleeping_call_frees_its_p,
    a_p_without_work_goes_idle,
    a_long_call_loses_its_p,
    a_slice_follows_the_call,
    short_calls_cannot_outlast_the_slice,
    a_call_prefers_its_old_p,
    a_call_that_finds_no_p_waits,
    a_hundred_calls_overlap,
    an_early_interrupt_keeps_the_alarm,
    the_trace_tells_the_truth,
];

#[burrow::main]
fn main() {
    report_passed(run_case());
}

fn a_short_call_keeps_its_p() {
    gosched();
    let before = stats();
    assert_eq!(syscall(|| 6 * 7), 42);
    (0..20).for_each(|_| syscall(|| spin_for(us(100))));
    let after = stats();
    let (handoffs, switches) = (after.handoffs - before.handoffs, after.switches - before.switches);
    assert!(handoffs + switches == 0, "short calls cost {handoffs} hand-offs, {switches} switches");
}

/// How long a runnable goroutine waits while the caller does `call`.
fn wait_behind(call: impl FnOnce()) -> Duration {
    gosched();
    let start = Instant::now();
    let other = go(Instant::now);
    call();
    other.join() - start
}

fn a_sleeping_call_frees_its_p() {
    let waited = wait_behind(|| syscall(|| sleep(ms(20))));
    assert!(waited < us(400), "behind a call that sleeps, a goroutine waited {waited:?}");
    assert!(stats().handoffs == 1, "stats() counts {} hand-offs, not 1", stats().handoffs);
}

fn a_p_without_work_goes_idle() {
    let before = stats();
    let inside = syscall(|| {
        sleep(ms(1));
        stats()
    });
    assert!(inside.idle_procs == 1, "the P of a call that slept is not idle");
    assert!(inside.wakeups == before.wakeups, "an M was woken for a P with nothing to run");
}

fn a_long_call_loses_its_p() {
    // The two Ms then share one core, in turns of 1 ms.
    let waited = wait_behind(|| syscall(|| spin_for(ms(15))));
    assert!(waited >= us(500), "a call lost its P after only {waited:?}");
    assert!(waited < ms(4), "behind a call that spins, a goroutine waited {waited:?}");

    // A goroutine that parks inside its call is in the call again when it wakes.
    let waited = syscall(|| {
        go(|| {}).join();
        let (start, other) = (Instant::now(), go(Instant::now));
        spin_for(ms(8));
        other.join() - start
    });
    assert!(waited < ms(4), "behind a call that had parked, a goroutine waited {waited:?}");
}

fn a_slice_follows_the_call() {
    syscall(|| sleep(ms(15)));
    let (start, other) = (Instant::now(), go(Instant::now));
    spin_for(SLICE + ms(5));
    let waited = other.join() - start;
    assert!(waited < SLICE + ms(1), "after its call, a loop kept the P for {waited:?}");
}

fn short_calls_cannot_outlast_the_slice() {
    // The slice ends in the middle of the second call.
    let waited = wait_behind(|| {
        spin_for(SLICE - us(600));
        (0..10).for_each(|_| syscall(|| spin_for(us(400))));
    });
    assert!(stats().handoffs == 1, "the slice ended during a call, and the M kept its P");
    assert!(waited < SLICE + ms(3), "behind short calls, a goroutine waited {waited:?}");
}

/// How often calls have come back to their old P, to another, and to none.
fn ways_back() -> [u64; 3] {
    let now = stats();
    [now.returns_to_old_proc, now.returns_to_idle_proc, now.returns_to_queue]
}

/// Loses P0, which new work finds first, and comes back while a loop holds it.
fn lose_p_to_a_loop() -> Background {
    syscall(|| {
        sleep(ms(1));
        let spinner = Background::spinner();
        sleep(ms(3));
        spinner
    })
}

fn a_call_prefers_its_old_p() {
    gomaxprocs(2);
    let spinner = lose_p_to_a_loop();
    let ways = ways_back();
    assert!(ways == [0, 1, 0], "its old P was busy and another idle; stats() has {ways:?}");

    // Now this goroutine has P1, and the first idle P will be P0.
    syscall(|| {
        spinner.stop();
        sleep(ms(5));
    });
    let ways = ways_back();
    assert!(ways == [1, 1, 0], "its old P and another were idle; stats() has {ways:?}");
}

fn a_call_that_finds_no_p_waits() {
    gomaxprocs(1);
    let other = lose_p_to_a_loop();
    let before = other.steps();
    spin_for(us(500));
    assert!(other.steps() == before, "two goroutines ran at once with one P");
    let ways = ways_back();
    assert!(ways == [0, 0, 1], "the only P was busy; stats() has {ways:?}");
}

fn a_hundred_calls_overlap() {
    let round =
        || timed(|| scope(|s| (0..100).for_each(|_| _ = s.go(|| syscall(|| sleep(ms(100)))))));
    for took in [round(), round()] {
        assert!(took < ms(120), "100 calls that each sleep for 100 ms took {took:?}");
    }
    assert!(stats().threads <= 110, "they left {} Ms behind", stats().threads);
}

fn an_early_interrupt_keeps_the_alarm() {
    // Its timer goes off early in the call, and it then waits in the queue.
    let sleeper = go(|| timed(|| sleep(us(200))));
    gosched();
    syscall(|| spin_for(ms(8)));
    assert!(stats().handoffs == 1 && sleeper.is_finished(), "a long call has kept its P");
    let events = events_of(|| {
        let _timer = burrow::time::after_func(us(100), || ());
        syscall(|| spin_for(us(800)));
    });
    assert!(
        events.iter().any(|it| matches!(it, Event::ProcStop { .. })),
        "a call of 0.8 ms kept its P"
    );
}

fn the_trace_tells_the_truth() {
    let (enter, exit) = (Event::SyscallEnter { g: 1 }, |how| Event::SyscallExit { g: 1, how });
    let release = |why| Event::ProcStop { p: 0, m: 0, why };
    expect(&events_of(|| syscall(|| ())), [enter, exit(Return::Kept)]);
    let events = events_of(|| syscall(|| spin_for(ms(1))));
    expect(&events, [enter, release(Release::Retaken), exit(Return::OldProc)]);

    // Work in the global queue is a reason for an M too.
    let yielder = go(|| (gosched(), stats().spinning_threads).1);
    go(|| ()).join();
    let events = events_of(|| syscall(|| sleep(ms(1))));
    expect(&events, [release(Release::Blocked), Event::Wake { m: 1, p: 0 }]);
    assert!(yielder.join() == 0, "an M still counts as spinning");

    // A call that finds no P cuts in, as a sleeper does.
    let spinner = Background::spinner();
    let mut took = Duration::ZERO;
    let events = events_of(|| took = timed(|| syscall(|| sleep(ms(2)))));
    expect(&events, [exit(Return::Queued)]);
    assert!(took < ms(6), "beside a loop, a call of 2 ms took {took:?}");
    drop(spinner);

    gomaxprocs(2);
    expect(&events_of(|| drop(lose_p_to_a_loop())), [exit(Return::IdleProc)]);
}
