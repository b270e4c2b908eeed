//! The tests all run on this allocator, and so does the kernel.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Counting(AtomicUsize);

#[global_allocator]
static ALLOCATED: Counting = Counting(AtomicUsize::new(0));

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[burrow::test]
fn a_program_can_have_its_own_allocator() {
    let before = ALLOCATED.0.load(Relaxed);
    std::hint::black_box(vec![1_u8; 1 << 20]);
    assert!(ALLOCATED.0.load(Relaxed) - before >= 1 << 20);
}
