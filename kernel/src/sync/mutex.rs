//! Go's mutex. Normally a newcomer may take the lock ahead of those who wait, since it is already
//! running, and that is much faster. Once a waiter has lost for over a millisecond, the mutex is
//! *starving*: it is handed from each holder to the next in line, until the line has caught up.

use super::wait_queue::{End, Wait, WaitQueue, Waiter};
use crate::machine::SpinLock;
use crate::machine::clock::{self, MILLISECOND, Nanos};
use crate::sched::observe::{self, Operation};
use crate::sched::{WaitReason, goroutine, schedule};
use crate::support::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::support::atomic::{AtomicU32, spin_loop};
use core::cell::{Cell, UnsafeCell};
use core::fmt;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::AtomicU64;

const LOCKED: u32 = 1;
// These three change only under the queue's lock.
/// Someone is in the queue.
const QUEUED: u32 = 2;
/// A waiter has been woken to try again, so an unlock need not wake another.
const WOKEN: u32 = 4;
const STARVING: u32 = 8;

const STARVATION: Nanos = MILLISECOND;
const SPIN_ROUNDS: u32 = 4;
const PAUSES_PER_ROUND: u32 = 30;

struct Note {
    since: Nanos,
    /// The lock has been handed to this waiter.
    handed: Cell<bool>,
}

impl Note {
    fn is_starving(&self) -> bool {
        clock::now() > self.since + STARVATION
    }
}

pub(super) struct RawMutex {
    state: AtomicU32,
    /// The id of the goroutine that locked it, for dumps only.
    holder: AtomicU64,
    queue: SpinLock<WaitQueue<Note>>,
}

impl RawMutex {
    #[inline(always)]
    fn try_acquire(&self) -> bool {
        self.state.fetch_or(LOCKED, Acquire) & LOCKED == 0
    }

    #[inline(always)]
    fn note_holder(&self) {
        self.holder.store(goroutine::current().id(), Relaxed);
        observe::record(Operation::Lock, &self.holder);
    }

    #[inline(always)]
    pub fn lock(&self) {
        if !self.try_acquire() {
            self.lock_contended();
        }
        self.note_holder();
    }

    /// Returns once the caller holds the lock. Go: `lockSlow`.
    #[cold]
    fn lock_contended(&self) {
        let waiter = Waiter::new(Note { since: clock::now(), handed: Cell::new(false) });
        let mut was_woken = false;
        loop {
            let acquired = self.spin();
            if acquired && !was_woken {
                return;
            }
            let starving = if was_woken && waiter.note.is_starving() { STARVING } else { 0 };
            let queue = self.queue.lock();
            // In one step, either take the lock or make sure that its holder will look in the queue.
            let before = self.state.update(Acquire, Relaxed, |state| {
                let state = if was_woken { state & !WOKEN } else { state };
                if acquired || state & LOCKED == 0 {
                    state | LOCKED
                } else {
                    state | QUEUED | starving
                }
            });
            if acquired || before & LOCKED == 0 {
                return;
            }
            let g = goroutine::current();
            g.waits_for.set(&self.holder);
            let end = if was_woken { End::Front } else { End::Back };
            Wait { end, ..Wait::on(WaitReason::Mutex) }.park(queue, |queue| queue, &waiter);
            g.waits_for.set(core::ptr::null());
            if waiter.note.handed.get() {
                return;
            }
            was_woken = true;
        }
    }

    /// Tries for the lock for a moment, if its holder may be running on another core.
    fn spin(&self) -> bool {
        let try_now = || self.state.load(Relaxed) & LOCKED == 0 && self.try_acquire();
        let worthwhile = |_: &u32| self.state.load(Relaxed) & STARVING == 0 && schedule::can_spin();
        try_now()
            || (0..SPIN_ROUNDS).take_while(worthwhile).any(|_| {
                (0..PAUSES_PER_ROUND).for_each(|_| spin_loop());
                try_now()
            })
    }

    /// Returns whether the lock was handed to a waiter, which should then run soon.
    #[inline(always)]
    pub fn unlock(&self) -> bool {
        observe::record(Operation::Unlock, &self.holder);
        self.holder.store(0, Relaxed);
        let nobody_to_wake =
            |state| (state & (QUEUED | WOKEN) != QUEUED).then_some(state & !LOCKED);
        self.state.try_update(Release, Relaxed, nobody_to_wake).is_err() && self.unlock_and_wake()
    }

    /// Wakes the first waiter. Returns whether it was handed the lock. Go: `unlockSlow`.
    #[cold]
    fn unlock_and_wake(&self) -> bool {
        let mut queue = self.queue.lock();
        let next = queue.choose(End::Front).expect("QUEUED means that someone waits");
        let queued = if queue.is_empty() { 0 } else { QUEUED };
        let hand_over = self.state.load(Relaxed) & STARVING != 0;
        next.note().handed.set(hand_over);
        let state = match hand_over {
            true if queued != 0 && next.note().is_starving() => LOCKED | queued | STARVING,
            true => LOCKED | queued,
            false => queued | WOKEN,
        };
        // While it is locked and we hold the queue, nobody else can change the state.
        self.state.swap(state, Release);
        drop(queue);
        next.wake();
        hand_over
    }
}

/// A lock that one goroutine at a time may hold.
pub struct Mutex<T: ?Sized> {
    pub(super) raw: RawMutex,
    value: UnsafeCell<T>,
}

// SAFETY: the lock lets one goroutine at a time reach the value.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

/// Holds a [`Mutex`] until it is dropped. As in Go, another goroutine may be the one to drop it.
#[must_use = "the mutex is unlocked when this is dropped"]
pub struct MutexGuard<'a, T: ?Sized> {
    pub(super) mutex: &'a Mutex<T>,
    /// Makes the guard `Sync` only if `T` is.
    value: PhantomData<&'a mut T>,
}

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        let raw = RawMutex {
            state: AtomicU32::new(0),
            holder: AtomicU64::new(0),
            queue: SpinLock::new(WaitQueue::new()),
        };
        Self { raw, value: UnsafeCell::new(value) }
    }

    /// The value, now that nobody else can have it.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock. A goroutine that already holds it waits for ever.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.raw.lock();
        MutexGuard { mutex: self, value: PhantomData }
    }

    /// Takes the lock if it is free.
    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.raw.try_acquire().then(|| {
            self.raw.note_holder();
            MutexGuard { mutex: self, value: PhantomData }
        })
    }

    /// The value, which needs no lock while the mutex is borrowed mutably.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.mutex.raw.unlock() {
            schedule::yield_locally();
        }
    }
}

impl<T: ?Sized> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.mutex.value.get() }
    }
}

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.mutex.value.get() }
    }
}

lock_traits!(Mutex, try_lock, MutexGuard);
