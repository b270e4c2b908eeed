//! The global run queue. It takes what overflows a P, what has used up its slice, and what is
//! woken by someone who has no P.

use super::goroutine::{G, Goroutine};
use super::proc::{self, Held, QUEUE_CAPACITY};
use super::trace;
use crate::machine::{Rank, SpinLock};
use crate::support::list::List;
use burrow_abi::trace::{Event, Queue};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

#[repr(align(64))]
struct Global {
    queue: SpinLock<List<Goroutine>>,
    /// The length, for a look without the lock.
    len: AtomicUsize,
}

static GLOBAL: Global =
    Global { queue: SpinLock::ranked(Rank::GlobalQueue, List::new()), len: AtomicUsize::new(0) };

#[inline(always)]
fn change<R>(f: impl FnOnce(&mut List<Goroutine>) -> R) -> R {
    let mut queue = GLOBAL.queue.lock();
    let result = f(&mut queue);
    GLOBAL.len.store(queue.len(), Relaxed);
    result
}

#[inline(always)]
pub fn len() -> usize {
    GLOBAL.len.load(Relaxed)
}

#[inline]
pub fn push(g: G) {
    change(|queue| {
        trace::emit(move || Event::Enqueue { g: g.id(), queue: Queue::Global });
        queue.push_back(g);
    });
}

pub fn push_front(g: G) {
    change(|queue| {
        trace::emit(|| Event::Enqueue { g: g.id(), queue: Queue::GlobalFront });
        queue.push_front(g);
    });
}

pub fn push_batch(batch: List<Goroutine>) {
    change(|queue| {
        trace::emit_each(batch.iter(), |g| Event::Enqueue { g: g.id(), queue: Queue::Global });
        queue.append(batch);
    });
}

#[inline]
pub fn pop() -> Option<G> {
    (len() > 0).then(|| change(List::pop_front))?
}

/// Takes this P's share: one to run, and the rest for its ring, which must be empty.
/// Go: `globrunqgetbatch`.
#[inline]
pub fn pop_batch(p: Held) -> Option<G> {
    let take_share = |queue: &mut List<Goroutine>| {
        let share = (queue.len() / proc::count() + 1).min(QUEUE_CAPACITY / 2);
        let first = queue.pop_front()?;
        core::iter::from_fn(|| queue.pop_front()).take(share - 1).for_each(|g| p.push_back(g));
        Some(first)
    };
    (len() > 0).then(|| change(take_share))?
}

/// # Safety
/// No other core may run while the result is in use.
pub unsafe fn peek() -> impl Iterator<Item = G> {
    // SAFETY: the caller's promise.
    unsafe { &*GLOBAL.queue.value() }.iter().take(len())
}
