//! The page tables. All cores share one address space.

use crate::machine::world::WorldStopped;
use core::ops::Range;
use core::sync::atomic::{Ordering::Release, fence};
use x86_64::registers::control::Cr3;
use x86_64::structures::paging::mapper::CleanUp;
use x86_64::structures::paging::page_table::PageTableEntry;
use x86_64::structures::paging::{
    FrameDeallocator, Mapper, OffsetPageTable, Page, PageTable, PageTableFlags, PageTableIndex,
    PhysFrame, Size4KiB, Translate,
};
use x86_64::{PhysAddr, VirtAddr};

pub const PAGE_SIZE: usize = 4096;
/// The addresses that one lowest-level table covers.
pub const TABLE_SPAN: usize = 512 * PAGE_SIZE;
/// All RAM, and at least the first 4 GiB, is mapped from this address.
pub const DIRECT_MAP: usize = 0xffff_8000_0000_0000;

#[inline]
pub const fn direct(physical: usize) -> *mut u8 {
    (DIRECT_MAP + physical) as *mut u8
}

/// What a page is mapped for.
#[derive(Clone, Copy)]
pub enum Access {
    Data,
    Code,
    /// A device's registers, which must not be cached.
    Device,
}

/// Where the tables themselves get their frames, by physical address.
pub trait TableFrames {
    fn allocate(&mut self) -> Option<usize>;
    fn free(&mut self, frame: usize);
}

/// The right to change the page tables.
pub struct PageTables(());

impl PageTables {
    /// # Safety
    /// There must be only one.
    pub const unsafe fn new() -> Self {
        Self(())
    }

    fn mapper(&mut self) -> OffsetPageTable<'_> {
        // SAFETY: all RAM is in the direct map, and `&mut self` keeps other writers out.
        unsafe { OffsetPageTable::new(&mut *table(root()), VirtAddr::new(DIRECT_MAP as u64)) }
    }

    /// Maps a page that is not mapped. Returns false if a table was needed and there is no frame.
    ///
    /// # Safety
    /// The caller must own the frame and the address, and no TLB may hold the address.
    #[must_use]
    pub unsafe fn map(
        &mut self,
        address: usize,
        physical: usize,
        access: Access,
        frames: &mut impl TableFrames,
    ) -> bool {
        use PageTableFlags as Flags;
        let parent = Flags::PRESENT | Flags::WRITABLE | Flags::ACCESSED;
        // Setting these now spares the CPU a locked write to the entry at the first touch.
        let data = parent | Flags::DIRTY | Flags::NO_EXECUTE;
        let flags = match access {
            Access::Data => data,
            Access::Code => data - Flags::NO_EXECUTE,
            Access::Device => data | Flags::NO_CACHE | Flags::WRITE_THROUGH,
        };
        // Other cores walk the tables with no lock, so what an entry points to must be complete
        // before the entry is written. The crate's own mapper clears a new table only afterwards.
        let publish = |entry: &mut PageTableEntry, physical: usize, flags| {
            fence(Release);
            entry.set_addr(PhysAddr::new(physical as u64), flags);
        };
        // SAFETY: only called for tables, and `&mut self` keeps other writers out.
        let entry =
            |physical, index: PageTableIndex| unsafe { &mut (&mut *table(physical))[index] };
        let page = page(address);
        let mut level = root();
        for index in [page.p4_index(), page.p3_index(), page.p2_index()] {
            let entry = entry(level, index);
            if entry.is_unused() {
                let Some(new) = frames.allocate() else { return false };
                // SAFETY: the frame is new.
                unsafe { table(new).write_bytes(0, 1) };
                publish(entry, new, parent);
            }
            level = entry.addr().as_u64() as usize;
        }
        let entry = entry(level, page.p1_index());
        assert!(entry.is_unused(), "{address:#x} is mapped twice");
        publish(entry, physical, flags);
        true
    }

    /// Unmaps a page and returns its frame. TLBs may hold the page until the world has next been stopped.
    ///
    /// # Safety
    /// Until then, nothing may touch the address or map it again.
    pub unsafe fn unmap(&mut self, address: usize) -> usize {
        let (frame, flush) = self.mapper().unmap(page(address)).expect("the page is mapped");
        flush.ignore();
        frame.start_address().as_u64() as usize
    }

    /// Frees the tables in `ranges` that map nothing.
    ///
    /// A CPU remembers where tables are, and may walk them for an access that it only guesses at. A
    /// core that is halted does so whenever an interrupt wakes it. So every core flushes before this
    /// returns, and anyone can be given the frames.
    pub fn prune(
        &mut self,
        stopped: &WorldStopped,
        ranges: &[Range<usize>],
        frames: &mut impl TableFrames,
    ) {
        let mut frames = Frames { owner: frames, has_freed: false };
        for range in ranges {
            let pages = Page::range_inclusive(page(range.start), page(range.end - 1));
            // SAFETY: no table is shared between addresses.
            unsafe { self.mapper().clean_up_addr_range(pages, &mut frames) };
        }
        if frames.has_freed {
            stopped.flush_every_core();
        }
    }

    /// Whether a lowest-level table covers `address`, even an empty one.
    pub fn has_table(&self, address: usize) -> bool {
        let page = page(address);
        let descend = |physical, index: PageTableIndex| {
            // SAFETY: `physical` is a table, and `&self` keeps writers out.
            let entry = unsafe { &(&*table(physical))[index] };
            (!entry.is_unused()).then(|| entry.addr().as_u64() as usize)
        };
        [page.p4_index(), page.p3_index(), page.p2_index()]
            .into_iter()
            .try_fold(root(), descend)
            .is_some()
    }

    /// The physical address behind `address`.
    pub fn translate(&mut self, address: usize) -> Option<usize> {
        let physical = self.mapper().translate_addr(VirtAddr::try_new(address as u64).ok()?)?;
        Some(physical.as_u64() as usize)
    }
}

fn root() -> usize {
    Cr3::read().0.start_address().as_u64() as usize
}

fn table(physical: usize) -> *mut PageTable {
    direct(physical).cast()
}

fn page(address: usize) -> Page<Size4KiB> {
    Page::containing_address(VirtAddr::new(address as u64))
}

struct Frames<'a, F> {
    owner: &'a mut F,
    has_freed: bool,
}

impl<F: TableFrames> FrameDeallocator<Size4KiB> for Frames<'_, F> {
    unsafe fn deallocate_frame(&mut self, frame: PhysFrame) {
        self.has_freed = true;
        self.owner.free(frame.start_address().as_u64() as usize);
    }
}
