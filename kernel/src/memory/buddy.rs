//! A buddy allocator of page-sized blocks. A free block of order `n` has `2^n` pages and is
//! aligned to its size. Its buddy is the other half of the block one order up.

use crate::support::list::{Linked, Links, List};
use crate::support::reference::Ref;
use core::ops::Range;

const PAGE_SIZE: usize = 4096;
/// The largest block is 1 GiB.
const ORDERS: usize = 19;

/// The first bytes of a free block.
struct Block(Links<Block>);

impl Linked for Block {
    fn links(&self) -> &Links<Self> {
        &self.0
    }
}

pub struct Buddy {
    /// The address of page 0.
    base: usize,
    /// For each page: 1 more than the order of the free block that starts there, else 0.
    heads: &'static mut [u8],
    free: [List<Block>; ORDERS],
}

impl Buddy {
    /// `heads` must be zeroed, with a byte for each page. No page is free yet.
    pub const fn new(base: usize, heads: &'static mut [u8]) -> Self {
        Self { base, heads, free: [const { List::new() }; ORDERS] }
    }

    /// The first of `count` consecutive pages, aligned to `count` rounded up to a power of two.
    pub fn allocate(&mut self, count: usize) -> Option<usize> {
        let smallest = count.next_power_of_two().ilog2() as usize;
        let (order, block) =
            (smallest..ORDERS).find_map(|order| Some((order, self.free[order].pop_front()?)))?;
        let first = (block.as_ptr() as usize - self.base) / PAGE_SIZE;
        self.heads[first] = 0;
        // SAFETY: the rest of the block was free and is not handed out.
        unsafe { self.free(first + count..first + (1 << order)) };
        Some(first)
    }

    /// # Safety
    /// The pages must be writable, unused, and not free already.
    pub unsafe fn free(&mut self, mut pages: Range<usize>) {
        while !pages.is_empty() {
            let order = pages.start.trailing_zeros().min(pages.len().ilog2()) as usize;
            let order = order.min(ORDERS - 1);
            self.merge(pages.start, order);
            pages.start += 1 << order;
        }
    }

    fn merge(&mut self, mut first: usize, mut order: usize) {
        while order < ORDERS - 1 && self.heads.get(first ^ 1 << order) == Some(&(order as u8 + 1)) {
            let buddy = first ^ 1 << order;
            self.free[order].remove(self.block(buddy));
            self.heads[buddy] = 0;
            first = first.min(buddy);
            order += 1;
        }
        let block = self.block(first);
        // SAFETY: the block is free, so its memory is ours.
        unsafe { block.as_ptr().write(Block(Links::new())) };
        self.heads[first] = order as u8 + 1;
        // What was freed last is the likeliest to be in a cache.
        self.free[order].push_front(block);
    }

    fn block(&self, page: usize) -> Ref<Block> {
        // SAFETY: only called for free blocks, which only this allocator touches.
        unsafe { Ref::from_raw((self.base + page * PAGE_SIZE) as *mut Block) }
            .expect("no page is at 0")
    }
}
