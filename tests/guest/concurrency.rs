//! Channels, `select!`, locks, timers, contexts and panics. Many of the scenarios restate one of
//! Go's own tests, whose name their comment gives.
//!
//! Each argument is a group or the name of one scenario. A scenario's name is printed before it
//! starts, so the last line names the one that failed or hung.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::vec::Vec;
use burrow::sync::Arc;
use burrow::time::{self, Duration};
use burrow::{JoinHandle, env, go, println, recover, runtime};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

struct Scenario {
    group: &'static str,
    name: &'static str,
    run: fn(),
}

/// Lists a module's scenarios by group:
/// - `races` hold whatever the timing, and need no preemption.
/// - `exact` need the virtual clock of `--seed`.
/// - `alone` take the whole program, and most end it.
macro_rules! scenarios {
    ($($group:ident: [$($name:ident),* $(,)?]),* $(,)?) => {
        pub const SCENARIOS: &[crate::Scenario] = &[$($(crate::Scenario {
            group: stringify!($group),
            name: stringify!($name),
            run: $name,
        },)*)*];
    };
}

mod concurrency {
    pub mod channels;
    pub mod contexts;
    pub mod endings;
    pub mod inits;
    pub mod locks;
    pub mod panics;
    pub mod selects;
    pub mod timers;
}

#[burrow::main]
fn main() {
    use concurrency::*;
    let all = [
        inits::SCENARIOS,
        channels::SCENARIOS,
        selects::SCENARIOS,
        locks::SCENARIOS,
        timers::SCENARIOS,
        contexts::SCENARIOS,
        panics::SCENARIOS,
        endings::SCENARIOS,
    ];
    for wanted in env::args().skip(1) {
        let is_wanted = |scenario: &&Scenario| [scenario.group, scenario.name].contains(&&*wanted);
        let chosen: Vec<_> = all.into_iter().flatten().filter(is_wanted).collect();
        assert!(!chosen.is_empty(), "there is no scenario {wanted}");
        for scenario in chosen {
            println!("{}", scenario.name);
            (scenario.run)();
            while scenario.group != "alone" && runtime::num_goroutine() > 1 {
                settle();
            }
        }
    }
    println!("passed");
}

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Lets the other goroutines get as far as they can. That is certain only on the virtual clock.
fn settle() {
    time::sleep(ms(1));
}

/// Starts a goroutine, and checks that it blocks.
#[track_caller]
fn blocked<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let handle = go(f);
    settle();
    assert!(!handle.is_finished(), "it did not block");
    handle
}

/// Runs `f(0)` to `f(count - 1)`, each in a goroutine, and returns their results.
fn together<T: Send>(count: usize, f: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let f = &f;
    burrow::scope(|s| {
        let handles: Vec<_> = (0..count).map(|index| s.go(move || f(index))).collect();
        handles.into_iter().map(|handle| handle.join()).collect()
    })
}

fn with_procs(count: usize, f: impl FnOnce()) {
    let before = runtime::gomaxprocs(count);
    f();
    runtime::gomaxprocs(before);
}

#[track_caller]
fn assert_panics<T>(message: &str, f: impl FnOnce() -> T) {
    assert_eq!(recover(f).err().as_ref().map(|panic| panic.message()), Some(message));
}

/// The heap's size once its caches are empty.
fn heap_bytes() -> usize {
    runtime::gc();
    runtime::mem_stats().heap
}

/// Counts the [`Tracked`] values that have been made and not dropped.
#[derive(Clone, Default)]
struct Census(Arc<AtomicUsize>);

struct Tracked(Census);

impl Census {
    fn track(&self) -> Tracked {
        self.0.fetch_add(1, SeqCst);
        Tracked(self.clone())
    }

    fn alive(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        assert_ne!(self.0.0.fetch_sub(1, SeqCst), 0, "a value was dropped twice");
    }
}
