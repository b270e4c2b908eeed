//! Timers. Each P has a heap of them.
//!
//! The core that last added to a heap *watches* it: it sets its own alarm for the heap's earliest
//! deadline. So timers fire on time whether their P is idle, handed off, removed, or stuck in a loop.
#![deny(unsafe_code)]

use super::proc::{self, ProcId};
use super::rights::{Claim, Waker};
use super::thread::{self, Blocked};
use super::timer_heap::{Entry, Heap};
use crate::machine::clock::{NEVER, Nanos};
use crate::machine::{PreemptGuard, Rank, SpinLock, alarm, cpu};
use crate::support::fifo::Fifo;
use alloc::{boxed::Box, sync::Arc};
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, AtomicUsize};
use core::{ops::Range, sync::atomic::Ordering::Relaxed};

pub struct Timers {
    pending: SpinLock<Pending>,
    // These change under the lock, and may be read without it.
    earliest: AtomicU64,
    len: AtomicUsize,
    /// How many of them are [daemons](Timer::daemon).
    daemons: AtomicUsize,
    watcher: AtomicUsize,
}

struct Pending {
    heap: Heap<Target>,
    /// Sleeps that end in the order in which they began, as those of one length do. They need no sorting.
    in_order: Fifo<(Nanos, Claim)>,
    last_in_order: Nanos,
}

impl Pending {
    #[inline(always)]
    fn first_in_order(&self) -> Nanos {
        self.in_order.front().map_or(NEVER, |&(deadline, _)| deadline)
    }

    #[inline(always)]
    fn push(&mut self, deadline: Nanos, target: Target) {
        match target {
            Target::Sleep(claim) if deadline >= self.last_in_order || self.in_order.len() == 0 => {
                self.in_order.push_back((deadline, claim));
                self.last_in_order = deadline;
            }
            target => self.heap.push(deadline, target),
        }
    }
}

/// What a timer does when it is due.
pub enum Target {
    /// Wakes a goroutine that waits for nothing else.
    Sleep(Claim),
    /// Wakes a goroutine, unless what it waits for came first.
    Timeout(Waker),
    Thread(Blocked),
    Callback(Arc<Callback>),
}

/// Where a timer that can be cancelled is. It changes under the lock of that P's heap.
pub struct Place {
    proc: AtomicU16,
    index: AtomicU32,
}

const NOWHERE: u32 = u32::MAX;

impl Place {
    #[inline]
    pub const fn new() -> Self {
        Self { proc: AtomicU16::new(0), index: AtomicU32::new(NOWHERE) }
    }
}

impl Target {
    #[inline(always)]
    fn is_daemon(&self) -> bool {
        matches!(self, Self::Callback(callback) if callback.is_daemon)
    }

    #[inline(always)]
    fn place(&self) -> Option<&Place> {
        match self {
            Self::Sleep(_) | Self::Thread(_) => None,
            Self::Timeout(waker) => Some(&waker.g.timeout),
            Self::Callback(callback) => Some(&callback.place),
        }
    }
}

impl Entry for Target {
    #[inline]
    fn moved(&self, index: Option<usize>) {
        if let Some(place) = self.place() {
            place.index.store(index.map_or(NOWHERE, |index| index as u32), Relaxed);
        }
    }
}

impl Timers {
    pub const fn new() -> Self {
        Self {
            pending: SpinLock::ranked(
                Rank::Timers,
                Pending { heap: Heap::new(), in_order: Fifo::new(), last_in_order: 0 },
            ),
            earliest: AtomicU64::new(NEVER),
            len: AtomicUsize::new(0),
            daemons: AtomicUsize::new(0),
            watcher: AtomicUsize::new(0),
        }
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline(always)]
    pub fn earliest(&self) -> Nanos {
        self.earliest.load(Relaxed)
    }

    #[inline(always)]
    fn change<R>(&self, f: impl FnOnce(&mut Pending) -> R) -> R {
        let mut pending = self.pending.lock();
        let result = f(&mut pending);
        self.earliest
            .store(pending.heap.earliest().unwrap_or(NEVER).min(pending.first_in_order()), Relaxed);
        self.len.store(pending.heap.len() + pending.in_order.len(), Relaxed);
        result
    }

    /// Takes a timer out of `heap`, which is this P's.
    #[inline(always)]
    fn remove(&self, heap: &mut Heap<Target>, index: usize) -> Target {
        let target = heap.remove(index);
        if target.is_daemon() {
            self.daemons.fetch_sub(1, Relaxed);
        }
        target
    }

    /// Passes the timers that are due to `take`, the earliest first, until that returns something.
    #[inline(always)]
    pub fn take_due<R>(
        &self,
        now: Nanos,
        budget: &mut Range<usize>,
        mut take: impl FnMut(Target) -> Option<R>,
    ) -> Option<R> {
        self.change(|pending| {
            loop {
                let (in_heap, in_order) =
                    (pending.heap.earliest().unwrap_or(NEVER), pending.first_in_order());
                budget.next().filter(|_| in_heap.min(in_order) <= now)?;
                let target = match in_order <= in_heap {
                    true => Target::Sleep(pending.in_order.with_head(|head| head.pop_front())?.1),
                    false => self.remove(&mut pending.heap, 0),
                };
                if let Some(result) = take(target) {
                    return Some(result);
                }
            }
        })
    }

    pub fn shrink(&self) {
        self.change(|pending| {
            pending.heap.shrink();
            if pending.in_order.len() == 0 {
                pending.in_order = Fifo::new();
            }
        });
    }
}

/// Adds a timer to the P that this M holds or last held.
#[inline(always)]
pub fn add(guard: &PreemptGuard, deadline: Nanos, target: Target) {
    let id: ProcId = thread::try_current(guard).map_or(0, |m| m.last_proc.get());
    let timers = &proc::get(id).timers;
    let was_watching = timers.change(|pending| {
        if let Some(place) = target.place() {
            place.proc.store(id, Relaxed);
        }
        if target.is_daemon() {
            timers.daemons.fetch_add(1, Relaxed);
        }
        pending.push(deadline, target);
        let was_watching = timers.watcher.load(Relaxed) == cpu::index();
        timers.watcher.store(cpu::index(), Relaxed);
        was_watching
    });
    alarm::no_later_than(guard, if was_watching { deadline } else { timers.earliest() });
}

/// Takes a timer out of its heap, if it is still there.
pub fn cancel(place: &Place) {
    let timers = &proc::get(place.proc.load(Relaxed)).timers;
    timers.change(|pending| match place.index.load(Relaxed) {
        NOWHERE => {}
        index => drop(timers.remove(&mut pending.heap, index as usize)),
    });
}

/// The heaps that this core watches.
pub fn watched() -> impl Iterator<Item = &'static Timers> {
    proc::all().map(|p| &p.timers).filter(|timers| timers.watcher.load(Relaxed) == cpu::index())
}

/// The earliest deadline that this core watches.
pub fn next_watched() -> Nanos {
    watched().map(Timers::earliest).min().unwrap_or(NEVER)
}

/// Whether any timer is set, other than daemons.
pub fn any() -> bool {
    proc::all().any(|p| p.timers.len() > p.timers.daemons.load(Relaxed))
}

pub struct Callback {
    place: Place,
    is_daemon: bool,
    pub action: Box<dyn Fn() + Send + Sync>,
}

/// A timer that calls a function. Dropping it does not stop it.
///
/// The function runs in the scheduler, so it must be short, must not park, and must not run or
/// drop any of the program's code. It may run once more just after [`Timer::stop`], so it checks
/// under its owner's lock that it is really due.
pub struct Timer(Arc<Callback>);

impl Timer {
    pub fn new(action: impl Fn() + Send + Sync + 'static) -> Self {
        Self::make(false, Box::new(action))
    }

    /// A timer that, like a daemon thread, keeps no program alive. It wakes only goroutines that [await](super::devices::Awaited) the
    /// device, so by itself it is no reason to think that a deadlock will end.
    pub fn daemon(action: impl Fn() + Send + Sync + 'static) -> Self {
        Self::make(true, Box::new(action))
    }

    fn make(is_daemon: bool, action: Box<dyn Fn() + Send + Sync>) -> Self {
        Self(Arc::new(Callback { place: Place::new(), is_daemon, action }))
    }

    /// Sets the deadline, in place of any earlier one.
    pub fn start(&mut self, deadline: Nanos) {
        self.stop();
        add(&PreemptGuard::new(), deadline, Target::Callback(self.0.clone()));
    }

    pub fn stop(&mut self) {
        if self.0.place.index.load(Relaxed) != NOWHERE {
            cancel(&self.0.place);
        }
    }
}
