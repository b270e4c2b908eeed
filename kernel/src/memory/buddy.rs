//! A buddy allocator of page numbers. A free block of order `n` has `2^n` pages and is aligned to
//! its size. Its buddy is the other half of the block one order up.
//!
//! Its lists are kept beside the pages and not in them. The first touch of a page is slow,
//! above all under a hypervisor, and must not happen under the memory lock.
#![deny(unsafe_code)]

use core::ops::Range;

/// The largest block is 1 GiB.
const ORDERS: usize = 19;
const NONE: u32 = u32::MAX;

/// The neighbours of a free block in the list of its order.
#[derive(Clone, Copy, Default)]
pub struct Links {
    previous: u32,
    next: u32,
}

pub struct Buddy<'a> {
    /// For each page: 1 more than the order of the free block that starts there, else 0.
    heads: &'a mut [u8],
    links: &'a mut [Links],
    /// The first free block of each order.
    lists: [u32; ORDERS],
}

impl<'a> Buddy<'a> {
    /// Both have an entry for each page, and `heads` must be zeroed. No page is free yet.
    pub const fn new(heads: &'a mut [u8], links: &'a mut [Links]) -> Self {
        Self { heads, links, lists: [NONE; ORDERS] }
    }

    /// The first of `count` consecutive pages, aligned to `count` rounded up to a power of two.
    pub fn allocate(&mut self, count: usize) -> Option<usize> {
        Some(self.allocate_between(count, count)?.start)
    }

    /// Up to `most` pages from the smallest free block that has `least`.
    pub fn allocate_between(&mut self, least: usize, most: usize) -> Option<Range<usize>> {
        let smallest = least.next_power_of_two().ilog2() as usize;
        let order = (smallest..ORDERS).find(|&order| self.lists[order] != NONE)?;
        let first = self.lists[order] as usize;
        self.unlink(first, order);
        let end = first + most.min(1 << order);
        self.free(end..first + (1 << order));
        Some(first..end)
    }

    /// None of the pages may be free already.
    pub fn free(&mut self, mut pages: Range<usize>) {
        while !pages.is_empty() {
            let order = pages.start.trailing_zeros().min(pages.len().ilog2()) as usize;
            let order = order.min(ORDERS - 1);
            self.merge(pages.start, order);
            pages.start += 1 << order;
        }
    }

    fn merge(&mut self, mut first: usize, mut order: usize) {
        while order < ORDERS - 1 && self.heads.get(first ^ 1 << order) == Some(&(order as u8 + 1)) {
            self.unlink(first ^ 1 << order, order);
            first &= !(1 << order);
            order += 1;
        }
        // It goes in front: what was freed last is the likeliest to be in a cache.
        let next = core::mem::replace(&mut self.lists[order], first as u32);
        self.heads[first] = order as u8 + 1;
        self.links[first] = Links { previous: NONE, next };
        if next != NONE {
            self.links[next as usize].previous = first as u32;
        }
    }

    fn unlink(&mut self, first: usize, order: usize) {
        let Links { previous, next } = self.links[first];
        self.heads[first] = 0;
        match previous {
            NONE => self.lists[order] = next,
            _ => self.links[previous as usize].next = next,
        }
        if next != NONE {
            self.links[next as usize].previous = previous;
        }
    }
}
