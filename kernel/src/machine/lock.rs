//! The runtime's own lock. Its holder has preemption off, so a waiter never spins on a
//! preempted goroutine.

use super::x86::cpu::{PerCore, PreemptGuard, per_core};
use core::cell::{Cell, UnsafeCell};
use core::hint::spin_loop;
use core::mem;
use core::ops::{Deref, DerefMut};
use spin::mutex::SpinMutex;

/// A spin lock that guards nothing by itself, for `select!`, which holds many at once.
pub struct RawLock {
    mutex: SpinMutex<()>,
    rank: Rank,
}

/// The order in which locks are taken. Holding one, a core may take only later ones. A checked
/// build enforces it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rank {
    /// A channel, a mutex's queue, a device. Several may be held, in an order of their own.
    Object,
    Scavenger,
    Timers,
    GlobalQueue,
    IdleProcs,
    Threads,
    Cores,
    StackPool,
    Heap,
    /// Last, since a page fault can strike under any other.
    Memory,
}

/// One bit for each rank that a core holds, but for `Object`.
static HELD: PerCore<Cell<u32>> = per_core!(Cell::new(0));

impl Rank {
    /// Call this before taking a lock, and after releasing it.
    #[inline(always)]
    fn check(self, taking: bool) {
        if cfg!(debug_assertions) {
            let (guard, bit) = (PreemptGuard::new(), 1 << self as u32);
            let held = HELD.get(&guard);
            assert!(!taking || held.get() < bit, "lock order: {self:?} under {:#b}", held.get());
            held.update(|held| if taking { (held | bit) & !1 } else { held & !bit });
        }
    }
}

impl RawLock {
    #[inline(always)]
    pub fn acquire(&self, _: &PreemptGuard) {
        self.rank.check(true);
        if !self.try_acquire() {
            self.acquire_contended();
        }
    }

    #[inline(always)]
    fn try_acquire(&self) -> bool {
        self.mutex.try_lock().map(mem::forget).is_some()
    }

    /// Looks less and less often, so that the holder keeps the cache line for several turns.
    #[cold]
    fn acquire_contended(&self) {
        const MAX_PAUSES: u32 = 64;
        let mut pauses = 1;
        loop {
            (0..pauses).for_each(|_| spin_loop());
            if !self.mutex.is_locked() && self.try_acquire() {
                return;
            }
            pauses = MAX_PAUSES.min(pauses * 2);
        }
    }

    /// # Safety
    /// The caller must have acquired the lock, and kept preemption off since.
    #[inline(always)]
    pub unsafe fn release(&self) {
        // SAFETY: the caller holds the lock, and its guard was forgotten.
        unsafe { self.mutex.force_unlock() };
        self.rank.check(false);
    }
}

pub struct SpinLock<T> {
    raw: RawLock,
    value: UnsafeCell<T>,
}

// SAFETY: the lock lets one core at a time reach the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub const fn new(value: T) -> Self {
        Self::ranked(Rank::Object, value)
    }

    pub const fn ranked(rank: Rank, value: T) -> Self {
        Self { raw: RawLock { mutex: SpinMutex::new(()), rank }, value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn lock(&self) -> SpinGuard<'_, T> {
        let guard = PreemptGuard::new();
        super::x86::guard_sites::note(&guard, Some(core::any::type_name::<T>()));
        self.raw.acquire(&guard);
        SpinGuard { held: Held(self), guard }
    }

    pub fn try_lock(&self) -> Option<SpinGuard<'_, T>> {
        let guard = PreemptGuard::new();
        self.raw.try_acquire().then(|| SpinGuard { held: Held(self), guard })
    }

    #[inline]
    pub fn raw(&self) -> &RawLock {
        &self.raw
    }

    /// The value, for a caller that holds [`Self::raw`] or has stopped every other core.
    #[inline]
    pub fn value(&self) -> *mut T {
        self.value.get()
    }
}

/// Fields drop in order, so the lock is free before the guard goes.
pub struct SpinGuard<'a, T> {
    held: Held<'a, T>,
    guard: PreemptGuard,
}

struct Held<'a, T>(&'a SpinLock<T>);

impl<T> Drop for Held<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: a `Held` is made only with the lock, beside a guard that outlives it.
        unsafe { self.0.raw.release() }
    }
}

impl<'a, T> SpinGuard<'a, T> {
    /// The lock that this guard holds.
    #[inline(always)]
    pub fn source(&self) -> &'a SpinLock<T> {
        self.held.0
    }

    /// Unlocks, and keeps preemption off.
    #[inline(always)]
    pub fn unlock(self) -> PreemptGuard {
        self.guard
    }
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.held.0.value() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.held.0.value() }
    }
}
