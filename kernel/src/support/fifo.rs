//! A first-in, first-out queue that grows and shrinks a page at a time. A `VecDeque` doubles, which
//! a core with preemption off may not find the memory for.
#![deny(unsafe_code)]

use alloc::collections::{LinkedList, VecDeque};
use alloc::vec::Vec;

/// The length of a chunk. The head holds at least this many items, or else all of them.
pub const CHUNK: usize = 512;

pub struct Fifo<T> {
    /// The oldest items.
    head: VecDeque<T>,
    /// The others.
    chunks: LinkedList<Vec<T>>,
    in_chunks: usize,
}

impl<T> Fifo<T> {
    pub const fn new() -> Self {
        Self { head: VecDeque::new(), chunks: LinkedList::new(), in_chunks: 0 }
    }

    /// The head may get a whole chunk when it holds almost as much already.
    pub fn reserve_head(&mut self) {
        self.head.reserve_exact(2 * CHUNK);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.head.len() + self.in_chunks
    }

    #[inline(always)]
    pub fn push_back(&mut self, item: T) {
        if self.in_chunks == 0 && self.head.len() < CHUNK {
            return self.head.push_back(item);
        }
        match self.chunks.back_mut() {
            Some(chunk) if chunk.len() < CHUNK => chunk.push(item),
            _ => self.start_chunk(item),
        }
        self.in_chunks += 1;
    }

    #[cold]
    fn start_chunk(&mut self, item: T) {
        self.chunks.push_back_mut(Vec::with_capacity(CHUNK)).push(item);
    }

    #[inline(always)]
    pub fn front(&self) -> Option<&T> {
        self.head.front()
    }

    /// Lets `change` take from the oldest items, or put one among them.
    #[inline(always)]
    pub fn with_head<R>(&mut self, change: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        let result = change(&mut self.head);
        if self.in_chunks > 0 && self.head.len() < CHUNK {
            self.refill_head();
        }
        result
    }

    #[cold]
    fn refill_head(&mut self) {
        while self.head.len() < CHUNK
            && let Some(chunk) = self.chunks.pop_front()
        {
            self.in_chunks -= chunk.len();
            self.head.extend(chunk);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.head.iter().chain(self.chunks.iter().flatten())
    }
}
