//! P: the right to run goroutines. There are GOMAXPROCS of them.

use super::counters::{self, Counter};
use super::cut_in::{self, CutIn};
use super::runq::{self, RunQueue};
use super::thread::{self, M};
use super::{
    custom, global, goroutine::Goroutine, rights::Runnable, settings, slice::Slice, timer::Timers,
    trace,
};
use crate::machine::{PreemptGuard, clock, cpu, world::WorldStopped};
use alloc::boxed::Box;
use burrow_abi::MAX_PROCS;
use burrow_abi::trace::{Event, Queue, Release};
use core::{cell::Cell, ops::Deref, sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed};
use spin::Once;

pub const QUEUE_CAPACITY: usize = 256;

pub type ProcId = u16;

#[repr(C, align(64))]
pub struct Proc {
    // For anyone.
    /// How many goroutines it has begun to run. A thief that sees this move leaves `runnext` alone.
    pub switches: Counter,
    pub queue: RunQueue<Goroutine, QUEUE_CAPACITY>,
    pub timers: Timers,
    pub id: ProcId,
    /// How many of those did not come from `runnext`.
    pub schedtick: Counter,
    /// How many blocking calls have begun on it.
    pub calls: Counter,
    /// The core that its M was last on.
    pub core: AtomicUsize,

    // For the M that holds it.
    is_held: Cell<bool>,
    slice: Slice,
    cut_in: CutIn,
}

// SAFETY: only the M that holds a P, or is taking or leaving it, touches the last three fields.
unsafe impl Sync for Proc {}

/// A P is never freed. One that `gomaxprocs` removes keeps its timers, which still fire.
static PROCS: [Once<Box<Proc>>; MAX_PROCS] = [const { Once::new() }; _];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// GOMAXPROCS.
#[inline]
pub fn count() -> usize {
    COUNT.load(Relaxed)
}

/// Call this only while no other core runs.
pub fn set_count(count: usize) {
    for (id, slot) in (0..).zip(&PROCS[..count]) {
        slot.call_once(|| {
            Box::new(Proc {
                switches: Counter::new(),
                queue: RunQueue::new(),
                timers: Timers::new(),
                id,
                schedtick: Counter::new(),
                calls: Counter::new(),
                core: AtomicUsize::new(0),
                is_held: Cell::new(false),
                slice: Slice::new(settings::slice()),
                cut_in: CutIn::default(),
            })
        });
    }
    COUNT.store(count, Relaxed);
}

#[inline]
pub fn get(id: ProcId) -> &'static Proc {
    PROCS[usize::from(id)].get().expect("the P exists")
}

/// Every P, removed ones too.
pub fn all() -> impl Iterator<Item = &'static Proc> {
    PROCS.iter().map_while(|slot| Some(&**slot.get()?))
}

pub fn in_service() -> impl Iterator<Item = &'static Proc> {
    all().take(count())
}

/// The P of the M on this core.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    proc: &'static Proc,
    pub guard: &'a PreemptGuard,
}

#[inline(always)]
pub fn held(guard: &PreemptGuard) -> Option<Held<'_>> {
    held_by(guard, thread::try_current(guard)?)
}

/// Like [`held`], for a caller that has the M on this core at hand.
#[inline(always)]
pub fn held_by(guard: &PreemptGuard, m: M) -> Option<Held<'_>> {
    Some(Held { proc: m.proc.get()?, guard })
}

/// Gives `p`, which nobody holds, to the M on this core. Go: `acquirep`.
pub fn acquire<'a>(guard: &'a PreemptGuard, m: M, p: &'static Proc) -> Held<'a> {
    debug_assert!(m.proc.get().is_none(), "M{} takes a second P", m.id);
    assert!(!p.is_held.replace(true), "P{} has two Ms", p.id);
    m.proc.set(Some(p));
    m.last_proc.set(p.id);
    p.core.store(cpu::index(), Relaxed);
    trace::emit(|| Event::ProcStart { p: p.id });
    let (p, now) = (Held { proc: p, guard }, clock::now());
    p.begin_slice(now);
    if custom::get().is_some() {
        // A goroutine that is back from a call goes on only if the policy picks it.
        p.slice.ends.set(now);
    }
    if p.queue.is_empty() {
        cut_in::note_no_work(p, now);
    }
    p
}

/// Takes its P, if any, from `m`. Go: `releasep`.
pub fn release(m: M, why: Release) -> Option<&'static Proc> {
    let p = m.proc.get()?;
    trace::emit(|| Event::ProcStop { p: p.id, m: m.id, why });
    p.is_held.set(false);
    m.proc.take()
}

impl Proc {
    /// Empties its queue, in running order.
    pub fn drain(&self, _: &WorldStopped) -> impl Iterator<Item = Runnable> {
        // SAFETY: nobody else runs.
        let ring = core::iter::from_fn(|| unsafe { self.queue.owner() }.pop());
        self.queue.take_next().into_iter().chain(ring)
    }

    /// Ends its slice, and makes the next a usual one.
    pub fn end_slice(&self, _: &WorldStopped) {
        self.slice.ends.set(0);
        self.slice.length.set(settings::slice());
    }
}

impl Deref for Held<'_> {
    type Target = Proc;

    #[inline(always)]
    fn deref(&self) -> &Proc {
        self.proc
    }
}

impl<'a> Held<'a> {
    #[inline(always)]
    pub fn slice(self) -> &'a Slice {
        &self.proc.slice
    }

    #[inline(always)]
    pub(super) fn cut_in(self) -> &'a CutIn {
        &self.proc.cut_in
    }

    #[inline(always)]
    pub fn begin_slice(self, now: clock::Nanos) {
        cut_in::note_new_slice(self, now);
        self.slice.began.set(now);
        self.slice.ends.set(now + self.slice.length.get());
    }

    #[inline(always)]
    pub fn local(self) -> runq::Owner<'a, Goroutine, QUEUE_CAPACITY> {
        // SAFETY: one M holds a P, and the guard keeps it held.
        unsafe { self.proc.queue.owner() }
    }

    /// Makes `g` the next to run here. The one that was goes to the back of the ring.
    #[inline(always)]
    pub fn push_next(self, g: Runnable) {
        trace::about(&g, move |g| Event::Enqueue { g, queue: Queue::Next(self.proc.id) });
        if let Some(displaced) = self.local().replace_next(g) {
            self.push_back(displaced);
        }
    }

    /// Adds `g` to the back of the ring, which overflows if it is full. Go: `runqput`.
    #[inline]
    pub fn push_back(self, g: Runnable) {
        let left = if self.local().is_full() { self.overflow(g) } else { Some(g) };
        if let Some(g) = left {
            trace::about(&g, move |g| Event::Enqueue { g, queue: Queue::Local(self.proc.id) });
            self.local().push(g);
        }
    }

    /// Moves the older half of a full ring, and then `g`, to the global queue. If a thief has made
    /// room first, it gives `g` back. Go: `runqputslow`.
    #[cold]
    fn overflow(self, g: Runnable) -> Option<Runnable> {
        let mut local = self.local();
        let Some(half) = local.take_half_if_full() else { return Some(g) };
        counters::here(self.guard).overflows.add(1);
        trace::emit(|| Event::Overflow { count: QUEUE_CAPACITY as u32 / 2 + 1 });
        global::push_batch(half.chain([g]));
        None
    }
}
