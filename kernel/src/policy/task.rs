//! What a policy holds, and what it sees. The kernel keeps the goroutines themselves, so nothing that a
//! policy does with these can harm one.
#![deny(unsafe_code)]

use crate::machine::{clock::Nanos, crash::fatal};
use crate::time::{Duration, Instant};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use core::{mem::ManuallyDrop, ops::Deref};

/// Why a goroutine is runnable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It has never run.
    New,
    /// It had blocked, and its wait has ended.
    Woken,
    /// It has let others go first.
    Yielded,
    /// It has used up its slice.
    Preempted,
    /// It was stopped early: for another goroutine, or because it has lost its P.
    Displaced,
    /// It was waiting already: under the last policy, or with another priority.
    Moved,
}

/// What is known of a goroutine.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub(super) id: u64,
    pub(super) priority: i8,
    pub(super) reason: Reason,
    pub(super) since: Nanos,
    pub(super) cpu_time: Nanos,
    pub(super) last_run: Nanos,
    pub(super) note: u64,
}

impl Status {
    /// As dumps and traces show it.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Its own priority, or a higher one that it has inherited. Higher should run first.
    pub fn priority(&self) -> i8 {
        READS_PRIORITIES.store(true, Relaxed);
        self.priority
    }

    /// Why it last became runnable.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// When it last became runnable.
    pub fn since(&self) -> Instant {
        Instant::from_nanos(self.since)
    }

    /// How long it has run in all.
    pub fn cpu_time(&self) -> Duration {
        Duration::from_nanos(self.cpu_time)
    }

    /// How long it has run since you last had its task.
    pub fn last_run(&self) -> Duration {
        Duration::from_nanos(self.last_run)
    }

    /// The number that you have [left with it](Task::set_note), or 0.
    pub fn note(&self) -> u64 {
        self.note
    }
}

/// The right to pick one runnable goroutine. It cannot be copied, and to drop it ends the program.
#[derive(Debug)]
#[must_use = "a goroutine whose task is dropped could never run again"]
pub struct Task {
    status: Status,
    generation: u64,
}

/// Counts the changes of policy. The tasks of an earlier one mean nothing.
static GENERATION: AtomicU64 = AtomicU64::new(0);
/// The current policy has asked for a priority.
pub(super) static READS_PRIORITIES: AtomicBool = AtomicBool::new(false);

pub(super) fn void_all() {
    GENERATION.fetch_add(1, Relaxed);
    READS_PRIORITIES.store(false, Relaxed);
}

impl Task {
    pub(super) fn new(status: Status) -> Self {
        Self { status, generation: GENERATION.load(Relaxed) }
    }

    /// Leaves a number with the goroutine, such as its level or its virtual time. It stays for as long as
    /// the goroutine and the policy do.
    pub fn set_note(&mut self, note: u64) {
        self.status.note = note;
    }

    fn is_void(&self) -> bool {
        self.generation != GENERATION.load(Relaxed)
    }

    /// Takes it back from the policy.
    pub(super) fn redeem(self) -> Status {
        if self.is_void() {
            fatal!("the scheduling policy has returned a task that was given to an earlier policy");
        }
        ManuallyDrop::new(self).status
    }
}

impl Deref for Task {
    type Target = Status;

    fn deref(&self) -> &Status {
        &self.status
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if !self.is_void() {
            fatal!("the scheduling policy has dropped goroutine {}", self.id);
        }
    }
}
