//! Making Ms, and the pool in which those with nothing to do sleep. Go: `sched.midle`.

use super::thread::{M, Thread, m0};
use crate::machine::crash::{self, Detail};
use crate::machine::{PreemptGuard, Rank, SpinLock, cpu, world::WorldStopped};
use crate::memory::stack_pool;
use crate::support::{list::List, reference::Ref};
use alloc::{boxed::Box, vec::Vec};
use core::ptr::NonNull;

const MAX_THREADS: usize = 10_000;
const G0_SIZE: usize = 16 << 10;

struct Threads {
    /// Oldest first. m0 is not here, since it is older than the heap.
    others: Vec<M>,
    /// The Ms that have nothing to do, the latest first.
    pool: List<Thread>,
    next_id: u32,
}

static THREADS: SpinLock<Threads> =
    SpinLock::ranked(Rank::Threads, Threads { others: Vec::new(), pool: List::new(), next_id: 1 });

/// A new M, asleep. It begins at `entry` when it is woken. Go: `newm`.
pub fn create(entry: extern "C" fn() -> !) -> M {
    let g0 = stack_pool::take_fixed(G0_SIZE);
    let mut threads = THREADS.lock();
    if threads.others.len() + 1 == MAX_THREADS {
        crash::report(&|report| {
            report.line(format_args!("runtime: program exceeds {MAX_THREADS}-thread limit"));
            report.line(format_args!("fatal error: thread exhaustion"));
            report.describe(Detail::Current);
        });
    }
    let thread = Box::leak(Box::new(Thread::new(threads.next_id, Some(g0))));
    threads.next_id = threads.next_id.wrapping_add(1);
    thread.g0_top.set(g0.top());
    // SAFETY: the stack is new. The thread lives until `release_surplus` finds it in the pool.
    let m = unsafe {
        thread.context.prepare(g0.top(), entry);
        Ref::new(NonNull::from(thread))
    };
    threads.others.push(m);
    m
}

/// `m` must go to sleep before the next safepoint, if it is not asleep already.
pub fn join(m: M) {
    debug_assert!(m.proc.get().is_none() && m.goroutine_id().is_none(), "M{} is not idle", m.id);
    THREADS.lock().pool.push_front(m);
}

pub fn take() -> Option<M> {
    THREADS.lock().pool.pop_front().inspect(|m| m.unneeded.set(false))
}

/// How many Ms there are, and how many of them are in the pool.
pub fn counts() -> (usize, usize) {
    let threads = THREADS.lock();
    (threads.others.len() + 1, threads.pool.len())
}

/// Every M, the oldest first.
pub fn all(_: &WorldStopped) -> impl DoubleEndedIterator<Item = M> {
    // SAFETY: nothing else runs, and callers create no M while they look.
    core::iter::once(m0()).chain(unsafe { &(*THREADS.value()).others }.iter().copied())
}

/// Frees the Ms in the pool that were made after boot. Unless `all` is set, an M must also have been
/// in the pool at the last call, and ever since.
pub fn release_surplus(guard: &PreemptGuard, _: &WorldStopped, all: bool) {
    let mut threads = THREADS.lock();
    let Threads { others, pool, .. } = &mut *threads;
    let is_surplus = |m: M| m.id as usize >= cpu::count();
    pool.iter().filter(|&m| all && is_surplus(m)).for_each(|m| m.unneeded.set(true));
    others.retain(|&m| {
        let Some(g0) = m.g0.filter(|_| m.unneeded.get()) else { return true };
        pool.remove(m);
        // SAFETY: with the world stopped, an M in the pool is asleep, and its frames own nothing.
        unsafe {
            stack_pool::give_back(guard, g0);
            drop(Box::from_raw(m.as_ptr()));
        }
        false
    });
    pool.iter().filter(|&m| is_surplus(m)).for_each(|m| m.unneeded.set(true));
}
