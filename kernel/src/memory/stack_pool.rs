//! Where stacks come from, and where they go. Mapping a page costs far more than running a short
//! goroutine, so a stack keeps its pages for its next owner until the scavenger takes them.

use super::frames::{self, Need, Use};
use super::stack::{self, DEFAULT_LIMIT, MAX_LIMIT, SLACK_PAGES, Slot, Stack};
use super::{SLOT_TABLES, STACKS, touched};
use crate::machine::cpu::per_core;
use crate::machine::paging::PAGE_SIZE;
use crate::machine::world::WorldStopped;
use crate::machine::{PerCore, PreemptGuard, Rank, SpinLock};
use crate::support::reference::{AtomicRef, Ref};
use core::cell::Cell;
use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

/// The largest limit in each size of slot.
const LIMITS: [usize; 4] = [DEFAULT_LIMIT, 4 << 20, 64 << 20, MAX_LIMIT];
const REGION_SIZE: usize = (STACKS.end - STACKS.start) / LIMITS.len();
const TABLE_SIZE: usize = 1 << 36;
/// The most stacks that a core keeps to itself.
const CACHE_SIZE: usize = 64;

/// A list of slots. Only its holder changes it, but anyone may read its size.
struct FreeList {
    top: AtomicRef<Slot>,
    len: AtomicUsize,
}

impl FreeList {
    const fn new() -> Self {
        Self { top: AtomicRef::none(), len: AtomicUsize::new(0) }
    }

    #[inline]
    fn push(&self, stack: Stack) {
        stack.next.set(self.top.load(Relaxed));
        self.top.store(Some(stack), Relaxed);
        self.len.store(self.len.load(Relaxed) + 1, Relaxed);
    }

    #[inline]
    fn pop(&self) -> Option<Stack> {
        let stack = self.top.load(Relaxed)?;
        self.top.store(stack.next.get(), Relaxed);
        self.len.store(self.len.load(Relaxed) - 1, Relaxed);
        Some(stack)
    }
}

struct FreeLists {
    /// Slots with pages.
    warm: FreeList,
    /// Slots with none.
    vacant: FreeList,
}

/// The slots of one size, side by side.
struct Region {
    start: usize,
    /// An odd number of pages, so that the tops of stacks spread over the sets of a TLB.
    stride: usize,
    table: usize,
    /// How many slots have ever been used. It grows under the lock.
    len: AtomicUsize,
    lists: SpinLock<FreeLists>,
}

static REGIONS: [Region; LIMITS.len()] =
    [Region::new(0), Region::new(1), Region::new(2), Region::new(3)];
/// Warm stacks with the default limit.
static CACHES: PerCore<FreeList> = per_core!(FreeList::new());

impl Region {
    const fn new(index: usize) -> Self {
        const GUARD_PAGES: usize = 1;
        Self {
            start: STACKS.start + index * REGION_SIZE,
            stride: ((LIMITS[index] / PAGE_SIZE + SLACK_PAGES + GUARD_PAGES) | 1) * PAGE_SIZE,
            table: SLOT_TABLES + index * TABLE_SIZE,
            len: AtomicUsize::new(0),
            lists: SpinLock::ranked(
                Rank::StackPool,
                FreeLists { warm: FreeList::new(), vacant: FreeList::new() },
            ),
        }
    }

    fn containing(address: usize) -> Option<&'static Self> {
        REGIONS.get(address.checked_sub(STACKS.start)? / REGION_SIZE)
    }

    fn of(stack: Stack) -> &'static Self {
        Self::containing(stack.top).expect("every stack is in a region")
    }

    fn entry(&self, index: usize) -> *mut Slot {
        (self.table as *mut Slot).wrapping_add(index)
    }

    fn slot(&self, index: usize) -> Option<Stack> {
        // SAFETY: the entries below `len` are written and stay for good. `Slot` says who may touch what.
        (index < self.len.load(Acquire))
            .then(|| unsafe { Ref::new(NonNull::new_unchecked(self.entry(index))) })
    }

    /// A slot with no more than `max_pages` mapped.
    fn take(&self, max_pages: usize) -> Option<Stack> {
        let lists = self.lists.lock();
        let warm_fits =
            lists.warm.top.load(Relaxed).is_some_and(|stack| stack.pages() <= max_pages);
        if warm_fits { lists.warm.pop() } else { lists.vacant.pop().or_else(|| self.extend()) }
    }

    /// Adds a slot. The caller holds the lock.
    fn extend(&self) -> Option<Stack> {
        const CACHE_LINE: usize = 64;
        let index = self.len.load(Relaxed);
        let end = self.start + (index + 1) * self.stride;
        let table_mapped = (self.entry(index) as usize).next_multiple_of(PAGE_SIZE);
        // SAFETY: the table grows one page at a time, and is never unmapped.
        let extend_table =
            || frames::with(|memory| unsafe { memory.map_new(table_mapped, Use::Stack, |_| {}) });
        if end > self.start + REGION_SIZE
            || self.entry(index + 1) as usize > table_mapped && !extend_table()
        {
            return None;
        }
        let slot = Slot {
            // If all stacks began at one offset in their pages, they would share a few cache sets.
            top: end - index % 8 * CACHE_LINE,
            owner: AtomicPtr::new(ptr::null_mut()),
            next: Cell::new(None),
            came_from: Cell::new(None),
            progress: Cell::new(0),
            frozen: Cell::new(None),
            frozen_len: Cell::new(0),
            limit: AtomicU32::new(0),
            pages: AtomicU32::new(0),
            touched: touched::Link::new(),
        };
        // SAFETY: the entry is mapped, and nobody reads it until `len` covers it.
        unsafe { self.entry(index).write(slot) };
        self.len.store(index + 1, Release);
        self.slot(index)
    }
}

/// A stack with the default limit.
#[inline]
pub fn take_default(guard: &PreemptGuard) -> Stack {
    CACHES
        .get(guard)
        .pop()
        .or_else(|| take(DEFAULT_LIMIT, 1))
        .unwrap_or_else(|| stack::out_of_memory())
}

/// A stack that may grow to `limit`, unless memory is too short to start more goroutines.
pub fn try_take(limit: usize) -> Option<Stack> {
    frames::or_reclaim(|need| {
        // Those that were started before this one need room to go on.
        let has_room = frames::with(|memory| {
            memory.frames.can_spare(memory.frames.stats().total / PAGE_SIZE / 32, Need::CanWait)
        });
        (has_room || need == Need::Urgent).then(|| take(limit, 1))?
    })
}

/// A stack with all its pages, for the runtime's own use. It has no owner.
pub fn take_fixed(size: usize) -> Stack {
    take(size, size / PAGE_SIZE)
        .unwrap_or_else(|| super::out_of_memory(format_args!("a stack for an M or a core")))
}

#[inline(never)]
fn take(limit: usize, pages: usize) -> Option<Stack> {
    let region = &REGIONS[LIMITS.iter().position(|&largest| limit <= largest)?];
    // A page that is mapped never faults, so more than this would hide an overflow.
    let stack = region.take(limit.div_ceil(PAGE_SIZE))?;
    stack.limit.store(limit as u32, Relaxed);
    if stack.pages() < pages && !frames::with(|memory| stack.grow(memory, pages)) {
        region.lists.lock().vacant.push(stack);
        return None;
    }
    Some(stack)
}

/// # Safety
/// Nothing may use the stack again, and it must not be frozen.
#[inline]
pub unsafe fn give_back(guard: &PreemptGuard, stack: Stack) {
    stack.owner.store(ptr::null_mut(), Relaxed);
    let cache = CACHES.get(guard);
    if stack.limit.load(Relaxed) as usize == DEFAULT_LIMIT && cache.len.load(Relaxed) < CACHE_SIZE {
        cache.push(stack);
    } else {
        Region::of(stack).lists.lock().warm.push(stack);
    }
}

/// How many stacks `core` has cached.
pub fn cached_on(core: usize) -> usize {
    CACHES.of(core).len.load(Relaxed)
}

/// The stack whose slot holds `address`.
pub fn containing(address: usize) -> Option<Stack> {
    let region = Region::containing(address)?;
    region.slot((address - region.start) / region.stride)
}

/// The addresses of a stack's whole slot.
pub(super) fn addresses(stack: Stack) -> Range<usize> {
    stack.end() - Region::of(stack).stride..stack.end()
}

/// Takes the pages of up to `budget` unused stacks. Returns whether none is left.
pub fn release_warm(stopped: &WorldStopped, budget: usize) -> bool {
    let cached = CACHES.iter().flat_map(|cache| core::iter::from_fn(|| cache.pop()));
    let pooled =
        REGIONS.iter().flat_map(|region| core::iter::from_fn(|| region.lists.lock().warm.pop()));
    let release = |&stack: &Stack| {
        // SAFETY: a stack in a list has no owner.
        unsafe { stack.shrink(stopped, 0) };
        // Its page tables go when it is visited.
        frames::with(|memory| touched::add(memory, &stack));
        Region::of(stack).lists.lock().vacant.push(stack);
    };
    cached.chain(pooled).take(budget).inspect(release).count() < budget
}

/// Every slot that has ever been used.
pub fn all() -> impl Iterator<Item = Stack> {
    REGIONS.iter().rev().flat_map(|region| (0..).map_while(|index| region.slot(index)))
}
