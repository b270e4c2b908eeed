//! The idle Ps, and the protocol that wakes them.
//!
//! Waking an M for each new goroutine would be slow, and waking too few would leave work beside
//! an idle core. So an M with no work *spins*, looking for some to steal. While one spins, nobody
//! wakes another. A spinner that finds work wakes the next spinner.
//!
//! The danger is work that arrives just as the last spinner gives up:
//!
//! | Who adds work ([`Idle::work_added`]) | Who gives up ([`Idle::give_up`]) |
//! |---|---|
//! | 1. Puts it in a queue | 1. Makes its P idle, and stops spinning |
//! | 2. Fence | 2. Fence |
//! | 3. Looks for an idle P and for spinners | 3. Looks in every queue |
//!
//! The fences order each write before the read that follows it, so at least one side sees the
//! other's step 1, and starts a spinner. Go: `wakep`, and the end of `findRunnable`.
//!
//! Go counts a spinner before it has found it a P, and needs `needspinning` for when there is
//! none. Here both happen under one lock.
#![deny(unsafe_code)]

use crate::machine::{Rank, SpinLock};
use crate::support::atomic::Ordering::{Relaxed, SeqCst};
use crate::support::atomic::{AtomicUsize, fence};
use burrow_abi::MAX_PROCS;

type ProcId = u16;

/// An idle P that has been taken, and counted as a spinner. It must be given to an M.
#[must_use]
pub struct Spinner(pub ProcId);

#[repr(align(64))]
pub struct Idle {
    /// Go: `nmspinning`.
    spinners: AtomicUsize,
    /// The size of `set`, which can be read without the lock. Go: `npidle`.
    count: AtomicUsize,
    set: SpinLock<ProcSet>,
}

pub static IDLE: Idle = Idle::new();

struct ProcSet([u64; MAX_PROCS / 64]);

impl ProcSet {
    fn contains(&self, p: ProcId) -> bool {
        self.0[usize::from(p / 64)] & 1 << (p % 64) != 0
    }

    fn lowest(&self) -> Option<ProcId> {
        let index = self.0.iter().position(|&word| word != 0)?;
        Some(index as ProcId * 64 + self.0[index].trailing_zeros() as ProcId)
    }

    /// Adds or removes `p`, and returns the new size.
    fn flip(&mut self, p: ProcId) -> usize {
        self.0[usize::from(p / 64)] ^= 1 << (p % 64);
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

impl Idle {
    pub const fn new() -> Self {
        Self {
            spinners: AtomicUsize::new(0),
            count: AtomicUsize::new(0),
            set: SpinLock::ranked(Rank::IdleProcs, ProcSet([0; _])),
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    #[inline]
    pub fn spinners(&self) -> usize {
        self.spinners.load(Relaxed)
    }

    /// Call this after putting a goroutine in a queue.
    #[inline(always)]
    pub fn work_added(&self) -> Option<Spinner> {
        fence(SeqCst);
        if self.count() == 0 || self.spinners() > 0 {
            return None;
        }
        self.take_for_spinner()
    }

    #[cold]
    fn take_for_spinner(&self) -> Option<Spinner> {
        let mut set = self.set.lock();
        let p = set.lowest().filter(|_| self.spinners() == 0)?;
        self.spinners.fetch_add(1, Relaxed);
        self.count.store(set.flip(p), Relaxed);
        Some(Spinner(p))
    }

    /// Makes an M that holds one of `procs` Ps a spinner, unless half the busy ones spin already.
    pub fn start_spinning(&self, procs: usize) -> bool {
        let allowed = 2 * self.spinners() < procs - self.count();
        if allowed {
            self.spinners.fetch_add(1, Relaxed);
        }
        allowed
    }

    /// A spinner has found work. Whoever added more work meanwhile woke nobody, since this M was
    /// spinning. So it wakes the next spinner.
    pub fn found_work(&self) -> Option<Spinner> {
        self.spinners.fetch_sub(1, Relaxed);
        self.work_added()
    }

    /// An M lets go of `p`, whose queue is empty. `any_work` looks in every queue.
    pub fn give_up(
        &self,
        p: Option<ProcId>,
        was_spinning: bool,
        any_work: impl FnOnce() -> bool,
    ) -> Option<Spinner> {
        if let Some(p) = p {
            self.put(p);
        }
        if was_spinning {
            self.spinners.fetch_sub(1, Relaxed);
        }
        fence(SeqCst);
        any_work().then(|| self.work_added())?
    }

    /// Makes `p` idle, without looking for work.
    pub fn put(&self, p: ProcId) {
        let mut set = self.set.lock();
        debug_assert!(!set.contains(p), "P{p} is idle twice");
        self.count.store(set.flip(p), Relaxed);
    }

    /// Takes `p` if it is idle.
    pub fn take(&self, p: ProcId) -> Option<ProcId> {
        self.take_chosen(|set| set.contains(p).then_some(p))
    }

    pub fn take_any(&self) -> Option<ProcId> {
        self.take_chosen(ProcSet::lowest)
    }

    fn take_chosen(&self, choose: impl FnOnce(&ProcSet) -> Option<ProcId>) -> Option<ProcId> {
        let mut set = self.set.lock();
        choose(&set).inspect(|&p| self.count.store(set.flip(p), Relaxed))
    }
}
