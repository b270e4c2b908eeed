//! A P's run queue: a lock-free ring, and `runnext`, a slot for one item that goes before it.
//!
//! Only the owner adds, at `tail`. The owner and thieves all take from `head`, and settle who
//! got what by compare-and-swap. The two counters only grow, and wrap around.

use crate::support::atomic::AtomicU32;
use crate::support::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::support::reference::{AtomicRef, Ref};
use core::marker::PhantomData;

/// `N` must be a power of two.
#[repr(C)]
pub struct RunQueue<T, const N: usize> {
    /// Takers release it, and the owner acquires it before it reuses a slot that they read.
    head: AtomicU32,
    /// The owner releases it, and thieves acquire it before they read a slot that it wrote.
    tail: AtomicU32,
    next: AtomicRef<T>,
    ring: [AtomicRef<T>; N],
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
            next: AtomicRef::none(),
            ring: [const { AtomicRef::none() }; N],
        }
    }

    /// # Safety
    /// Only one thread at a time may use owners of this queue.
    #[inline(always)]
    pub unsafe fn owner(&self) -> Owner<'_, T, N> {
        Owner(self, PhantomData)
    }

    #[inline(always)]
    fn slot(&self, index: u32, offset: u32) -> &AtomicRef<T> {
        &self.ring[index.wrapping_add(offset) as usize % N]
    }

    /// `head`, and the length of the ring at one moment.
    fn span(&self) -> (u32, u32) {
        loop {
            let head = self.head.load(Acquire);
            let len = self.tail.load(Acquire).wrapping_sub(head);
            // Otherwise both moved on between the two reads.
            if len as usize <= N {
                return (head, len);
            }
            crate::support::atomic::spin_loop();
        }
    }

    /// The number in the ring, without `runnext`.
    pub fn len(&self) -> usize {
        self.span().1 as usize
    }

    #[inline]
    pub fn has_next(&self) -> bool {
        self.next.load(Acquire).is_some()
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
    pub fn take_next(&self) -> Option<Ref<T>> {
        self.next.load(Relaxed).and_then(|_| self.next.swap(None, AcqRel))
    }

    /// Claims `count` items from `head`, unless someone else has taken any since it was read.
    #[inline(always)]
    fn claim(&self, head: u32, count: u32) -> bool {
        self.head.compare_exchange(head, head.wrapping_add(count), AcqRel, Relaxed).is_ok()
    }

    /// The items in running order. It is exact only while nothing changes the queue.
    pub fn peek(&self) -> impl DoubleEndedIterator<Item = Ref<T>> {
        let (head, len) = self.span();
        self.next
            .load(Acquire)
            .into_iter()
            .chain((0..len).filter_map(move |offset| self.slot(head, offset).load(Relaxed)))
    }
}

impl<'a, T, const N: usize> Owner<'a, T, N> {
    /// Puts `item` in `runnext`, and returns what was there.
    #[inline(always)]
    pub fn replace_next(&self, item: Ref<T>) -> Option<Ref<T>> {
        self.0.next.swap(Some(item), AcqRel)
    }

    /// A ring that is not full stays so until its owner adds to it.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.0.tail.load(Relaxed).wrapping_sub(self.0.head.load(Acquire)) as usize == N
    }

    /// Adds to a ring that is not full.
    #[inline(always)]
    pub fn push(&self, item: Ref<T>) {
        self.push_all([item]);
    }

    /// Adds to a ring that has room for them all.
    #[inline(always)]
    pub fn push_all(&self, items: impl IntoIterator<Item = Ref<T>>) {
        let tail = items.into_iter().fold(self.0.tail.load(Relaxed), |tail, item| {
            self.0.slot(tail, 0).store(Some(item), Relaxed);
            tail.wrapping_add(1)
        });
        debug_assert!(tail.wrapping_sub(self.0.head.load(Relaxed)) as usize <= N);
        self.0.tail.store(tail, Release);
    }

    /// Takes the oldest item of the ring. Go: `runqget`.
    #[inline(always)]
    pub fn pop(&self) -> Option<Ref<T>> {
        loop {
            let head = self.0.head.load(Acquire);
            if head == self.0.tail.load(Relaxed) {
                return None;
            }
            if self.0.claim(head, 1) {
                return self.0.slot(head, 0).load(Relaxed);
            }
        }
    }

    /// Takes the older half of a full ring. Read it before adding anything.
    pub fn take_half_if_full(&self) -> Option<impl Iterator<Item = Ref<T>> + use<'a, T, N>> {
        let queue = self.0;
        let (head, half) = (queue.tail.load(Relaxed).wrapping_sub(N as u32), N as u32 / 2);
        queue
            .claim(head, half)
            .then(|| (0..half).filter_map(move |offset| queue.slot(head, offset).load(Relaxed)))
    }

    /// Moves the older half of `victim`'s ring, rounded up, to this one, which must be empty.
    /// The last of them is returned instead. `announce` sees the count and the others first,
    /// before any other thief can. Go: `runqsteal`.
    pub fn steal_half(
        &self,
        victim: &RunQueue<T, N>,
        announce: impl FnOnce(u32, &mut dyn Iterator<Item = Ref<T>>),
    ) -> Option<Ref<T>> {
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
        announce(
            count,
            &mut (0..count - 1).filter_map(|offset| self.0.slot(tail, offset).load(Relaxed)),
        );
        self.0.tail.store(tail.wrapping_add(count - 1), Release);
        self.0.slot(tail, count - 1).load(Relaxed)
    }
}
