//! The global run queue. It takes what overflows a P, what has yielded or used up its slice, and
//! what is woken by someone who has no P.
//!
//! Go links its goroutines into a list. This is an array, so that moving a batch touches none of
//! them, and the lock is held for no cache miss of theirs.

use super::goroutine::G;
use super::proc::{self, Held, QUEUE_CAPACITY};
use super::trace;
use crate::machine::{Rank, SpinLock};
use crate::support::shrink::smaller_buffer;
use alloc::collections::VecDeque;
use burrow_abi::trace::{Event, Queue};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

#[repr(align(64))]
struct Global {
    queue: SpinLock<VecDeque<G>>,
    /// The length, for a look without the lock.
    len: AtomicUsize,
}

static GLOBAL: Global = Global {
    queue: SpinLock::ranked(Rank::GlobalQueue, VecDeque::new()),
    len: AtomicUsize::new(0),
};

#[inline(always)]
fn change<R>(f: impl FnOnce(&mut VecDeque<G>) -> R) -> R {
    let mut queue = GLOBAL.queue.lock();
    let result = f(&mut queue);
    GLOBAL.len.store(queue.len(), Relaxed);
    result
}

#[inline(always)]
pub fn len() -> usize {
    GLOBAL.len.load(Relaxed)
}

#[inline(always)]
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

pub fn push_batch(batch: impl Iterator<Item = G>) {
    change(|queue| {
        let old = queue.len();
        queue.extend(batch);
        trace::emit_each(queue.range(old..), |g| Event::Enqueue {
            g: g.id(),
            queue: Queue::Global,
        });
    });
}

#[inline(never)]
pub fn pop() -> Option<G> {
    (len() > 0).then(|| change(VecDeque::pop_front))?
}

/// Takes this P's share: one to run, and the rest for its ring, which must be empty.
/// Go: `globrunqgetbatch`.
#[inline(never)]
pub fn pop_batch(p: Held) -> Option<G> {
    let take_share = |queue: &mut VecDeque<G>| {
        let share = (queue.len() / proc::count() + 1).min(queue.len()).min(QUEUE_CAPACITY / 2);
        let first = queue.pop_front()?;
        let local = Queue::Local(p.id);
        trace::emit_each(queue.range(..share - 1), |g| Event::Enqueue { g: g.id(), queue: local });
        p.local().push_all(queue.drain(..share - 1));
        Some(first)
    };
    (len() > 0).then(|| change(take_share))?
}

/// Gives back memory if most of it is unused.
pub fn shrink() {
    change(|queue| {
        if let Some(mut smaller) = smaller_buffer(queue.len(), QUEUE_CAPACITY, queue.capacity()) {
            smaller.extend(queue.drain(..));
            *queue = smaller.into();
        }
    });
}

/// Nothing, if a core was stopped in the middle of a change.
///
/// # Safety
/// No other core may run while the result is in use.
pub unsafe fn peek() -> impl Iterator<Item = G> {
    // SAFETY: the caller's promise.
    GLOBAL
        .queue
        .try_lock()
        .map(|_| unsafe { &*GLOBAL.queue.value() })
        .into_iter()
        .flatten()
        .copied()
}
