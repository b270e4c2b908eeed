//! C's allocator, which is also `std`'s, and the searches of memory that the compiler does not provide.

use burrow::for_libc::HEAP;
use libc::{c_char, c_int, c_void};
use std::alloc::{GlobalAlloc, Layout};
use std::{ptr, slice};

/// What `malloc` promises. It is also room for a block's [`Layout`], which stands just before it.
const ALIGNMENT: usize = 16;

/// Has `get` find room for `size` bytes and their layout.
#[inline(always)]
fn allocate(size: usize, alignment: usize, get: impl FnOnce(Layout) -> *mut u8) -> *mut c_void {
    let whole =
        size.checked_add(alignment).and_then(|size| Layout::from_size_align(size, alignment).ok());
    let Some(layout) = whole else { return ptr::null_mut() };
    let start = get(layout);
    if start.is_null() {
        return start.cast();
    }
    // SAFETY: the first `alignment` bytes have room for the layout.
    unsafe {
        start.add(alignment).cast::<Layout>().sub(1).write(layout);
        start.add(alignment).cast()
    }
}

/// The start and layout of what the heap gave for `block`.
///
/// # Safety
/// `block` must come from [`allocate`].
#[inline(always)]
unsafe fn whole(block: *mut c_void) -> (*mut u8, Layout) {
    // SAFETY: the caller's promise.
    unsafe {
        let layout = block.cast::<Layout>().sub(1).read();
        (block.cast::<u8>().sub(layout.align()), layout)
    }
}

export! {
    fn malloc(size: usize) -> *mut c_void {
        allocate(size, ALIGNMENT, |layout| HEAP.alloc(layout))
    }

    fn calloc(count: usize, size: usize) -> *mut c_void {
        allocate(count.saturating_mul(size), ALIGNMENT, |layout| HEAP.alloc_zeroed(layout))
    }

    fn posix_memalign(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
        block.write(allocate(size, alignment.max(ALIGNMENT), |layout| HEAP.alloc(layout)));
        if block.read().is_null() { libc::ENOMEM } else { 0 }
    }

    fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
        if block.is_null() {
            return malloc(size);
        }
        let (start, old) = whole(block);
        allocate(size, old.align(), |new| HEAP.realloc(start, old, new.size()))
    }

    fn free(block: *mut c_void) {
        if !block.is_null() {
            let (start, layout) = whole(block);
            HEAP.dealloc(start, layout);
        }
    }

    fn memchr(bytes: *const u8, wanted: c_int, len: usize) -> *const u8 {
        (0..len).map(|index| bytes.add(index)).find(|&at| *at == wanted as u8).unwrap_or_default()
    }

    fn memrchr(bytes: *const u8, wanted: c_int, len: usize) -> *const u8 {
        slice::from_raw_parts(bytes, len).iter().rfind(|&&it| it == wanted as u8).map_or(ptr::null(), ptr::from_ref)
    }

    fn strnlen(text: *const c_char, limit: usize) -> usize {
        (0..limit).find(|&index| *text.add(index) == 0).unwrap_or(limit)
    }
}
