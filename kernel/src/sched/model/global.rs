//! The global run queue. It takes what overflows a P, what has yielded or used up its slice, and
//! what is woken by someone who has no P.
//!
//! Go links its goroutines into a list. This is made of arrays, so moving a batch reads no goroutine's
//! record, and no core waits for the lock while another waits for memory.

use super::proc::{self, Held, QUEUE_CAPACITY};
use super::{goroutine::Goroutine, rights::Runnable, trace};
use crate::machine::{PerCore, PreemptGuard, Rank, SpinLock, cpu::per_core};
use crate::support::fifo::Fifo;
use burrow_abi::trace::{Event, Queue};
use core::{cell::Cell, sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed};
use smallvec::SmallVec;

const MAX_URGENT: usize = 64;

#[repr(align(64))]
struct Global {
    queue: SpinLock<Fifo<Runnable>>,
    // These change under the lock, and may be read without it.
    len: AtomicUsize,
    /// How many at the front are [urgent](push_urgent).
    urgent: AtomicUsize,
}

static GLOBAL: Global = Global {
    queue: SpinLock::ranked(Rank::GlobalQueue, Fifo::new()),
    len: AtomicUsize::new(0),
    urgent: AtomicUsize::new(0),
};

/// Takes the memory that the queue keeps for good, so that this is not done while cores wait for its lock.
pub fn init() {
    change(Fifo::reserve_head);
}

#[inline(always)]
fn change<R>(f: impl FnOnce(&mut Fifo<Runnable>) -> R) -> R {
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
fn append(queue: &mut Fifo<Runnable>, g: Runnable) {
    trace::about(&g, |g| Event::Enqueue { g, queue: Queue::Global });
    queue.push_back(g);
    set_owes_wake_up(true);
}

/// Whoever adds a goroutine must then look for an idle P. That is needed only in a narrow race, so a checked
/// build makes sure of it. Returns what the flag was.
#[inline(always)]
pub fn set_owes_wake_up(owes: bool) -> bool {
    static OWES: PerCore<Cell<bool>> = per_core!(Cell::new(false));
    cfg!(debug_assertions) && OWES.get(&PreemptGuard::new()).replace(owes)
}

#[inline(always)]
pub fn push(g: Runnable) {
    change(|queue| append(queue, g));
}

pub fn push_batch(batch: impl Iterator<Item = Runnable>) {
    change(|queue| batch.for_each(|g| append(queue, g)));
}

fn insert(queue: &mut Fifo<Runnable>, index: usize, g: Runnable) {
    trace::emit(|| Event::Enqueue { g: g.id(), queue: Queue::GlobalFront });
    queue.with_head(|head| head.insert(index, g));
}

pub fn push_front(g: Runnable) {
    change(|queue| insert(queue, 0, g));
}

/// Queues goroutines ahead of all but other urgent ones, for a busy P to [take](take_urgent) at its
/// next interrupt. Once many are urgent, the rest go to the back.
pub fn push_urgent(mut batch: impl Iterator<Item = Runnable>) {
    change(|queue| {
        for (index, g) in (GLOBAL.urgent.load(Relaxed)..MAX_URGENT).zip(batch.by_ref()) {
            insert(queue, index, g);
            GLOBAL.urgent.store(index + 1, Relaxed);
        }
        batch.for_each(|g| append(queue, g));
    });
}

pub fn take_urgent() -> Option<SmallVec<[Runnable; MAX_URGENT]>> {
    let take = |queue: &mut Fifo<Runnable>| {
        queue.with_head(|head| head.drain(..GLOBAL.urgent.swap(0, Relaxed)).collect())
    };
    (GLOBAL.urgent.load(Relaxed) > 0).then(|| change(take))
}

/// Call this under the lock, with the number that have left the front.
#[inline(always)]
fn count_taken(count: usize) {
    if let urgent @ 1.. = GLOBAL.urgent.load(Relaxed) {
        GLOBAL.urgent.store(urgent.saturating_sub(count), Relaxed);
    }
}

#[inline(never)]
pub fn pop() -> Option<Runnable> {
    let take_one = |queue: &mut Fifo<Runnable>| {
        count_taken(1);
        queue.with_head(|head| head.pop_front())
    };
    (len() > 0).then(|| change(take_one))?
}

/// Takes this P's share: one to run, and the rest for its ring, which must be empty.
/// Go: `globrunqgetbatch`.
#[inline(never)]
pub fn pop_batch(p: Held) -> Option<Runnable> {
    let take_share = |queue: &mut Fifo<Runnable>| {
        let share = (queue.len() / proc::count() + 1).min(queue.len()).min(QUEUE_CAPACITY / 2);
        count_taken(share);
        queue.with_head(|head| {
            let first = head.pop_front()?;
            let queue = Queue::Local(p.id);
            trace::emit_each(head.range(..share - 1), |g| Event::Enqueue { g: g.id(), queue });
            p.local().push_all(head.drain(..share - 1));
            Some(first)
        })
    };
    (len() > 0).then(|| change(take_share))?
}

/// The queued goroutines. It gives none if a core was stopped in the middle of a change.
///
/// # Safety
/// No other core may run while the result is in use.
pub unsafe fn peek<'a>() -> impl Iterator<Item = &'a Goroutine> {
    // SAFETY: the caller's promise.
    let queue = GLOBAL.queue.try_lock().map(|_| unsafe { &*GLOBAL.queue.value() });
    queue.into_iter().flat_map(Fifo::iter).map(|g| &**g)
}
