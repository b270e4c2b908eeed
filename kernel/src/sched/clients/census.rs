//! Finding every goroutine. There is no list of them to keep up: each has a stack, or is in a queue.

use crate::memory::{stack::Stack, stack_pool};
use crate::sched::model::goroutine::Goroutine;
use crate::sched::model::{custom, global, proc};
use core::sync::atomic::Ordering::Relaxed;

/// The goroutine that `stack` belongs to.
///
/// # Safety
/// No other core may run while the result is in use.
pub unsafe fn owner<'a>(stack: Stack) -> Option<&'a Goroutine> {
    // SAFETY: a goroutine gives up its stack before it is freed.
    unsafe { stack.owner.load(Relaxed).cast::<Goroutine>().as_ref() }
}

/// # Safety
/// No other core may run while the result is in use.
pub unsafe fn all<'a>() -> impl Iterator<Item = &'a Goroutine> {
    // SAFETY: the caller's promise.
    unsafe {
        let after = |id| (custom::get()?.peek)(id);
        let with_policy = core::iter::successors(after(0), move |g| after(g.id()));
        let queued =
            proc::all().flat_map(|p| p.queue.peek()).chain(global::peek()).chain(with_policy);
        stack_pool::all().filter_map(|stack| owner(stack)).chain(queued.filter(|g| g.is_new()))
    }
}
