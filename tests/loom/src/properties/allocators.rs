use super::for_seeds;
use crate::machine::{PreemptGuard, cpu, world::World};
use crate::memory::buddy::Buddy;
use crate::memory::frames::Need;
use crate::memory::heap::{medium, small};
use crate::memory::pages;
use std::alloc::Layout;
use std::ptr::NonNull;
use std::slice;

/// The model is a flag for each page. A request must succeed exactly if an aligned block is free.
#[test]
fn the_buddy_allocator_matches_a_bitmap() {
    for_seeds(30, || {
        let pages = fastrand::usize(200..600);
        let (mut heads, mut links) = (vec![0; pages], vec![Default::default(); pages]);
        let (mut buddy, mut is_free) = (Buddy::new(&mut heads, &mut links), vec![false; pages]);
        // As in a firmware's map, there is a hole, which is never freed.
        let hole = fastrand::usize(..pages - 3);
        let mut taken = vec![0..hole, hole + 3..pages];
        for _ in 0..2000 {
            if taken.is_empty() || fastrand::bool() {
                let least = fastrand::usize(1..=1 << fastrand::u8(..8));
                let (most, align) = (least << fastrand::u8(..3), least.next_power_of_two());
                let fits = is_free.chunks_exact(align).any(|block| !block.contains(&false));
                let block = if least == most {
                    buddy.allocate(least).map(|first| first..first + least)
                } else {
                    buddy.allocate_between(least, most)
                };
                assert_eq!(block.is_some(), fits);
                if let Some(block) = block {
                    assert!(block.start.is_multiple_of(align));
                    assert!((least..=most).contains(&block.len()));
                    assert!(is_free[block.clone()].iter_mut().all(std::mem::take));
                    taken.push(block);
                }
            } else {
                let block = taken.swap_remove(fastrand::usize(..taken.len()));
                is_free[block.clone()].fill(true);
                buddy.free(block);
            }
        }
    });
}

/// Blocks are aligned, lie in pages that were taken, keep their bytes, and all go back in the end.
#[test]
fn heap_blocks_are_disjoint_and_return_their_pages() {
    for_seeds(10, || {
        let mut live = Vec::new();
        let largest = fastrand::u8(5..=15);
        for step in 0..20_000 {
            cpu::INDEX.set(fastrand::usize(..cpu::COUNT));
            if live.is_empty() || fastrand::u32(..20_000) > step {
                let size = fastrand::usize(1..=1 << fastrand::u8(..=largest));
                let align = if fastrand::u8(..4) == 0 { 1 << fastrand::u8(..12) } else { 8 };
                live.extend(Block::new(Layout::from_size_align(size, align).unwrap()));
            } else {
                live.swap_remove(fastrand::usize(..live.len()));
            }
            if fastrand::u32(..5000) == 0 {
                release_caches();
            }
        }
        drop(live);
        release_caches();
        assert_eq!(pages::TAKEN.with_borrow(|taken| taken.len()), 0);
    });
}

fn release_caches() {
    World::new().stop(&PreemptGuard, small::release_caches);
    medium::release_spare();
}

struct Block {
    start: NonNull<u8>,
    layout: Layout,
    filling: u8,
}

impl Block {
    fn new(layout: Layout) -> Option<Self> {
        let start = match small::Class::of(layout) {
            Some(class) => small::take_cached(class).or_else(|| small::refill(class, Need)),
            None => medium::holds(layout).then(|| medium::allocate(layout, Need))?,
        }?;
        let address = start.addr().get();
        assert!(address.is_multiple_of(layout.align()), "{layout:?} is at {address:#x}");
        pages::TAKEN.with_borrow(|taken| {
            let (first, pages) = taken.range(..=address).next_back().unwrap();
            assert!(address + layout.size() <= first + pages.size());
        });
        let filling = fastrand::u8(..);
        // SAFETY: the block is ours.
        unsafe { start.write_bytes(filling, layout.size()) };
        Some(Self { start, layout, filling })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let Self { start, layout, filling } = *self;
        // SAFETY: the block is ours, and goes back to where it came from.
        unsafe {
            let bytes = slice::from_raw_parts(start.as_ptr(), layout.size());
            assert!(bytes == vec![filling; layout.size()], "{layout:?} was overwritten");
            match small::Class::of(layout) {
                Some(class) => small::free(start, class),
                None => medium::free(start, layout),
            }
        }
    }
}
