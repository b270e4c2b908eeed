//! Counts of what the scheduler has done. Each core keeps its own, so counting takes no lock.
#![deny(unsafe_code)]

use super::wake::IDLE;
use super::{global, proc, thread};
use crate::machine::cpu::per_core;
use crate::machine::{PerCore, Pinned};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A number with one writer at a time, and any readers.
pub(super) struct Counter(AtomicU64);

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

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        pub(super) struct Counters {
            $(pub $name: Counter,)*
        }

        static COUNTERS: PerCore<Counters> = per_core!(Counters { $($name: Counter::new(),)* });

        /// What the scheduler has done since boot, and what it holds now. Other cores go on while
        /// it is read, so its numbers can be from slightly different moments.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Stats {
            $($(#[$doc])* pub $name: u64,)*
            /// Times that a P began to run a goroutine.
            pub switches: u64,
            /// The Ms that exist now.
            pub threads: usize,
            /// Those of them that sleep in the pool.
            pub idle_threads: usize,
            /// Those of them that are looking for work to steal.
            pub spinning_threads: usize,
            /// The Ps that no M holds.
            pub idle_procs: usize,
            /// The length of the global queue.
            pub global_queue: usize,
        }

        pub fn read() -> Stats {
            let (threads, idle_threads) = thread::counts();
            Stats {
                $($name: total(|counters| &counters.$name),)*
                switches: proc::all().map(|p| p.switches.get()).sum(),
                threads,
                idle_threads,
                spinning_threads: IDLE.spinners(),
                idle_procs: IDLE.count(),
                global_queue: global::len(),
            }
        }
    };
}

counters! {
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

#[inline(always)]
pub(super) fn here(pin: &Pinned) -> &Counters {
    COUNTERS.get(pin)
}

fn total(counter: impl Fn(&Counters) -> &Counter) -> u64 {
    COUNTERS.iter().map(|counters| counter(counters).get()).sum()
}

/// How many goroutines exist.
pub fn goroutines() -> usize {
    // Ends are read first, so that each one that is counted has its beginning counted too.
    let exited = total(|counters| &counters.exited);
    (total(|counters| &counters.spawned) - exited) as usize
}
