//! Pages for the heap, from the host's allocator.

pub mod frames {
    #[derive(Clone, Copy)]
    pub struct Need;
}

pub mod pages {
    use std::alloc::{self, Layout};
    use std::cell::RefCell;
    use std::collections::BTreeMap;
    use std::ptr::NonNull;

    thread_local! {
        /// The blocks that are out.
        pub static TAKEN: RefCell<BTreeMap<usize, Layout>> = RefCell::default();
    }

    /// One call in fifty fails.
    pub fn allocate(layout: Layout, _: super::frames::Need) -> Option<NonNull<u8>> {
        if fastrand::u8(..50) == 0 {
            return None;
        }
        // SAFETY: nobody asks for no pages.
        let block = NonNull::new(unsafe { alloc::alloc(layout) })?;
        TAKEN.with_borrow_mut(|taken| taken.insert(block.addr().get(), layout));
        Some(block)
    }

    pub unsafe fn free(block: NonNull<u8>, layout: Layout) {
        assert_eq!(TAKEN.with_borrow_mut(|taken| taken.remove(&block.addr().get())), Some(layout));
        // SAFETY: it came from `allocate`, with this layout.
        unsafe { alloc::dealloc(block.as_ptr(), layout) }
    }
}
