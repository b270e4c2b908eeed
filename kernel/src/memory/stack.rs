//! One stack. Rust's stacks cannot move, so each has a *slot* of addresses to itself, and gains
//! pages as it is touched. From the top down, a slot holds the pages up to the stack's limit,
//! some slack for the runtime, and a guard page. The compiler probes each page of a large frame,
//! so nothing jumps the guard.
//!
//! A stack that has long been idle can be *frozen*: its few live bytes move to the heap and its
//! last page goes. The first touch, by its owner or by a goroutine that borrows from it, brings
//! them back at the same address.

use super::frames::{self, Memory, Need, Use};
use super::touched::{self, Verdict};
use super::{heap, stack_pool};
use crate::machine::crash::{self, Detail, Report};
use crate::machine::paging::PAGE_SIZE;
use crate::machine::trap::PageFault;
use crate::machine::world::WorldStopped;
use crate::support::reference::Ref;
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

/// The limit of a goroutine that asks for no other.
pub const DEFAULT_LIMIT: usize = 256 << 10;
pub const MAX_LIMIT: usize = 1 << 30;
/// Pages past the limit that an interrupt or a lock holder may use, neither of which can fail.
pub(super) const SLACK_PAGES: usize = 4;
/// With more live bytes than this, a copy would save too little.
const MAX_FROZEN_BYTES: usize = 2000;

pub type Stack = Ref<Slot>;

/// What is known about one slot. All zeroes but for `top` is a vacant slot.
pub struct Slot {
    /// Where the stack begins, in the slot's highest page.
    pub(super) top: usize,
    /// The goroutine that runs on it, in the scheduler's terms.
    pub owner: AtomicPtr<()>,
    /// The next slot in a pool. Whoever holds the pool may touch it.
    ///
    /// While the stack has an owner, this and the next two are for a report's search for cycles.
    pub next: Cell<Option<Stack>>,
    pub came_from: Cell<Option<Stack>>,
    pub progress: Cell<u32>,
    /// The live bytes, from when the stack was frozen until its owner runs again. It changes
    /// only with the world stopped, or under the memory lock.
    pub(super) frozen: Cell<Option<NonNull<u8>>>,
    pub(super) frozen_len: Cell<u32>,
    pub(super) limit: AtomicU32,
    /// How many pages are mapped, from the top down. It changes under the memory lock.
    pub(super) pages: AtomicU32,
    /// Its place among the [`touched`] stacks.
    pub(super) touched: touched::Link,
}

impl Slot {
    #[inline]
    pub fn top(&self) -> usize {
        self.top
    }

    pub(super) fn end(&self) -> usize {
        self.top.next_multiple_of(PAGE_SIZE)
    }

    #[inline]
    pub fn pages(&self) -> usize {
        self.pages.load(Relaxed) as usize
    }

    /// How many pages reach down to `address`.
    fn pages_down_to(&self, address: usize) -> usize {
        (self.end() - address).div_ceil(PAGE_SIZE)
    }

    fn frozen_layout(&self) -> Option<Layout> {
        Layout::array::<u8>(self.frozen_len.get() as usize).ok()
    }

    fn frozen_bytes(&self) -> Option<(NonNull<u8>, Layout)> {
        Some((self.frozen.get()?, self.frozen_layout()?))
    }

    /// Maps pages until there are `pages`, or returns false.
    #[must_use]
    pub(super) fn grow(&self, memory: &mut Memory, pages: usize) -> bool {
        touched::add(memory, self);
        (self.pages()..pages).all(|index| {
            let address = self.end() - (index + 1) * PAGE_SIZE;
            let restore = |frame: *mut u8| {
                if let (0, Some((bytes, layout))) = (index, self.frozen_bytes()) {
                    // SAFETY: the bytes came from this part of the page, and the frame is new.
                    unsafe {
                        frame
                            .add(self.top - layout.size() - address)
                            .copy_from(bytes.as_ptr(), layout.size())
                    };
                }
            };
            // SAFETY: the address is this slot's, and was last unmapped with the world stopped.
            let mapped = unsafe { memory.map_new(address, Use::Stack, restore) };
            self.pages.store((index + usize::from(mapped)) as u32, Relaxed);
            mapped
        })
    }

    /// Unmaps all but the top `pages`.
    ///
    /// # Safety
    /// What is in the others must be dead, or copied.
    pub(super) unsafe fn shrink(&self, _: &WorldStopped, pages: usize) {
        if pages < self.pages() {
            let unused = self.end() - self.pages() * PAGE_SIZE..self.end() - pages * PAGE_SIZE;
            // SAFETY: every core flushes before anything touches them again.
            frames::with(|memory| unsafe { memory.release(unused, Use::Stack) });
            self.pages.store(pages as u32, Relaxed);
        }
    }

    /// Gives back the pages below `stack_pointer`.
    ///
    /// # Safety
    /// The stack's owner must have stopped at `stack_pointer`.
    pub unsafe fn trim(&self, stopped: &WorldStopped, stack_pointer: usize) {
        // SAFETY: the target has no red zone, so all below the stack pointer is dead.
        unsafe { self.shrink(stopped, self.pages_down_to(stack_pointer)) };
    }

    /// Freezes the stack if that saves memory. Its owner must call [`Self::thaw`] before it ends.
    ///
    /// # Safety
    /// As for [`Self::trim`]. No device may be reading or writing the stack.
    pub unsafe fn freeze(&self, stopped: &WorldStopped, stack_pointer: usize) -> Verdict {
        let live = self.top - stack_pointer;
        if self.pages() == 0 || live > MAX_FROZEN_BYTES {
            return Verdict::Finished;
        }
        // There is a copy already if a borrower's touch brought the page back.
        self.free_copy(self.frozen.take());
        let Some(bytes) = Layout::array::<u8>(live).ok().and_then(heap::allocate) else {
            return Verdict::VisitAgain;
        };
        // SAFETY: the live bytes are mapped, nothing runs, and after the copy the page can go.
        unsafe {
            bytes.as_ptr().copy_from(stack_pointer as *const u8, live);
            self.shrink(stopped, 0);
        }
        self.frozen.set(Some(bytes));
        self.frozen_len.set(live as u32);
        Verdict::Finished
    }

    /// Call this before the owner runs again, if the scavenger has visited the stack. It undoes any
    /// freezing without the cost of a page fault, and puts the stack back on the scavenger's list.
    pub fn thaw(&self) {
        if self.frozen.get().is_some() || !self.touched.is_listed() {
            let copy = frames::with(|memory| self.grow(memory, 1).then(|| self.frozen.take()));
            self.free_copy(copy.unwrap_or_else(|| out_of_memory()));
        }
    }

    fn free_copy(&self, copy: Option<NonNull<u8>>) {
        if let Some((bytes, layout)) = copy.zip(self.frozen_layout()) {
            // SAFETY: `freeze` allocated it so, and it has been taken from the slot.
            unsafe { heap::free(bytes, layout) };
        }
    }
}

pub(super) fn out_of_memory() -> ! {
    super::out_of_memory(format_args!("a page of stack"))
}

/// Grows the stack that `fault` touched, or reports its overflow. False if it touched none.
pub fn handle_fault(fault: PageFault) -> bool {
    /// A stack that is already deep will likely go deeper, so it gains up to this many at once.
    const MAX_PAGES_AHEAD: usize = 64;
    let Some(stack) = stack_pool::containing(fault.address) else { return false };
    let limit = stack.limit.load(Relaxed) as usize;
    let limit_pages = limit.div_ceil(PAGE_SIZE);
    let needed = stack.pages_down_to(fault.address);
    if needed > limit_pages + if fault.was_guarded { SLACK_PAGES } else { 0 } {
        crash::report(&|report| {
            let (sp, top) = (fault.stack_pointer, stack.end());
            report.line(format_args!("runtime: goroutine stack exceeds {limit}-byte limit"));
            report.line(format_args!("runtime: sp={sp:#x} stack=[{:#x}, {top:#x}]", top - limit));
            report.headline(format_args!("fatal error: stack overflow"));
            report.describe(Detail::Current);
        });
    }
    let wanted = limit_pages.min(needed + MAX_PAGES_AHEAD.min(needed / 4));
    let grown = frames::with(|memory| {
        let ahead = memory.frames.can_spare(2 * MAX_PAGES_AHEAD, Need::CanWait);
        stack.grow(memory, if ahead { wanted.max(needed) } else { needed })
    });
    if grown { true } else { out_of_memory() }
}

/// Reads any memory for a report, frozen stacks too, and never faults.
pub struct Peeker {
    /// The page that was last found mapped. A walk up a stack stays long in each.
    known_page: Cell<usize>,
}

impl Peeker {
    /// No other core runs during a report.
    pub fn new(_: &Report) -> Self {
        Self { known_page: Cell::new(usize::MAX) }
    }

    pub fn while_stopped(_: &WorldStopped) -> Self {
        Self { known_page: Cell::new(usize::MAX) }
    }

    pub fn word(&self, address: usize) -> Option<usize> {
        if !address.is_multiple_of(size_of::<usize>()) {
            return None;
        }
        // SAFETY: nothing else runs.
        let source = if self.known_page.get() == address / PAGE_SIZE
            || unsafe { frames::is_mapped(address) }
        {
            self.known_page.set(address / PAGE_SIZE);
            address as *const u8
        } else {
            let stack = stack_pool::containing(address)?;
            let (bytes, layout) = stack.frozen_bytes()?;
            let offset = address
                .checked_sub(stack.top - layout.size())
                .filter(|&offset| offset < layout.size())?;
            bytes.as_ptr().wrapping_add(offset)
        };
        // SAFETY: the word is mapped and aligned.
        Some(unsafe { ptr::read_volatile(source.cast()) })
    }
}
