//! A 4-ary min-heap of deadlines, from which any entry can be removed. Four children share a
//! cache line or two, and the tree is half as deep as a binary one.
#![deny(unsafe_code)]

use alloc::vec::Vec;

const ARITY: usize = 4;
/// The most entries to make room for at once. A heap grows with preemption off, when only the
/// reserve of memory is sure to be there. The allocator extends a large block without copying it.
const MAX_GROWTH: usize = 4096;

pub trait Entry {
    /// The entry is now at `index`, or has left the heap.
    fn moved(&self, index: Option<usize>);
}

pub struct Heap<T>(Vec<(u64, T)>);

impl<T: Entry> Heap<T> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The deadline of the entry at index 0.
    pub fn earliest(&self) -> Option<u64> {
        self.0.first().map(|&(deadline, _)| deadline)
    }

    pub fn push(&mut self, deadline: u64, entry: T) {
        if self.0.len() == self.0.capacity() {
            self.0.reserve_exact(self.0.len().clamp(ARITY, MAX_GROWTH));
        }
        self.0.push((deadline, entry));
        self.settle(self.0.len() - 1);
    }

    pub fn remove(&mut self, index: usize) -> T {
        let (_, entry) = self.0.swap_remove(index);
        entry.moved(None);
        if index < self.0.len() {
            self.settle(index);
        }
        entry
    }

    /// Moves the entry at `index` up or down to where it belongs.
    #[inline]
    fn settle(&mut self, mut index: usize) {
        let deadline = self.0[index].0;
        while index > 0 && self.0[(index - 1) / ARITY].0 > deadline {
            index = self.trade_places(index, (index - 1) / ARITY);
        }
        while let Some(child) =
            self.earliest_child(index).filter(|&child| self.0[child].0 < deadline)
        {
            index = self.trade_places(index, child);
        }
        self.0[index].1.moved(Some(index));
    }

    #[inline(always)]
    fn earliest_child(&self, index: usize) -> Option<usize> {
        let first = index * ARITY + 1;
        let deadline = |&(_, entry): &(usize, &(u64, T))| entry.0;
        let children = self.0.get(first..)?;
        // With a known length, the usual case needs no loop.
        let earliest = match children.first_chunk::<ARITY>() {
            Some(all) => all.iter().enumerate().min_by_key(deadline),
            None => children.iter().enumerate().min_by_key(deadline),
        };
        Some(first + earliest?.0)
    }

    #[inline(always)]
    fn trade_places(&mut self, from: usize, to: usize) -> usize {
        self.0.swap(from, to);
        self.0[from].1.moved(Some(from));
        to
    }

    /// Gives back memory if most of it is unused. Unlike `shrink_to_fit`, it does no harm when
    /// memory has run out.
    pub fn shrink(&mut self) {
        let mut smaller = Vec::new();
        if self.0.capacity() > 4 * self.len() && smaller.try_reserve_exact(self.len()).is_ok() {
            smaller.append(&mut self.0);
            self.0 = smaller;
        }
    }
}
