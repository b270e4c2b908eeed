//! C's allocator, over the one heap, and the searches of memory that the compiler does not provide.
//! Rust's own allocations go straight to the heap.

use libc::{c_char, c_int, c_void};
use std::alloc::{self, Layout};
use std::{ptr, slice};

/// What `malloc` promises. It is also room for a block's [`Layout`], which stands just before it.
const ALIGNMENT: usize = 16;

fn allocate(size: usize, alignment: usize) -> *mut c_void {
    let alignment = alignment.max(ALIGNMENT);
    let whole =
        size.checked_add(alignment).and_then(|size| Layout::from_size_align(size, alignment).ok());
    let Some(layout) = whole else { return ptr::null_mut() };
    // SAFETY: the size is not zero, and the first `alignment` bytes have room for the layout.
    unsafe {
        let start = alloc::alloc(layout);
        if start.is_null() {
            return start.cast();
        }
        start.add(alignment).cast::<Layout>().sub(1).write(layout);
        start.add(alignment).cast()
    }
}

export! {
    fn malloc(size: usize) -> *mut c_void {
        allocate(size, ALIGNMENT)
    }

    fn calloc(count: usize, size: usize) -> *mut c_void {
        let block = allocate(count.saturating_mul(size), ALIGNMENT);
        if !block.is_null() {
            block.write_bytes(0, count * size);
        }
        block
    }

    fn posix_memalign(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
        block.write(allocate(size, alignment));
        if block.read().is_null() { libc::ENOMEM } else { 0 }
    }

    fn realloc(old: *mut c_void, size: usize) -> *mut c_void {
        let new = allocate(size, ALIGNMENT);
        if !old.is_null() && !new.is_null() {
            let layout = old.cast::<Layout>().sub(1).read();
            new.copy_from_nonoverlapping(old, size.min(layout.size() - layout.align()));
            free(old);
        }
        new
    }

    fn free(block: *mut c_void) {
        if !block.is_null() {
            let layout = block.cast::<Layout>().sub(1).read();
            alloc::dealloc(block.cast::<u8>().sub(layout.align()), layout);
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
