//! Medium blocks, from `linked_list_allocator`. It takes time in proportion to the holes in its
//! heap, so there are many small heaps, the *arenas*, each with room for only a few holes.

use crate::machine::paging::PAGE_SIZE;
use crate::machine::{Rank, SpinLock};
use crate::memory::frames::Need;
use crate::memory::pages;
use crate::support::list::{Linked, Links, List};
use crate::support::reference::Ref;
use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use core::ptr::NonNull;
use linked_list_allocator::Heap;

const MAX_SIZE: usize = 32 << 10;
const ARENA_SIZE: usize = 256 << 10;
/// Aligned to its size, so that a block's address leads to its arena.
const ARENA: Layout = match Layout::from_size_align(ARENA_SIZE, ARENA_SIZE) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// The first bytes of an arena. The lock of [`ARENAS`] guards it.
struct Arena {
    links: Links<Arena>,
    is_open: Cell<bool>,
    heap: RefCell<Heap>,
}

impl Linked for Arena {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

struct Arenas {
    /// The arenas that have not refused a block since they last got one back.
    open: List<Arena>,
    /// One empty arena, so that a block that comes and goes does not take an arena with it.
    spare: Option<Ref<Arena>>,
}

static ARENAS: SpinLock<Arenas> =
    SpinLock::ranked(Rank::Heap, Arenas { open: List::new(), spare: None });

/// For a layout that is too large to be small. Whole pages are better had as pages.
pub fn holds(layout: Layout) -> bool {
    layout.size() <= MAX_SIZE
        && layout.align() < PAGE_SIZE
        && !layout.size().is_multiple_of(PAGE_SIZE)
}

pub fn allocate(layout: Layout, need: Need) -> Option<NonNull<u8>> {
    let mut arenas = ARENAS.lock();
    loop {
        let arena = match arenas.open.pop_front().or_else(|| arenas.spare.take()) {
            Some(arena) => arena,
            None => new_arena(need)?,
        };
        let block = arena.heap.borrow_mut().allocate_first_fit(layout).ok();
        arena.is_open.set(block.is_some());
        if block.is_some() {
            arenas.open.push_front(arena);
            return block;
        }
    }
}

fn new_arena(need: Need) -> Option<Ref<Arena>> {
    let header = pages::allocate(ARENA, need)?.cast::<Arena>();
    // SAFETY: the pages are new. The heap gets all that follows the header.
    unsafe {
        let heap = Heap::new(header.add(1).as_ptr().cast(), ARENA_SIZE - size_of::<Arena>());
        header.write(Arena {
            links: Links::new(),
            is_open: Cell::new(false),
            heap: RefCell::new(heap),
        });
        Some(Ref::new(header))
    }
}

/// # Safety
/// `block` must come from [`allocate`] with this layout, and must not be used again.
pub unsafe fn free(block: NonNull<u8>, layout: Layout) {
    let mut arenas = ARENAS.lock();
    // SAFETY: the block lies in an arena, which lives until all its blocks are back.
    let arena = unsafe { Ref::<Arena>::new(block.sub(block.addr().get() % ARENA_SIZE).cast()) };
    // SAFETY: the caller's promise.
    unsafe { arena.heap.borrow_mut().deallocate(block, layout) };
    if !arena.is_open.replace(true) {
        arenas.open.push_back(arena);
    }
    if arena.heap.borrow().used() == 0 {
        arenas.open.remove(arena);
        arenas.replace_spare(Some(arena));
    }
}

pub fn release_spare() {
    ARENAS.lock().replace_spare(None);
}

impl Arenas {
    fn replace_spare(&mut self, spare: Option<Ref<Arena>>) {
        if let Some(old) = NonNull::new(Ref::into_raw(core::mem::replace(&mut self.spare, spare))) {
            // SAFETY: a spare arena is empty and in no list.
            unsafe { pages::free(old.cast(), ARENA) };
        }
    }
}
