//! Heap blocks of whole pages. A block is consecutive frames where there are any. Where free
//! memory is in pieces, it is a *window*: scattered frames mapped side by side. So one block can
//! be as large as all free RAM. A block changes size by mapping frames, and not by copying them.

use super::WINDOWS;
use super::frames::{self, Frames, Memory, Need, Use};
use crate::machine::paging::{self, Access, DIRECT_MAP, PAGE_SIZE, TABLE_SPAN};
use crate::machine::world::WorldStopped;
use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Where the search for the next window starts. The memory lock guards it.
static NEXT_WINDOW: AtomicUsize = AtomicUsize::new(WINDOWS.start);
static HAS_CLOSED_WINDOWS: AtomicBool = AtomicBool::new(false);
/// A window has shrunk since the world last stopped, so the addresses after its end may be in a TLB.
static HAS_SHRUNK_WINDOWS: AtomicBool = AtomicBool::new(false);

pub fn count(layout: Layout) -> usize {
    layout.pad_to_align().size().div_ceil(PAGE_SIZE)
}

pub fn allocate(layout: Layout, need: Need) -> Option<NonNull<u8>> {
    let count = count(layout);
    let address = frames::with(|memory| {
        let physical = allocate_skewed(&mut memory.frames, layout, need)
            .or_else(|| memory.frames.allocate(count, Use::Heap, need));
        physical.map(paging::direct).or_else(|| open_window(memory, count, layout.align(), need))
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

fn open_window(memory: &mut Memory, count: usize, align: usize, need: Need) -> Option<*mut u8> {
    if !memory.frames.can_spare(count + tables_for(count), need) {
        return None;
    }
    let start = find_addresses(memory, count * PAGE_SIZE, align)?;
    // SAFETY: `find_addresses` gave us the range.
    unsafe { fill(memory, start..start + count * PAGE_SIZE) };
    Some(start as *mut u8)
}

/// The most page tables that mapping `count` pages side by side can take.
fn tables_for(count: usize) -> usize {
    const UPPER_LEVELS: usize = 2;
    2 * (count.div_ceil(TABLE_SPAN / PAGE_SIZE) + UPPER_LEVELS)
}

/// Maps new frames, which the caller has counted.
///
/// # Safety
/// The addresses must be the caller's, unmapped and in no TLB.
unsafe fn fill(memory: &mut Memory, addresses: Range<usize>) {
    for address in addresses.step_by(PAGE_SIZE) {
        // SAFETY: the caller's promise.
        assert!(unsafe { memory.map_new(address, Use::Heap, |_| {}) }, "the frames were counted");
    }
}

/// Makes a block `new` pages long without copying it. It moves if the addresses after it are taken.
///
/// # Safety
/// `block` must come from [`allocate`] with `layout`. If this succeeds, it must not be used again.
pub unsafe fn grow(
    block: NonNull<u8>,
    layout: Layout,
    new: usize,
    need: Need,
) -> Option<NonNull<u8>> {
    let (from, old) = (block.addr().get(), count(layout));
    let (old_size, new_size) = (old * PAGE_SIZE, new.checked_mul(PAGE_SIZE)?);
    frames::with(|memory| {
        if !memory.frames.can_spare(new - old + tables_for(new), need) {
            return None;
        }
        let mut start = from;
        if !may_extend(memory, from + old_size..from + new_size) {
            // With as much room again behind it, a block that grows in small steps seldom moves.
            start = find_addresses(memory, 2 * new_size, layout.align())?;
            // SAFETY: the caller gives up the old addresses, and the new ones are free.
            unsafe { remap(memory, from, start, old_size) };
        }
        // SAFETY: these addresses are free, by one test or the other.
        unsafe { fill(memory, start + old_size..start + new_size) };
        NonNull::new(start as *mut u8)
    })
}

/// Whether the block that ends where `more` starts may have those addresses too. A window has its
/// last page table to itself.
fn may_extend(memory: &Memory, more: Range<usize>) -> bool {
    WINDOWS.contains(&more.start)
        && WINDOWS.contains(&more.end)
        && !HAS_SHRUNK_WINDOWS.load(Relaxed)
        && are_free(memory, more.start.next_multiple_of(TABLE_SPAN)..more.end)
}

/// Moves the frames of a block to other addresses. The caller has counted the page tables.
///
/// # Safety
/// Nothing may touch the block at `from` again, and the addresses at `to` must be free.
unsafe fn remap(memory: &mut Memory, from: usize, to: usize, size: usize) {
    let is_window = WINDOWS.contains(&from);
    HAS_CLOSED_WINDOWS.fetch_or(is_window, Relaxed);
    for offset in (0..size).step_by(PAGE_SIZE) {
        let Memory { frames, tables } = memory;
        // SAFETY: the caller's promise. A window's addresses stay taken until `prune_windows`.
        let mapped = unsafe {
            let old = from + offset;
            let frame = if is_window { tables.unmap(old) } else { old - DIRECT_MAP };
            tables.map(to + offset, frame, Access::Data, frames)
        };
        assert!(mapped, "the page tables were counted");
    }
}

fn find_addresses(memory: &Memory, size: usize, align: usize) -> Option<usize> {
    let step = align.max(TABLE_SPAN);
    let next = NEXT_WINDOW.load(Relaxed).next_multiple_of(step);
    let first = WINDOWS.start.next_multiple_of(step);
    let mut candidates =
        (next..WINDOWS.end - size).step_by(step).chain((first..WINDOWS.end - size).step_by(step));
    let start = candidates.find(|&start| are_free(memory, start..start + size))?;
    NEXT_WINDOW.store(start + size, Relaxed);
    Some(start)
}

/// Addresses are free if no page table covers them. Tables go only with the world stopped, so such
/// addresses are in no TLB either.
fn are_free(memory: &Memory, addresses: Range<usize>) -> bool {
    !addresses.step_by(TABLE_SPAN).any(|address| memory.tables.has_table(address))
}

/// # Safety
/// `block` must come from [`allocate`] with as many pages, and must not be used again.
pub unsafe fn free(block: NonNull<u8>, layout: Layout) {
    // SAFETY: the caller's promise.
    unsafe { truncate(block, layout, 0) }
}

/// Frees all but the first `kept` pages of a block.
///
/// # Safety
/// `block` must come from [`allocate`] with `layout`, and the other pages must not be used again.
pub unsafe fn truncate(block: NonNull<u8>, layout: Layout, kept: usize) {
    let (address, count) = (block.addr().get() + kept * PAGE_SIZE, count(layout) - kept);
    // SAFETY: the caller's promise. A window's addresses stay taken until `prune_windows`.
    frames::with(|memory| unsafe {
        if WINDOWS.contains(&address) {
            memory.release(address..address + count * PAGE_SIZE, Use::Heap);
            HAS_CLOSED_WINDOWS.store(true, Relaxed);
            HAS_SHRUNK_WINDOWS.fetch_or(kept > 0, Relaxed);
        } else {
            memory.frames.free(address - DIRECT_MAP, count, Use::Heap);
        }
    });
}

/// Frees the page tables, and so the addresses, of the windows that have been freed.
pub fn prune_windows(stopped: &WorldStopped) {
    if HAS_CLOSED_WINDOWS.swap(false, Relaxed) {
        frames::with(|memory| memory.prune(stopped, &[WINDOWS]));
        HAS_SHRUNK_WINDOWS.store(false, Relaxed);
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
