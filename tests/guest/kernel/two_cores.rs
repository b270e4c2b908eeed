//! Narrow windows between two cores.

use super::support::*;
use burrow::runtime::{gomaxprocs, gosched, syscall};
use burrow::scope;
use burrow::time::{Duration, Instant, after_func, sleep};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Only the other P can run each goroutine. The pauses sweep the time for which its M spins.
/// Run it on the virtual clock, without preemption.
#[burrow::test]
fn work_arrives_as_the_last_spinner_gives_up() {
    for pause in (0..50_000).step_by(37).map(Duration::from_nanos) {
        let ran = AtomicBool::new(false);
        scope(|s| {
            s.go(|| ran.store(true, SeqCst));
            spin_until(|| ran.load(SeqCst));
        });
        spin_for(pause);
    }
}

/// A P moves to the other core, which adds a later timer and stays busy. Run it on real threads
/// with an endless slice, since any other alarm on that core would fire the first timer by luck.
#[burrow::test]
fn a_timer_follows_its_proc_to_another_core() {
    gomaxprocs(1);
    for nap in [200, 500, 600, 1000, 20_000].repeat(4).into_iter().map(us) {
        let not_before = Instant::now() + nap;
        let [started, moved, woke] = [false; 3].map(AtomicBool::new);
        scope(|s| {
            s.go(|| {
                started.store(true, SeqCst);
                sleep(nap);
                woke.store(true, SeqCst);
            });
            while !started.load(SeqCst) {
                gosched();
            }
            s.go(|| {
                let later = after_func(FOR_EVER, || {});
                moved.store(true, SeqCst);
                // A timer that fired before this slice began would not cut it short.
                if Instant::now() < not_before {
                    spin_until(|| woke.load(SeqCst));
                }
                later.stop();
            });
            // This keeps the core and loses the P.
            syscall(|| spin_until(|| moved.load(SeqCst)));
        });
    }
}

/// The call ends on the core that has no P. For the virtual clock.
#[burrow::test]
fn a_call_on_another_core_cuts_in() {
    burrow::runtime::gomaxprocs(1);
    let _loops = [(); 5].map(|()| Background::spinner());
    burrow::runtime::gosched();
    let took = timed(|| (0..10).for_each(|_| burrow::runtime::syscall(|| spin_for(ms(2)))));
    assert!(took < ms(35), "ten calls of 2 ms took {took:?}");
}
