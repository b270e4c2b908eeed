//! Counts of what the scheduler has done. Each core keeps its own, so counting takes no lock.
#![deny(unsafe_code)]

use crate::machine::{PerCore, PreemptGuard, cpu::per_core};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A number with one writer at a time, and any readers.
pub struct Counter(AtomicU64);

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.0.store(self.0.load(Relaxed) + amount, Release);
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
}

/// Passes the list of counters to the macro `$then`.
macro_rules! with_counters {
    ($then:ident) => {
        $then! {
            /// Goroutines that have ended.
            exited,
            /// Goroutines that have been created, `main` included.
            spawned,
            /// Calls of `gosched`.
            yields,
            /// Goroutines stopped against their will.
            preemptions,
            /// Times that one P took work from another.
            steals,
            /// The goroutines that they took.
            stolen,
            /// Times that a full ring moved half its goroutines to the global queue.
            overflows,
            /// Times that an M was given a P and woken.
            wakeups,
            /// Ms created beyond the one for each core.
            threads_created,
            /// Blocking calls begun.
            syscalls,
            /// Times that an M in a blocking call lost its P.
            handoffs,
            /// Calls that came back without a P and took their old one.
            returns_to_old_proc,
            /// Calls that came back without a P and took another.
            returns_to_idle_proc,
            /// Calls that came back, found no P, and sent their goroutine to the global queue.
            returns_to_queue,
            /// Passes that the scavenger has finished.
            scavenges,
        }
    };
}
pub(crate) use with_counters;

macro_rules! define {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        pub struct Counters { $(pub $name: Counter,)* }
        static COUNTERS: PerCore<Counters> = per_core!(Counters { $($name: Counter::new(),)* });
    };
}
with_counters!(define);

#[inline(always)]
pub fn here(guard: &PreemptGuard) -> &Counters {
    COUNTERS.get(guard)
}

pub fn total(counter: impl Fn(&Counters) -> &Counter) -> u64 {
    COUNTERS.iter().map(|counters| counter(counters).get()).sum()
}

/// How many goroutines exist.
pub fn goroutines() -> usize {
    // Ends are read first, so that each one that is counted has its beginning counted too.
    let exited = total(|counters| &counters.exited);
    (total(|counters| &counters.spawned) - exited) as usize
}
