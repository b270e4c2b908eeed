//! Waiting, response and turnaround times. They cost a look at the clock at each wake-up, so they are
//! kept only in a program that has a use of [`read`].
#![deny(unsafe_code)]

use crate::machine::clock::{self, Nanos};
use crate::machine::{PerCore, PreemptGuard, cpu::per_core, link_mark};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use core::{cell::Cell, time::Duration};

/// A summary of one kind of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Times {
    /// How many were measured.
    pub count: u64,
    /// Their sum.
    pub total: Duration,
    /// The longest.
    pub longest: Duration,
}

impl Times {
    /// The average, or zero if there were none.
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.count.max(1) as f64)
    }
}

/// A goroutine's part.
#[derive(Default)]
pub struct Stamps {
    created: Cell<Nanos>,
    runnable: Cell<Nanos>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Waiting,
    Response,
    Turnaround,
}

/// One core's part of a [`Times`].
struct Tally {
    count: AtomicU64,
    /// The bits of an `f64`. A million goroutines would overflow an integer in five hours.
    total: AtomicU64,
    longest: AtomicU64,
}

const fn empty() -> Tally {
    Tally { count: AtomicU64::new(0), total: AtomicU64::new(0), longest: AtomicU64::new(0) }
}

static TALLIES: PerCore<[Tally; 3]> = per_core!([empty(), empty(), empty()]);
static ARE_WANTED: AtomicBool = AtomicBool::new(false);

pub fn init() {
    ARE_WANTED.store(link_mark::is_linked(), Relaxed);
}

#[inline(never)]
pub fn read(kind: Kind) -> Times {
    link_mark::place();
    TALLIES.iter().map(|tallies| &tallies[kind as usize]).fold(Times::default(), |sum, it| Times {
        count: sum.count + it.count.load(Relaxed),
        total: sum.total + Duration::from_secs_f64(f64::from_bits(it.total.load(Relaxed)) / 1e9),
        longest: sum.longest.max(Duration::from_nanos(it.longest.load(Relaxed))),
    })
}

fn add(guard: &PreemptGuard, kind: Kind, since: &Cell<Nanos>, now: Nanos) {
    let Tally { count, total, longest } = &TALLIES.get(guard)[kind as usize];
    let time = now.saturating_sub(since.get());
    count.store(count.load(Relaxed) + 1, Relaxed);
    total.store((f64::from_bits(total.load(Relaxed)) + time as f64).to_bits(), Relaxed);
    longest.store(longest.load(Relaxed).max(time), Relaxed);
}

#[inline(always)]
pub fn are_wanted() -> bool {
    ARE_WANTED.load(Relaxed)
}

/// These save their caller's registers themselves, so that they cost nothing where they are not called.
impl Stamps {
    #[cold]
    pub extern "rust-cold" fn note_new(&self) {
        self.created.set(clock::now());
        self.runnable.set(self.created.get());
    }

    #[cold]
    pub(super) extern "rust-cold" fn note_runnable(&self) {
        self.runnable.set(clock::now());
    }

    #[cold]
    pub(super) extern "rust-cold" fn note_start(
        &self,
        guard: &PreemptGuard,
        is_new: bool,
        now: Nanos,
    ) {
        add(guard, Kind::Waiting, &self.runnable, now);
        if is_new {
            add(guard, Kind::Response, &self.created, now);
        }
    }

    #[cold]
    pub extern "rust-cold" fn note_end(&self, guard: &PreemptGuard) {
        add(guard, Kind::Turnaround, &self.created, clock::now());
    }
}
