//! A P's run queue: a lock-free ring, and `runnext`, a slot for one item that goes before it.
//!
//! Only the owner adds, at `tail`. The owner and thieves all take from `head`, and settle who
//! got what by compare-and-swap. The two counters only grow, and wrap around.
//!
//! A slot keeps its pointer after the item has been taken. So to read one makes nobody its owner: only
//! a successful `claim` does.

use crate::support::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::support::atomic::{AtomicPtr, AtomicU32, spin_loop};
use crate::support::reference::Owned;
use core::{marker::PhantomData, ptr};

/// `N` must be a power of two.
#[repr(C)]
pub struct RunQueue<T, const N: usize> {
    /// Whoever takes items stores this with `Release`. The owner loads it with `Acquire` before it
    /// reuses their slots.
    head: AtomicU32,
    /// The owner stores this with `Release` once it has filled slots. A thief loads it with `Acquire`
    /// before it reads them.
    tail: AtomicU32,
    next: AtomicPtr<T>,
    ring: [AtomicPtr<T>; N],
}

/// What only the holder of the P may do.
pub struct Owner<'a, T, const N: usize>(&'a RunQueue<T, N>, PhantomData<*mut ()>);

impl<T, const N: usize> RunQueue<T, N> {
    pub const fn new() -> Self {
        Self::starting_at(0)
    }

    /// An empty queue whose counters begin at `index`.
    pub const fn starting_at(index: u32) -> Self {
        Self {
            head: AtomicU32::new(index),
            tail: AtomicU32::new(index),
            next: AtomicPtr::new(ptr::null_mut()),
            ring: [const { AtomicPtr::new(ptr::null_mut()) }; N],
        }
    }

    /// # Safety
    /// Only one thread at a time may use owners of this queue.
    #[inline(always)]
    pub unsafe fn owner(&self) -> Owner<'_, T, N> {
        Owner(self, PhantomData)
    }

    #[inline(always)]
    fn slot(&self, index: u32, offset: u32) -> &AtomicPtr<T> {
        &self.ring[index.wrapping_add(offset) as usize % N]
    }

    /// The items in `count` slots from `index` on.
    ///
    /// # Safety
    /// The caller must have claimed them, and must take them before their slots are reused.
    #[inline(always)]
    unsafe fn claimed(&self, index: u32, count: u32) -> impl Iterator<Item = Owned<T>> {
        // SAFETY: the caller's promise.
        (0..count)
            .filter_map(move |at| unsafe { Owned::from_raw(self.slot(index, at).load(Relaxed)) })
    }

    /// `head`, and the length of the ring at one moment.
    fn span(&self) -> (u32, u32) {
        loop {
            let head = self.head.load(Acquire);
            let len = self.tail.load(Acquire).wrapping_sub(head);
            // A greater length means that both counters moved on between the two reads.
            if len as usize <= N {
                return (head, len);
            }
            spin_loop();
        }
    }

    /// The number in the ring, without `runnext`.
    pub fn len(&self) -> usize {
        self.span().1 as usize
    }

    #[inline]
    pub fn has_next(&self) -> bool {
        !self.next.load(Acquire).is_null()
    }

    /// True only if the queue was empty at some moment during the call. Go: `runqempty`.
    pub fn is_empty(&self) -> bool {
        loop {
            let (head, len) = self.span();
            if len > 0 || self.has_next() {
                return false;
            }
            // An item may have moved from `runnext` to the ring, and its successor been taken.
            if self.tail.load(Acquire) == head {
                return true;
            }
        }
    }

    /// Takes `runnext`. Anyone may. Acquire pairs with [`Owner::replace_next`].
    #[inline(always)]
    pub fn take_next(&self) -> Option<Owned<T>> {
        if self.next.load(Relaxed).is_null() {
            return None;
        }
        // SAFETY: the swap gives each item to one taker.
        unsafe { Owned::from_raw(self.next.swap(ptr::null_mut(), AcqRel)) }
    }

    /// Claims `count` items from `head`, unless someone else has taken any since it was read.
    #[inline(always)]
    fn claim(&self, head: u32, count: u32) -> bool {
        self.head.compare_exchange(head, head.wrapping_add(count), AcqRel, Relaxed).is_ok()
    }

    /// The items in running order.
    ///
    /// # Safety
    /// Nothing may change the queue while the result is in use.
    pub unsafe fn peek(&self) -> impl Iterator<Item = &T> {
        let (head, len) = self.span();
        let slots = [&self.next].into_iter().chain((0..len).map(move |at| self.slot(head, at)));
        // SAFETY: the queue owns them.
        slots.filter_map(|slot| unsafe { slot.load(Acquire).as_ref() })
    }
}

impl<T, const N: usize> Owner<'_, T, N> {
    /// Puts `item` in `runnext`, and returns what was there.
    #[inline(always)]
    pub fn replace_next(&self, item: Owned<T>) -> Option<Owned<T>> {
        // SAFETY: the swap gives each item to one taker.
        unsafe { Owned::from_raw(self.0.next.swap(item.into_raw(), AcqRel)) }
    }

    /// A ring that is not full stays so until its owner adds to it.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.0.tail.load(Relaxed).wrapping_sub(self.0.head.load(Acquire)) as usize == N
    }

    /// Adds to a ring that is not full.
    #[inline(always)]
    pub fn push(&self, item: Owned<T>) {
        self.push_all([item]);
    }

    /// Adds to a ring that has room for them all.
    #[inline(always)]
    pub fn push_all(&self, items: impl IntoIterator<Item = Owned<T>>) {
        let tail = items.into_iter().fold(self.0.tail.load(Relaxed), |tail, item| {
            self.0.slot(tail, 0).store(item.into_raw(), Relaxed);
            tail.wrapping_add(1)
        });
        debug_assert!(tail.wrapping_sub(self.0.head.load(Relaxed)) as usize <= N);
        self.0.tail.store(tail, Release);
    }

    /// Takes the oldest item of the ring. Go: `runqget`.
    #[inline(always)]
    pub fn pop(&self) -> Option<Owned<T>> {
        loop {
            let head = self.0.head.load(Acquire);
            if head == self.0.tail.load(Relaxed) {
                return None;
            }
            if self.0.claim(head, 1) {
                // SAFETY: it is claimed, and only the owner reuses slots.
                return unsafe { self.0.claimed(head, 1) }.next();
            }
        }
    }

    /// Takes the older half of a full ring. Nothing can be added until it has been read.
    pub fn take_half_if_full(&mut self) -> Option<impl Iterator<Item = Owned<T>>> {
        let queue = self.0;
        let (head, half) = (queue.tail.load(Relaxed).wrapping_sub(N as u32), N as u32 / 2);
        // SAFETY: they are claimed, and only the owner reuses slots.
        queue.claim(head, half).then(|| unsafe { queue.claimed(head, half) })
    }

    /// Moves the older half of `victim`'s ring, rounded up, to this one, which must be empty.
    /// The last of them is returned instead. `announce` sees the count and the others first,
    /// before any other thief can. Go: `runqsteal`.
    pub fn steal_half(
        &self,
        victim: &RunQueue<T, N>,
        announce: impl FnOnce(u32, &mut dyn Iterator<Item = &T>),
    ) -> Option<Owned<T>> {
        let tail = self.0.tail.load(Relaxed);
        let count = loop {
            let (head, len) = victim.span();
            let count = len - len / 2;
            if count == 0 {
                return None;
            }
            // Copy first: once they are claimed, the victim may reuse their slots.
            for offset in 0..count {
                self.0.slot(tail, offset).store(victim.slot(head, offset).load(Relaxed), Relaxed);
            }
            if victim.claim(head, count) {
                break count;
            }
        };
        // SAFETY: they are claimed, and no other thief looks beyond `tail`.
        let copied = |at| unsafe { &*self.0.slot(tail, at).load(Relaxed) };
        announce(count, &mut (0..count - 1).map(copied));
        self.0.tail.store(tail.wrapping_add(count - 1), Release);
        // SAFETY: the last is still beyond `tail`.
        unsafe { self.0.claimed(tail.wrapping_add(count - 1), 1) }.next()
    }
}
