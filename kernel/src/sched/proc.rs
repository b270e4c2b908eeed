//! P: the right to run goroutines. There are GOMAXPROCS of them.

use super::goroutine::{G, Goroutine};
use super::preempt::Slice;
use super::runq::{self, RunQueue};
use super::stats::Counter;
use super::thread::{self, M};
use super::timers::Timers;
use super::{global, stats, trace};
use crate::machine::{Pinned, clock, cpu};
use alloc::boxed::Box;
use burrow_abi::MAX_PROCS;
use burrow_abi::trace::{Event, Queue, Release};
use core::cell::Cell;
use core::ops::Deref;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use spin::Once;

pub const QUEUE_CAPACITY: usize = 256;

/// How many goroutines events may add to a ring between two of its visits to the global queue.
pub(super) const FLOOD: usize = 64;

pub type ProcId = u16;

#[repr(C, align(64))]
pub struct Proc {
    // For anyone.
    /// Counts every dispatch. A thief that sees it move knows that `runnext` is being served.
    pub(super) switches: Counter,
    pub(super) queue: RunQueue<Goroutine, QUEUE_CAPACITY>,
    pub(super) timers: Timers,
    pub(super) id: ProcId,
    /// Counts the dispatches that began a new slice. Go: `schedtick`.
    pub(super) ticks: Counter,
    pub(super) calls: Counter,
    /// The core that its M was last on.
    pub(super) core: AtomicUsize,

    // For the M that holds it.
    is_held: Cell<bool>,
    /// The goroutines that timers and devices have woken here since the ring was last empty.
    events: Cell<usize>,
    slice: Slice,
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

/// Only while nothing else runs.
pub(super) fn set_count(count: usize) {
    for (id, slot) in (0..).zip(&PROCS[..count]) {
        slot.call_once(|| {
            Box::new(Proc {
                switches: Counter::new(),
                queue: RunQueue::new(),
                timers: Timers::new(),
                id,
                ticks: Counter::new(),
                calls: Counter::new(),
                core: AtomicUsize::new(0),
                is_held: Cell::new(false),
                events: Cell::new(0),
                slice: Slice::new(),
            })
        });
    }
    COUNT.store(count, Relaxed);
}

#[inline]
pub(super) fn get(id: ProcId) -> &'static Proc {
    PROCS[usize::from(id)].get().expect("the P exists")
}

/// Every P, removed ones too.
pub(super) fn all() -> impl Iterator<Item = &'static Proc> {
    PROCS.iter().map_while(|slot| Some(&**slot.get()?))
}

pub(super) fn in_service() -> impl Iterator<Item = &'static Proc> {
    all().take(count())
}

/// The P of the M on this core.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    proc: &'static Proc,
    pub pin: &'a Pinned,
}

#[inline(always)]
pub(super) fn held(pin: &Pinned) -> Option<Held<'_>> {
    Some(Held { proc: thread::try_current(pin)?.proc.get()?, pin })
}

/// Gives `p`, which nobody holds, to the M on this core. Go: `acquirep`.
pub(super) fn acquire<'a>(pin: &'a Pinned, m: M, p: &'static Proc) -> Held<'a> {
    debug_assert!(m.proc.get().is_none(), "M{} takes a second P", m.id);
    assert!(!p.is_held.replace(true), "P{} has two Ms", p.id);
    m.proc.set(Some(p));
    m.last_proc.set(p.id);
    p.core.store(cpu::index(), Relaxed);
    trace::emit(|| Event::ProcStart { p: p.id });
    let now = clock::now();
    p.slice.begin(now);
    if p.queue.is_empty() {
        // Nobody has been kept waiting here.
        p.slice.note_fair_turn(now);
    }
    Held { proc: p, pin }
}

/// Takes its P, if any, from `m`. Go: `releasep`.
pub(super) fn release(m: M, why: Release) -> Option<&'static Proc> {
    let p = m.proc.get()?;
    trace::emit(|| Event::ProcStop { p: p.id, m: m.id, why });
    p.is_held.set(false);
    m.proc.take()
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
    pub fn local(self) -> runq::Owner<'a, Goroutine, QUEUE_CAPACITY> {
        // SAFETY: one M holds a P, and the pin keeps it held.
        unsafe { self.proc.queue.owner() }
    }

    pub fn count_event(self) {
        self.events.update(|count| count + 1);
    }

    /// Whether timers and devices wake goroutines so fast that they keep the ring from running dry.
    #[inline(always)]
    pub fn is_flooded(self) -> bool {
        self.events.get() > FLOOD
    }

    #[inline(always)]
    pub fn ring_ran_dry(self) {
        self.events.set(0);
    }

    /// Makes `g` the next to run here. The one that was goes to the back of the ring.
    #[inline(always)]
    pub fn push_next(self, g: G) {
        trace::emit(move || Event::Enqueue { g: g.id(), queue: Queue::Next(self.id) });
        if let Some(displaced) = self.local().replace_next(g) {
            self.push_back(displaced);
        }
    }

    /// Adds `g` to the back of the ring, which overflows if it is full. Go: `runqput`.
    #[inline]
    pub fn push_back(self, g: G) {
        if !self.local().is_full() || !self.overflow(g) {
            trace::emit(move || Event::Enqueue { g: g.id(), queue: Queue::Local(self.id) });
            self.local().push(g);
        }
    }

    /// Moves the older half of a full ring, and then `g`, to the global queue. Returns false if
    /// a thief made room first. Go: `runqputslow`.
    #[cold]
    fn overflow(self, g: G) -> bool {
        let Some(half) = self.local().take_half_if_full() else { return false };
        stats::here(self.pin).overflows.add(1);
        trace::emit(|| Event::Overflow { count: QUEUE_CAPACITY as u32 / 2 + 1 });
        global::push_batch(half.chain([g]));
        true
    }
}
