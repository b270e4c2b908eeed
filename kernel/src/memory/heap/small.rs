//! Small blocks. Each size class cuts whole pages, its *spans*, into equal blocks, and each core
//! caches free blocks of each class. Go: `mcache`, `mcentral`, `mspan`.
//!
//! The caches belong to cores and not to Ps, so code that has no P allocates just as fast.

use crate::machine::cpu::per_core;
use crate::machine::paging::PAGE_SIZE;
use crate::machine::world::WorldStopped;
use crate::machine::{PerCore, PreemptGuard, Rank, SpinLock};
use crate::memory::frames::Need;
use crate::memory::pages;
use crate::support::list::{Linked, Links, List};
use crate::support::reference::Ref;
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

const GRAIN: usize = 16;
/// Past 256 bytes, each size is the largest of which a span holds so many, or a power of two.
const SIZES: [u16; 27] = [
    16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 336, 400, 448,
    512, 576, 672, 800, 1008, 1344, 2016,
];
const MAX_SIZE: usize = SIZES[SIZES.len() - 1] as usize;
const MAX_ALIGN: usize = 512;
const SPAN: Layout = match Layout::from_size_align(PAGE_SIZE, PAGE_SIZE) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};
const HEADER_AT: usize = PAGE_SIZE - size_of::<Span>();
/// A cache that holds this many bytes of one class gives half of them back.
const CACHE_BYTES: usize = 16 << 10;

/// The class for each size, in grains.
const CLASSES: [u8; MAX_SIZE / GRAIN + 1] = {
    let mut classes = [0; _];
    let mut grains = 1;
    while grains < classes.len() {
        let class = classes[grains - 1];
        classes[grains] =
            if SIZES[class as usize] as usize >= grains * GRAIN { class } else { class + 1 };
        grains += 1;
    }
    classes
};

#[derive(Clone, Copy, PartialEq)]
pub struct Class(usize);

impl Class {
    #[inline(always)]
    pub fn of(layout: Layout) -> Option<Self> {
        let size = match layout.align() {
            ..=GRAIN => layout.size(),
            // Blocks start at the start of a page, so one whose size is a power of two is aligned to it.
            _ => Some(layout.pad_to_align().size().next_power_of_two())
                .filter(|&size| size <= MAX_ALIGN)?,
        };
        CLASSES.get(size.div_ceil(GRAIN)).map(|&class| Self(class.into()))
    }

    #[inline(always)]
    fn size(self) -> usize {
        SIZES[self.0].into()
    }

    fn blocks_per_span(self) -> usize {
        HEADER_AT / self.size()
    }
}

/// A stack of free blocks, linked through their first words.
struct FreeList {
    top: Cell<Option<NonNull<u8>>>,
    len: Cell<usize>,
}

// SAFETY: the list owns its blocks.
unsafe impl Send for FreeList {}

impl FreeList {
    const fn new() -> Self {
        Self { top: Cell::new(None), len: Cell::new(0) }
    }

    /// # Safety
    /// The block must be free, and becomes the list's.
    #[inline(always)]
    unsafe fn push(&self, block: NonNull<u8>) {
        // SAFETY: every block has room for a pointer.
        unsafe { block.cast().write(self.top.replace(Some(block))) };
        self.len.update(|len| len + 1);
    }

    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let block = self.top.get()?;
        // SAFETY: `push` wrote the link.
        self.top.set(unsafe { block.cast().read() });
        self.len.update(|len| len - 1);
        Some(block)
    }
}

/// The last bytes of a span. Its class's lock guards it.
struct Span {
    links: Links<Span>,
    free: FreeList,
}

impl Linked for Span {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

static CACHES: PerCore<[FreeList; SIZES.len()]> =
    per_core!([const { FreeList::new() }; SIZES.len()]);
/// For each class, the spans that have a free block.
static SPANS: [SpinLock<List<Span>>; SIZES.len()] =
    [const { SpinLock::ranked(Rank::Heap, List::new()) }; _];

#[inline(always)]
pub fn take_cached(class: Class) -> Option<NonNull<u8>> {
    CACHES.get(&PreemptGuard::new())[class.0].pop()
}

/// Fills this core's cache with all the free blocks of one span, and takes one.
pub fn refill(class: Class, need: Need) -> Option<NonNull<u8>> {
    let guard = PreemptGuard::new();
    let cache = &CACHES.get(&guard)[class.0];
    // The caller may have moved to this core since it found a cache empty.
    if cache.len.get() == 0 {
        let mut spans = SPANS[class.0].lock();
        if let Some(span) = spans.pop_front() {
            cache.top.swap(&span.free.top);
            cache.len.swap(&span.free.len);
        } else {
            drop(spans);
            let page = pages::allocate(SPAN, need)?;
            // SAFETY: the page is new, and the blocks end before the header.
            unsafe {
                page.add(HEADER_AT)
                    .cast()
                    .write(Span { links: Links::new(), free: FreeList::new() });
                (0..class.blocks_per_span())
                    .rev()
                    .for_each(|index| cache.push(page.add(index * class.size())));
            }
        }
    }
    cache.pop()
}

/// # Safety
/// `block` must be of this class, and must not be used again.
#[inline(always)]
pub unsafe fn free(block: NonNull<u8>, class: Class) {
    let guard = PreemptGuard::new();
    let cache = &CACHES.get(&guard)[class.0];
    // SAFETY: the caller's promise.
    unsafe { cache.push(block) };
    if cache.len.get() * class.size() > CACHE_BYTES {
        give_back(cache, class, cache.len.get() / 2);
    }
}

/// Returns `count` cached blocks to their spans, and frees the spans that this leaves unused.
#[cold]
fn give_back(cache: &FreeList, class: Class, count: usize) {
    let blocks_per_span = class.blocks_per_span();
    let mut spans = SPANS[class.0].lock();
    for block in core::iter::from_fn(|| cache.pop()).take(count) {
        // SAFETY: a block lies in a span, which lives until all its blocks are back.
        unsafe {
            let page = block.sub(block.addr().get() % PAGE_SIZE);
            let span = Ref::<Span>::new(page.add(HEADER_AT).cast());
            span.free.push(block);
            if span.free.len.get() == 1 {
                spans.push_back(span);
            } else if span.free.len.get() == blocks_per_span {
                spans.remove(span);
                pages::free(page, SPAN);
            }
        }
    }
}

pub fn release_caches(stopped: &WorldStopped) {
    for caches in CACHES.iter_stopped(stopped) {
        for (class, cache) in caches.iter().enumerate().filter(|(_, cache)| cache.len.get() > 0) {
            give_back(cache, Class(class), usize::MAX);
        }
    }
}
