//! M: a kernel thread. There is one for each core, and more when some are in blocking calls or
//! GOMAXPROCS is above the number of cores.

use super::goroutine::G;
use super::proc::{Proc, ProcId};
use crate::machine::clock::Nanos;
use crate::machine::context::Context;
use crate::machine::crash::{self, Detail};
use crate::machine::pause::Paused;
use crate::machine::{Pinned, Rank, SpinLock, cpu};
use crate::memory::stack::Stack;
use crate::memory::stack_pool;
use crate::support::list::{Linked, Links, List};
use crate::support::reference::Ref;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;
use core::ptr::NonNull;

const MAX_THREADS: usize = 10_000;
const G0_SIZE: usize = 16 << 10;

/// Valid until the scavenger finds the thread long asleep in the pool.
pub type M = Ref<Thread>;

/// What a waker gives an M that it takes from the pool.
#[derive(Clone, Copy)]
pub(super) struct Assignment {
    pub proc: &'static Proc,
    pub spinning: bool,
}

pub struct Thread {
    pub(super) id: u32,
    /// `None` for m0, whose g0 is the stack that the machine booted on.
    g0: Option<Stack>,

    // For the thread itself, and for whoever has stopped the world.
    pub(super) g0_top: Cell<usize>,
    pub(super) goroutine: Cell<Option<G>>,
    pub(super) proc: Cell<Option<&'static Proc>>,
    pub(super) last_proc: Cell<ProcId>,
    /// It is looking for work to steal, and will not give up before this time.
    pub(super) spinning: Cell<Option<Nanos>>,
    /// Since when its goroutine has not been charged for CPU time.
    pub(super) charged_until: Cell<Nanos>,
    pub(super) call_began: Cell<Nanos>,
    pub(super) on_core_since: Cell<Nanos>,
    /// Where it left off, while it has no core.
    pub(super) context: Context,

    // For whoever took it from the pool, until it wakes.
    pub(super) assignment: Cell<Option<Assignment>>,
    /// The scavenger has seen it in the pool, and it has not been needed since.
    unneeded: Cell<bool>,

    // Under the lock of the cores.
    pub(super) asleep: Cell<bool>,
    /// It was woken before it fell asleep.
    pub(super) woken_early: Cell<bool>,

    /// In the pool, or in line for a core.
    links: Links<Thread>,
}

// SAFETY: the comments on the fields say who may touch each.
unsafe impl Sync for Thread {}

impl Linked for Thread {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

struct Threads {
    /// Oldest first. m0 is not here, since it is older than the heap.
    others: Vec<M>,
    /// The Ms that have nothing to do, the latest first. Go: `sched.midle`.
    pool: List<Thread>,
    next_id: u32,
}

static M0: Thread = Thread::new(0, None);
static THREADS: SpinLock<Threads> =
    SpinLock::ranked(Rank::Threads, Threads { others: Vec::new(), pool: List::new(), next_id: 1 });

impl Thread {
    const fn new(id: u32, g0: Option<Stack>) -> Self {
        Self {
            id,
            g0,
            g0_top: Cell::new(0),
            goroutine: Cell::new(None),
            proc: Cell::new(None),
            last_proc: Cell::new(0),
            spinning: Cell::new(None),
            charged_until: Cell::new(0),
            call_began: Cell::new(0),
            on_core_since: Cell::new(0),
            context: Context::new(),
            assignment: Cell::new(None),
            unneeded: Cell::new(false),
            asleep: Cell::new(g0.is_some()),
            woken_early: Cell::new(false),
            links: Links::new(),
        }
    }

    /// Adds the time up to `now` to its goroutine's CPU time.
    #[inline]
    pub(super) fn charge(&self, now: Nanos) {
        let since = self.charged_until.replace(now);
        if let Some(g) = self.goroutine.get() {
            g.cpu_time.update(|time| time + now.saturating_sub(since));
        }
    }
}

fn m0() -> M {
    // SAFETY: it is static.
    unsafe { Ref::new(NonNull::from(&M0)) }
}

/// Makes the code that is booting m0, and its stack g0.
pub fn become_m0(pin: &Pinned, stack_top: usize) -> M {
    M0.g0_top.set(stack_top);
    set_current(pin, Some(m0()));
    m0()
}

/// The M on this core. An idle core has none.
#[inline(always)]
pub(super) fn try_current(_: &Pinned) -> Option<M> {
    // SAFETY: only `set_current` writes this, and an M on a core is not in the pool.
    unsafe { Ref::from_raw(cpu::thread().cast()) }
}

#[inline(always)]
pub(super) fn current(pin: &Pinned) -> M {
    try_current(pin).expect("only an M gets here")
}

pub(super) fn set_current(pin: &Pinned, m: Option<M>) {
    pin.core().thread.store(Ref::into_raw(m).cast(), core::sync::atomic::Ordering::Relaxed);
}

/// A new M, asleep. It begins at `entry` when it is woken. Go: `newm`.
pub(super) fn create(entry: extern "C" fn() -> !) -> M {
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

/// `m` must go to sleep before the next checkpoint, if it is not asleep already.
pub(super) fn join_pool(m: M) {
    debug_assert!(m.proc.get().is_none() && m.goroutine.get().is_none(), "M{} is not idle", m.id);
    THREADS.lock().pool.push_front(m);
}

pub(super) fn take_from_pool() -> Option<M> {
    THREADS.lock().pool.pop_front().inspect(|m| m.unneeded.set(false))
}

/// How many Ms there are, and how many of them are in the pool.
pub(super) fn counts() -> (usize, usize) {
    let threads = THREADS.lock();
    (threads.others.len() + 1, threads.pool.len())
}

/// Every M, the oldest first.
pub(super) fn all(_: &Paused) -> impl DoubleEndedIterator<Item = M> {
    // SAFETY: nothing else runs, and callers create no M while they look.
    core::iter::once(m0()).chain(unsafe { &(*THREADS.value()).others }.iter().copied())
}

/// Ends pooled Ms beyond those that booted with the cores: all, or those also idle last time.
pub(super) fn release_surplus(pin: &Pinned, _: &Paused, all: bool) {
    let mut threads = THREADS.lock();
    let Threads { others, pool, .. } = &mut *threads;
    let is_surplus = |m: M| m.id as usize >= cpu::count();
    pool.iter().filter(|&m| all && is_surplus(m)).for_each(|m| m.unneeded.set(true));
    others.retain(|&m| {
        let Some(g0) = m.g0.filter(|_| m.unneeded.get()) else { return true };
        pool.remove(m);
        // SAFETY: in a pause, an M in the pool is asleep, and its frames own nothing.
        unsafe {
            stack_pool::give_back(pin, g0);
            drop(Box::from_raw(m.as_ptr()));
        }
        false
    });
    pool.iter().filter(|&m| is_surplus(m)).for_each(|m| m.unneeded.set(true));
}
