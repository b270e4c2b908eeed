//! The global allocator. A block's size picks one of three sources:
//!
//! | Size | Source | Lock |
//! |---|---|---|
//! | Up to 2 KiB | [`small`]: a per-core cache for each size class | None |
//! | Up to 32 KiB | [`medium`]: arenas run by `linked_list_allocator` | The arenas' |
//! | Larger | [`pages`] | The memory lock |

mod medium;
mod small;

use super::frames::{self, Need};
use super::pages;
use crate::machine::world::WorldStopped;
use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};

/// A smaller block is copied when it grows, which is quicker than making page tables for it.
const LEAST_REMAPPED: usize = 128 << 10;

pub struct Heap;

/// With `std`, the program chooses the global allocator. The default one calls `malloc`, which ends here.
#[cfg_attr(target_os = "none", global_allocator)]
pub static HEAP: Heap = Heap;

#[cfg_attr(target_os = "none", alloc_error_handler)]
fn allocation_failed(layout: Layout) -> ! {
    super::out_of_memory(format_args!("{} bytes", layout.size()))
}

/// The global allocator, for the runtime's hot paths: with a constant layout, it inlines.
#[inline(always)]
pub fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    small::Class::of(layout).and_then(small::take_cached).or_else(|| allocate_uncached(layout))
}

#[inline(never)]
fn allocate_uncached(layout: Layout) -> Option<NonNull<u8>> {
    frames::or_reclaim(|need: Need| match small::Class::of(layout) {
        Some(class) => small::refill(class, need),
        None if medium::holds(layout) => medium::allocate(layout, need),
        None => pages::allocate(layout, need),
    })
}

/// # Safety
/// `block` must come from [`allocate`] with this layout, and must not be used again.
#[inline(always)]
pub unsafe fn free(block: NonNull<u8>, layout: Layout) {
    // SAFETY: the layout picks the same source as it did for `allocate`.
    unsafe {
        match small::Class::of(layout) {
            Some(class) => small::free(block, class),
            None if medium::holds(layout) => medium::free(block, layout),
            None => pages::free(block, layout),
        }
    }
}

fn is_pages(layout: Layout) -> bool {
    small::Class::of(layout).is_none() && !medium::holds(layout)
}

/// Gives back the memory that is only being kept for reuse.
pub fn release_caches(stopped: &WorldStopped) {
    small::release_caches(stopped);
    medium::release_spare();
}

// SAFETY: each source hands out disjoint blocks that fit their layouts.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        allocate(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { free(NonNull::new_unchecked(block), layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a valid size, and a block with the old layout.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            if is_pages(old) && is_pages(new) {
                let (block, count) = (NonNull::new_unchecked(block), pages::count(new));
                if count < pages::count(old) {
                    pages::truncate(block, old, count);
                }
                if count <= pages::count(old) {
                    return block.as_ptr();
                } else if old.size() >= LEAST_REMAPPED {
                    let grown = frames::or_reclaim(|need| pages::grow(block, old, count, need));
                    return grown.map_or(ptr::null_mut(), NonNull::as_ptr);
                }
            } else if small::Class::of(old).is_some_and(|old| small::Class::of(new) == Some(old)) {
                return block;
            }
            let moved = self.alloc(new);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(old.size()));
                self.dealloc(block, old);
            }
            moved
        }
    }
}
