//! Heap blocks of whole pages. A block is consecutive frames where there are any. Where free
//! memory is in pieces, it is a *window*: scattered frames mapped side by side. So one block can
//! be as large as all free RAM.

use super::WINDOWS;
use super::frames::{self, Frames, Memory, Need, Use};
use crate::machine::paging::{self, Access, DIRECT_MAP, PAGE_SIZE, TABLE_SPAN};
use crate::machine::pause::Paused;
use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Where the search for the next window starts. The memory lock guards it.
static NEXT_WINDOW: AtomicUsize = AtomicUsize::new(WINDOWS.start);
static HAS_CLOSED_WINDOWS: AtomicBool = AtomicBool::new(false);

pub fn count(layout: Layout) -> usize {
    layout.pad_to_align().size().div_ceil(PAGE_SIZE)
}

pub fn allocate(layout: Layout, need: Need) -> Option<NonNull<u8>> {
    let count = count(layout);
    let address = frames::with(|memory| {
        let physical = allocate_skewed(&mut memory.frames, layout, need)
            .or_else(|| memory.frames.allocate(count, Use::Heap, need));
        physical.map(paging::direct).or_else(|| open_window(memory, count, layout.align()))
    });
    NonNull::new(address?)
}

/// The frame allocator aligns large blocks to their size. Two of them would then compete for the
/// same sets of each cache and TLB, and a copy between them would miss at every step. So while
/// there is memory to spare, each starts a few pages further in than the last.
fn allocate_skewed(frames: &mut Frames, layout: Layout, need: Need) -> Option<usize> {
    const LEAST_PAGES: usize = 32;
    const SKEWS: usize = 15;
    static BLOCKS: AtomicUsize = AtomicUsize::new(0);
    let count = count(layout);
    if count < LEAST_PAGES || layout.align() > PAGE_SIZE || !frames.is_half_free() {
        return None;
    }
    let skew = 1 + BLOCKS.fetch_add(1, Relaxed) % SKEWS;
    let physical = frames.allocate(skew + count, Use::Heap, need)?;
    // SAFETY: these frames are new, and not part of the block.
    unsafe { frames.free(physical, skew, Use::Heap) };
    Some(physical + skew * PAGE_SIZE)
}

fn open_window(memory: &mut Memory, count: usize, align: usize) -> Option<*mut u8> {
    let tables = count.div_ceil(TABLE_SPAN / PAGE_SIZE);
    if !memory.frames.can_spare(count + 2 * tables) {
        return None;
    }
    let start = find_addresses(memory, count * PAGE_SIZE, align)?;
    for page in 0..count {
        // SAFETY: `find_addresses` gave us the range.
        let mapped = unsafe { memory.map_new(start + page * PAGE_SIZE, Use::Heap, |_| {}) };
        assert!(mapped, "the frames were counted");
    }
    Some(start as *mut u8)
}

/// Addresses are free if no page table covers them. Tables go only in a pause, so such
/// addresses are in no TLB either.
fn find_addresses(memory: &Memory, size: usize, align: usize) -> Option<usize> {
    let step = align.max(TABLE_SPAN);
    let next = NEXT_WINDOW.load(Relaxed).next_multiple_of(step);
    let first = WINDOWS.start.next_multiple_of(step);
    let mut candidates =
        (next..WINDOWS.end - size).step_by(step).chain((first..WINDOWS.end - size).step_by(step));
    let is_free = |&start: &usize| {
        !(start..start + size).step_by(TABLE_SPAN).any(|address| memory.tables.has_table(address))
    };
    candidates.find(is_free).inspect(|start| NEXT_WINDOW.store(start + size, Relaxed))
}

/// # Safety
/// `block` must come from [`allocate`] with as many pages, and must not be used again.
pub unsafe fn free(block: NonNull<u8>, layout: Layout) {
    let (address, count) = (block.as_ptr() as usize, count(layout));
    // SAFETY: the caller's promise. A window's addresses stay taken until `prune_windows`.
    frames::with(|memory| unsafe {
        if WINDOWS.contains(&address) {
            memory.release(address..address + count * PAGE_SIZE, Use::Heap);
            HAS_CLOSED_WINDOWS.store(true, Relaxed);
        } else {
            memory.frames.free(address - DIRECT_MAP, count, Use::Heap);
        }
    });
}

/// Frees the page tables, and so the addresses, of the windows that have been freed.
pub fn prune_windows(paused: &Paused) {
    if HAS_CLOSED_WINDOWS.swap(false, Relaxed) {
        frames::with(|memory| memory.prune(paused, WINDOWS));
    }
}

/// Maps `size` bytes of a device for good.
///
/// # Safety
/// The range must belong to a device that the caller drives.
pub unsafe fn map_device(physical: usize, size: usize, access: Access) -> NonNull<u8> {
    let offset = physical % PAGE_SIZE;
    let address = frames::with(|memory| {
        let start = find_addresses(memory, offset + size, PAGE_SIZE)?;
        // SAFETY: the addresses are free, and the device is the caller's.
        let map = |at| unsafe {
            memory.tables.map(start + at, physical - offset + at, access, &mut memory.frames)
        };
        (0..offset + size).step_by(PAGE_SIZE).all(map).then_some(start + offset)
    });
    address
        .and_then(|address| NonNull::new(address as *mut u8))
        .unwrap_or_else(|| super::out_of_memory(format_args!("page tables for a device")))
}
