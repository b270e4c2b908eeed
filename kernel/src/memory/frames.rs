//! Physical memory: who has how much of it, and mapping it.
//!
//! A stack can need a page at any instruction, even under a lock, where nothing can be
//! reclaimed. So memory is never let run out by surprise. When it gets low the core is
//! interrupted to run the scavenger, and a reserve carries it until that can happen. For the same
//! reason, whatever grows while preemption is off must grow in steps far smaller than the reserve.

use super::buddy::{Buddy, Links};
use crate::machine::boot::Handover;
use crate::machine::cpu::{self, Interrupt};
use crate::machine::paging::{self, Access, PAGE_SIZE, PageTables, TableFrames};
use crate::machine::world::WorldStopped;
use crate::machine::{PreemptGuard, Rank, SpinLock, context, crash};
use burrow_abi::MAX_CORES;
use core::ops::Range;
use core::slice;

/// Frames that only the runtime may take.
const RESERVE: usize = 256;
/// The frames of one huge page.
const RUN: usize = 512;
/// Below this, memory is the firmware's, and cores start there.
const LOW_MEMORY_END: usize = 1 << 20;

/// What a frame is used for.
#[derive(Clone, Copy)]
pub enum Use {
    Heap,
    Stack,
    PageTable,
}

/// How far into the reserve a request may reach.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Not at all: the caller can wait for the scavenger, or fail.
    CanWait,
    /// Half way. A panic needs a little memory to say what went wrong, and to unwind.
    Panic,
    /// All the way: the caller is the runtime, with preemption off.
    Urgent,
}

/// Tells whether the caller is a goroutine that is panicking, which only the scheduler knows.
static IS_PANICKING: spin::Once<fn() -> bool> = spin::Once::new();

/// Bytes of physical memory. `in_use` and `free` add up to `total`, and the other four to `in_use`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemStats {
    /// All the RAM that the firmware left to the program.
    pub total: usize,
    /// All that is not free.
    pub in_use: usize,
    /// Held by nothing.
    pub free: usize,
    /// Pages of the heap, with the room that is left in them.
    pub heap: usize,
    /// Pages of stacks, cached ones too, and the table that describes them.
    pub stacks: usize,
    /// The page tables of stacks and large heap blocks.
    pub page_tables: usize,
    /// The program's image and all else that is fixed at boot.
    pub kernel: usize,
}

/// The frame allocator. Counts are in frames.
pub struct Frames {
    buddy: Buddy<'static>,
    /// Each core takes single frames from a run of its own. That is quick, and cores do not wait
    /// for each other while a hypervisor backs new memory. These count as free.
    runs: [Range<usize>; MAX_CORES],
    total: usize,
    free: usize,
    used: [usize; 3],
    /// With fewer free than this, the scavenger runs.
    low_mark: usize,
}

/// The frames and the page tables, which change together.
pub struct Memory {
    pub frames: Frames,
    pub tables: PageTables,
}

static MEMORY: SpinLock<Memory> = SpinLock::ranked(
    Rank::Memory,
    Memory {
        frames: Frames {
            buddy: Buddy::new(&mut [], &mut []),
            runs: [const { 0..0 }; _],
            total: 0,
            free: 0,
            used: [0; 3],
            low_mark: 0,
        },
        // SAFETY: this is the one.
        tables: unsafe { PageTables::new() },
    },
);

/// Runs `f` under the memory lock. The page fault handler takes that lock too, so `f` must not
/// touch the heap's allocator or another goroutine's stack.
pub fn with<R>(f: impl FnOnce(&mut Memory) -> R) -> R {
    context::on_fixed_stack(|| f(&mut MEMORY.lock()))
}

/// Takes over the usable RAM. Returns a page below 1 MiB, mapped for other cores to start in.
pub fn init(handover: &Handover, is_panicking: fn() -> bool) -> usize {
    IS_PANICKING.call_once(|| is_panicking);
    let usable = || handover.free_frames.iter().cloned();
    let high = || usable().map(|pages| pages.start.max(LOW_MEMORY_END / PAGE_SIZE)..pages.end);

    let page_count = usable().map(|pages| pages.end).max().unwrap_or(0);
    let books_size = (page_count * (size_of::<Links>() + 1)).div_ceil(PAGE_SIZE);
    let books_at = high().find(|pages| pages.len() > books_size + RESERVE).map(|pages| pages.start);
    let start_page = usable().flatten().find(|page| (1..0xa0).contains(page));
    let (Some(books_at), Some(start_page)) = (books_at, start_page) else {
        crash::fatal!("out of memory: too little RAM to boot")
    };
    with(|memory| {
        let links = paging::direct(books_at * PAGE_SIZE).cast::<Links>();
        let frames = &mut memory.frames;
        // SAFETY: usable RAM is ours, any bytes make a `Links`, and these pages are never freed.
        frames.buddy = unsafe {
            let heads = slice::from_raw_parts_mut(links.add(page_count).cast(), page_count);
            heads.fill(0);
            Buddy::new(heads, slice::from_raw_parts_mut(links, page_count))
        };
        for mut pages in high() {
            if pages.start == books_at {
                pages.start += books_size;
            }
            frames.free += pages.len();
            frames.buddy.free(pages);
        }
        frames.total = handover.taken_frames + usable().map(|pages| pages.len()).sum::<usize>();
        frames.reset_low_mark();

        let address = start_page * PAGE_SIZE;
        // SAFETY: the page is usable, and was kept from the allocator.
        assert!(unsafe { memory.tables.map(address, address, Access::Code, frames) });
        address
    })
}

impl Frames {
    /// The physical address of `count` consecutive frames.
    pub fn allocate(&mut self, count: usize, purpose: Use, need: Need) -> Option<usize> {
        if !self.can_spare(count, need) {
            return None;
        }
        let first = self.take(count).or_else(|| {
            self.runs.iter_mut().for_each(|run| self.buddy.free(core::mem::take(run)));
            self.take(count)
        })?;
        self.free -= count;
        self.used[purpose as usize] += count;
        if self.is_low() {
            PreemptGuard::new().raise(Interrupt::LowMemory);
        }
        Some(first * PAGE_SIZE)
    }

    #[inline]
    fn take(&mut self, count: usize) -> Option<usize> {
        if count > 1 {
            return self.buddy.allocate(count);
        }
        let run = &mut self.runs[cpu::index()];
        if Range::is_empty(run) {
            *run = self.buddy.allocate_between(1, RUN)?;
        }
        run.next()
    }

    /// # Safety
    /// The frames must have been allocated for `purpose`, and must not be used again.
    pub unsafe fn free(&mut self, physical: usize, count: usize, purpose: Use) {
        self.buddy.free(physical / PAGE_SIZE..physical / PAGE_SIZE + count);
        self.free += count;
        self.used[purpose as usize] -= count;
        self.low_mark = self.low_mark.max(self.fair_low_mark());
    }

    pub fn is_low(&self) -> bool {
        self.free < self.low_mark
    }

    pub fn is_half_free(&self) -> bool {
        self.free > self.total / 2
    }

    pub fn can_spare(&self, count: usize, need: Need) -> bool {
        let kept = match need {
            Need::CanWait => RESERVE,
            Need::Panic => RESERVE / 2,
            Need::Urgent => 0,
        };
        self.free.saturating_sub(kept) >= count
    }

    /// Halves as memory fills with what cannot be reclaimed, so the scavenger never thrashes.
    fn fair_low_mark(&self) -> usize {
        (self.total / 16).min(self.free / 2)
    }

    /// Call this when all that could be reclaimed has been.
    pub fn reset_low_mark(&mut self) {
        self.low_mark = self.fair_low_mark();
    }

    pub fn stats(&self) -> MemStats {
        let [heap, stacks, page_tables] = self.used.map(|frames| frames * PAGE_SIZE);
        let (total, free) = (self.total * PAGE_SIZE, self.free * PAGE_SIZE);
        let in_use = total - free;
        MemStats {
            total,
            in_use,
            free,
            heap,
            stacks,
            page_tables,
            kernel: in_use - heap - stacks - page_tables,
        }
    }
}

impl TableFrames for Frames {
    fn allocate(&mut self) -> Option<usize> {
        self.allocate(1, Use::PageTable, Need::Urgent)
    }

    fn free(&mut self, frame: usize) {
        // SAFETY: the page tables give back only what they took.
        unsafe { self.free(frame, 1, Use::PageTable) }
    }
}

impl Memory {
    /// Maps a new frame at `address`, after `fill` has had it. Returns false if there is none.
    ///
    /// # Safety
    /// The caller must own the address, which must be unmapped and in no TLB.
    #[must_use]
    pub unsafe fn map_new(
        &mut self,
        address: usize,
        purpose: Use,
        fill: impl FnOnce(*mut u8),
    ) -> bool {
        let Some(frame) = self.frames.allocate(1, purpose, Need::Urgent) else { return false };
        fill(paging::direct(frame));
        // SAFETY: the frame is new, and the address is the caller's.
        unsafe {
            let mapped = self.tables.map(address, frame, Access::Data, &mut self.frames);
            if !mapped {
                self.frames.free(frame, 1, purpose);
            }
            mapped
        }
    }

    /// Unmaps pages from [`Self::map_new`] and frees their frames.
    ///
    /// # Safety
    /// Nothing may touch or map these addresses until a stop of the world has ended.
    pub unsafe fn release(&mut self, addresses: Range<usize>, purpose: Use) {
        for address in addresses.step_by(PAGE_SIZE) {
            // SAFETY: the caller's promise.
            unsafe { self.frames.free(self.tables.unmap(address), 1, purpose) };
        }
    }

    pub fn prune(&mut self, stopped: &WorldStopped, addresses: &[Range<usize>]) {
        self.tables.prune(stopped, addresses, &mut self.frames);
    }
}

/// Whether `address` can be read. It takes no lock, so a report may ask.
///
/// # Safety
/// Every other core must have stopped.
pub unsafe fn is_mapped(address: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (*MEMORY.value()).tables.translate(address).is_some() }
}

/// Tries `allocate`, and again after the scavenger has run, if the caller can wait for that.
pub fn or_reclaim<T>(mut allocate: impl FnMut(Need) -> Option<T>) -> Option<T> {
    if cpu::guards() > 0 {
        return allocate(Need::Urgent);
    }
    allocate(Need::CanWait).or_else(|| {
        with(|memory| memory.frames.low_mark = usize::MAX);
        // The interrupt is served as the guard goes.
        PreemptGuard::new().raise(Interrupt::LowMemory);
        allocate(if IS_PANICKING.wait()() { Need::Panic } else { Need::CanWait })
    })
}
