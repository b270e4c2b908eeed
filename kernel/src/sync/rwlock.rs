//! Go's readers-writer lock. Readers and writers take turns: a writer that waits keeps new
//! readers out, and when it is done, all the readers that it kept out go before the next writer.
//!
//! While no writer comes, a reader only puts its id in a *slot*, and takes it out again. A writer closes the
//! slots, and enters whomever it finds there in the books that the spin lock guards.

use super::wait_queue::{self, End, Wait, WaitQueue, Waiter};
use crate::machine::{SpinGuard, SpinLock, cpu};
use crate::sched::holders::{Holders, Ticket};
use crate::sched::observe::{self, Operation};
use crate::sched::{WaitReason, goroutine};
use core::cell::UnsafeCell;
use core::fmt;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const SLOTS: usize = 4;
const FREE: u64 = 0;
const CLOSED: u64 = u64::MAX;

/// How a reader holds the lock.
#[derive(Clone, Copy)]
enum Reader {
    InSlot { index: usize, id: u64 },
    InBooks(Ticket),
}

/// A waiter is woken already holding the lock.
struct State {
    readers: usize,
    has_writer: bool,
    /// The readers in the queue that are not yet counted in `readers`.
    kept_out: usize,
    reader_queue: WaitQueue<()>,
    writer_queue: WaitQueue<()>,
    holders: Holders,
    are_slots_open: bool,
    /// By slot: the reader that was found there. Its slot stays closed until it has gone.
    found: [Option<Ticket>; SLOTS],
}

impl State {
    fn try_read(&mut self, slots: &[AtomicU64; SLOTS]) -> bool {
        let allowed = !self.has_writer && self.writer_queue.is_empty();
        if allowed && !self.are_slots_open && self.found.iter().all(Option::is_none) {
            self.are_slots_open = true;
            slots.iter().for_each(|slot| slot.store(FREE, Release));
        }
        self.readers += usize::from(allowed);
        allowed
    }

    fn try_write(&mut self, slots: &[AtomicU64; SLOTS]) -> bool {
        if core::mem::take(&mut self.are_slots_open) {
            for (slot, found) in slots.iter().zip(&mut self.found) {
                if let id @ 1.. = slot.swap(CLOSED, Acquire) {
                    *found = Some(self.holders.add(id, false));
                    self.readers += 1;
                }
            }
        }
        let allowed = !self.has_writer && self.readers == 0;
        self.has_writer |= allowed;
        allowed
    }

    /// Notes, for reports, that the caller has got the lock.
    #[inline]
    fn hold(&mut self, operation: Operation) -> Ticket {
        observe::record(operation, &self.holders);
        self.holders.add(goroutine::current().id(), self.has_writer)
    }
}

/// Parks in `queue` until the lock is handed over.
#[cold]
fn wait(
    state: SpinGuard<State>,
    reason: WaitReason,
    queue: fn(&mut State) -> &mut WaitQueue<()>,
) -> SpinGuard<State> {
    let (lock, g) = (state.source(), goroutine::current());
    g.waits_for.set(core::ptr::from_ref(&state.holders).cast());
    Wait::on(reason).park(state, queue, &Waiter::new(()));
    g.waits_for.set(core::ptr::null());
    lock.lock()
}

/// Hands a lock that nobody holds to the next writer, if there is one.
fn admit_writer(mut state: SpinGuard<State>) {
    if let Some(writer) = state.writer_queue.choose(End::Front) {
        state.has_writer = true;
        drop(state);
        writer.wake();
    }
}

/// A lock that many readers, or one writer, may hold.
pub struct RwLock<T: ?Sized> {
    /// The release of each store pairs with the acquire of whoever changes the slot next.
    slots: [AtomicU64; SLOTS],
    state: SpinLock<State>,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives out shared references, or one mutable one.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

/// Holds an [`RwLock`] for reading until it is dropped.
#[must_use = "the lock is released when this is dropped"]
pub struct RwLockReadGuard<'a, T: ?Sized>(&'a RwLock<T>, Reader);

/// Holds an [`RwLock`] for writing until it is dropped.
#[must_use = "the lock is released when this is dropped"]
pub struct RwLockWriteGuard<'a, T: ?Sized>(&'a RwLock<T>, Ticket);

impl<T> RwLock<T> {
    /// An unlocked lock.
    pub const fn new(value: T) -> Self {
        let state = State {
            readers: 0,
            has_writer: false,
            kept_out: 0,
            reader_queue: WaitQueue::new(),
            writer_queue: WaitQueue::new(),
            holders: Holders::new(),
            are_slots_open: true,
            found: [None; _],
        };
        Self {
            slots: [const { AtomicU64::new(FREE) }; _],
            state: SpinLock::new(state),
            value: UnsafeCell::new(value),
        }
    }

    /// The value, now that nobody else can have it.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    #[inline(always)]
    fn lock_state(&self) -> SpinGuard<'_, State> {
        observe::point();
        self.state.lock()
    }

    /// What a trace knows the lock by.
    #[inline(always)]
    fn address(&self) -> *const State {
        self.state.value().wrapping_byte_add(core::mem::offset_of!(State, holders))
    }

    #[inline(always)]
    fn take_slot(&self) -> Option<RwLockReadGuard<'_, T>> {
        observe::point();
        let (index, id) = (cpu::index() % SLOTS, goroutine::current().id());
        self.slots[index].compare_exchange(FREE, id, Acquire, Relaxed).ok()?;
        observe::record(Operation::ReadLock, self.address());
        Some(RwLockReadGuard(self, Reader::InSlot { index, id }))
    }

    #[inline(never)]
    fn end_reading_in_books(&self, reader: Reader) {
        let mut state = self.state.lock();
        let ticket = match reader {
            Reader::InSlot { index, .. } => {
                state.found[index].take().expect("a writer has found it")
            }
            Reader::InBooks(ticket) => ticket,
        };
        state.holders.remove(ticket);
        state.readers -= 1;
        if state.readers == 0 {
            admit_writer(state);
        }
    }

    /// Waits until no writer holds the lock or is ahead in line. So a goroutine that reads twice
    /// can deadlock with a writer that comes in between.
    #[inline]
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.take_slot().unwrap_or_else(|| self.read_in_books())
    }

    #[inline(never)]
    fn read_in_books(&self) -> RwLockReadGuard<'_, T> {
        let mut state = self.state.lock();
        if !state.try_read(&self.slots) {
            state.kept_out += 1;
            state = wait(state, WaitReason::RwLockRead, |state| &mut state.reader_queue);
        }
        RwLockReadGuard(self, Reader::InBooks(state.hold(Operation::ReadLock)))
    }

    /// Waits until nobody else holds the lock.
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        let mut state = self.lock_state();
        if !state.try_write(&self.slots) {
            state = wait(state, WaitReason::RwLockWrite, |state| &mut state.writer_queue);
        }
        RwLockWriteGuard(self, state.hold(Operation::WriteLock))
    }

    /// Locks for reading if that needs no wait.
    pub fn try_read(&self) -> Option<RwLockReadGuard<'_, T>> {
        let mut state = self.lock_state();
        state
            .try_read(&self.slots)
            .then(|| RwLockReadGuard(self, Reader::InBooks(state.hold(Operation::ReadLock))))
    }

    /// Locks for writing if that needs no wait.
    pub fn try_write(&self) -> Option<RwLockWriteGuard<'_, T>> {
        let mut state = self.lock_state();
        state
            .try_write(&self.slots)
            .then(|| RwLockWriteGuard(self, state.hold(Operation::WriteLock)))
    }

    /// The value, which needs no lock while this is borrowed mutably.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> Drop for RwLockReadGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        observe::before(Operation::Unlock, self.0.address());
        let leave =
            |index: usize, id| self.0.slots[index].compare_exchange(id, FREE, Release, Relaxed);
        if !matches!(self.1, Reader::InSlot { index, id } if leave(index, id).is_ok()) {
            self.0.end_reading_in_books(self.1);
        }
    }
}

impl<T: ?Sized> Drop for RwLockWriteGuard<'_, T> {
    fn drop(&mut self) {
        let mut state = self.0.lock_state();
        observe::record(Operation::Unlock, self.0.address());
        state.holders.remove(self.1);
        state.has_writer = false;
        state.readers = core::mem::take(&mut state.kept_out);
        match state.readers {
            0 => admit_writer(state),
            _ => wait_queue::wake_all(state, |state| &mut state.reader_queue, End::Front),
        }
    }
}

impl<T: ?Sized> Deref for RwLockReadGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: no writer holds the lock while a reader does.
        unsafe { &*self.0.value.get() }
    }
}

impl<T: ?Sized> Deref for RwLockWriteGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: a writer holds the lock alone.
        unsafe { &*self.0.value.get() }
    }
}

impl<T: ?Sized> DerefMut for RwLockWriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: a writer holds the lock alone.
        unsafe { &mut *self.0.value.get() }
    }
}

lock_traits!(RwLock, try_read, RwLockReadGuard, RwLockWriteGuard);
