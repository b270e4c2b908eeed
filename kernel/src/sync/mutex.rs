//! Go's mutex. Normally a newcomer may take the lock ahead of those who wait, since it is already
//! running, and that is much faster. Once a waiter has lost for over a millisecond, the mutex is
//! *starving*: it is handed from each holder to the next in line, until the line has caught up.

use super::wait_queue::{End, Wait, WaitQueue, Waiter};
use crate::machine::SpinLock;
use crate::machine::clock::{self, MILLISECOND, Nanos};
use crate::sched::observe::{self, Operation};
use crate::sched::{WaitReason, custom, goroutine, holders::MUTEX_HOLDER, schedule};
use crate::support::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::support::atomic::{AtomicU64, spin_loop};
use core::cell::{Cell, UnsafeCell};
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::{fmt, ptr};

// The flags change only under the queue's lock.
/// Someone is in the queue.
const QUEUED: u64 = 1;
/// A waiter has been woken to try again, so an unlock need not wake another.
const WOKEN: u64 = 2;
const STARVING: u64 = 4;

/// The rest of the state says who holds the lock. That changes in the same step as locking and unlocking,
/// so a waiter always knows whom to lend its priority to.
#[inline(always)]
fn held_by(id: u64) -> u64 {
    id * MUTEX_HOLDER
}

#[inline(always)]
fn is_locked(state: u64) -> bool {
    state >= MUTEX_HOLDER
}

#[inline(always)]
fn must_wake(state: u64) -> bool {
    state & (QUEUED | WOKEN) == QUEUED
}

/// Repeats `attempt` until it has an answer.
fn settled(attempt: impl Fn() -> Option<bool>) -> bool {
    loop {
        if let Some(answer) = attempt() {
            return answer;
        }
    }
}

const STARVATION: Nanos = MILLISECOND;
const SPIN_ROUNDS: u32 = 4;
const PAUSES_PER_ROUND: u32 = 30;

struct Note {
    id: u64,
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
    state: AtomicU64,
    queue: SpinLock<WaitQueue<Note>>,
}

impl RawMutex {
    /// Whether it has taken the lock. `None` if the flags changed at the same moment.
    #[inline(always)]
    fn try_acquire_once(&self) -> Option<bool> {
        let (me, state) = (held_by(goroutine::current().id()), self.state.load(Relaxed));
        if is_locked(state) {
            return Some(false);
        }
        self.state.compare_exchange(state, state + me, Acquire, Relaxed).ok().map(|_| true)
    }

    fn try_acquire(&self) -> bool {
        settled(|| self.try_acquire_once())
    }

    #[inline(always)]
    pub fn lock(&self) {
        if self.try_acquire_once() != Some(true) {
            self.lock_contended();
        }
        observe::record(Operation::Lock, &self.state);
    }

    /// Returns once the caller holds the lock. Go: `lockSlow`.
    #[cold]
    fn lock_contended(&self) {
        let g = goroutine::current();
        let waiter =
            Waiter::new(Note { id: g.id(), since: clock::now(), handed: Cell::new(false) });
        let mut was_woken = false;
        loop {
            let acquired = self.spin();
            if acquired && !was_woken {
                return;
            }
            let starving = if was_woken && waiter.note.is_starving() { STARVING } else { 0 };
            let queue = self.queue.lock();
            // Where there are priorities, nobody waits for one that was woken earlier to get a P.
            let ends_wake_up = was_woken || custom::get().is_some();
            // In one step, either take the lock or make sure that its holder will look in the queue.
            let before = self.state.update(Acquire, Relaxed, |state| {
                let state = if ends_wake_up { state & !WOKEN } else { state };
                match is_locked(state) {
                    false => state | held_by(g.id()),
                    true if acquired => state,
                    true => state | QUEUED | starving,
                }
            });
            if acquired || !is_locked(before) {
                return;
            }
            if let Some(policy) = custom::get() {
                (policy.waits_for_mutex)(self.address(), before / MUTEX_HOLDER, waiter.note.since);
            }
            g.waits_for.set(ptr::from_ref(&self.state).cast());
            let end = if was_woken { End::Front } else { End::Back };
            Wait { end, ..Wait::on(WaitReason::Mutex) }.park(queue, |queue| queue, &waiter);
            g.waits_for.set(ptr::null());
            if waiter.note.handed.get() {
                return;
            }
            was_woken = true;
        }
    }

    fn address(&self) -> usize {
        ptr::from_ref(&self.state).addr()
    }

    /// Tries for the lock for a moment, if its holder may be running on another core.
    fn spin(&self) -> bool {
        let worthwhile = |_: &u32| self.state.load(Relaxed) & STARVING == 0 && schedule::can_spin();
        self.try_acquire()
            || (0..SPIN_ROUNDS).take_while(worthwhile).any(|_| {
                (0..PAUSES_PER_ROUND).for_each(|_| spin_loop());
                self.try_acquire()
            })
    }

    /// Returns whether the lock was handed to a waiter, which should then run soon.
    #[inline(always)]
    pub fn unlock(&self) -> bool {
        observe::record(Operation::Unlock, &self.state);
        self.try_release_once() != Some(true) && self.unlock_contended()
    }

    /// Whether it has unlocked, which it does not if a waiter must be woken. `None` if the flags
    /// changed at the same moment.
    #[inline(always)]
    fn try_release_once(&self) -> Option<bool> {
        let state = self.state.load(Relaxed);
        if must_wake(state) {
            return Some(false);
        }
        self.state
            .compare_exchange(state, state % MUTEX_HOLDER, Release, Relaxed)
            .ok()
            .map(|_| true)
    }

    #[cold]
    fn unlock_contended(&self) -> bool {
        !settled(|| self.try_release_once()) && self.unlock_and_wake()
    }

    /// Wakes the first waiter. Returns whether it was handed the lock. Go: `unlockSlow`.
    #[cold]
    fn unlock_and_wake(&self) -> bool {
        let mut queue = self.queue.lock();
        let heir = custom::get().and_then(|policy| (policy.choose_heir)(self.address()));
        let next = match heir {
            Some(heir) => queue.choose_where(u64::MAX, |note| note.id == heir.id),
            None => queue.choose(End::Front),
        };
        let next = next.expect("QUEUED means that someone waits");
        let queued = if queue.is_empty() { 0 } else { QUEUED };
        let hand_over =
            self.state.load(Relaxed) & STARVING != 0 || heir.is_some_and(|it| it.is_urgent);
        next.note().handed.set(hand_over);
        let handed = held_by(next.note().id) | queued;
        let state = match hand_over {
            true if queued != 0 && next.note().is_starving() => handed | STARVING,
            true => handed,
            false => queued | WOKEN,
        };
        // While it is locked and we hold the queue, nobody else can change the state.
        self.state.swap(state, Release);
        // Preemption stays off until it is woken. The caller may have just lost an inherited priority, and a
        // change of policy would take the heir for one that still waits.
        let _guard = queue.unlock();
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
        let raw = RawMutex { state: AtomicU64::new(0), queue: SpinLock::new(WaitQueue::new()) };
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
            observe::record(Operation::Lock, &self.raw.state);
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
