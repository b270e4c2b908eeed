//! A line of parked goroutines. Each entry lives on its goroutine's own stack, so waiting
//! allocates nothing. The queue's owner keeps it under a [`SpinLock`], in one place.
//! Go: `waitq`, `sudog`.

use crate::machine::clock::Nanos;
use crate::machine::{SpinGuard, SpinLock};
use crate::sched::{Claim, WaitReason, Waker, park};
use crate::support::list::{Linked, Links, List};
use crate::support::reference::Ref;
use core::cell::Cell;
use core::ptr::NonNull;

/// One goroutine's place in a queue, with a `note` for whoever wakes it. The queue's lock
/// guards it, and its goroutine may read it again once woken.
pub struct Waiter<N> {
    links: Links<Waiter<N>>,
    /// It has one for as long as it is in a queue.
    waker: Cell<Option<Waker>>,
    was_chosen: Cell<bool>,
    /// Its turn among all that ever joined the queue.
    ticket: Cell<u64>,
    pub note: N,
}

impl<N> Linked for Waiter<N> {
    #[inline]
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl<N> Waiter<N> {
    #[inline]
    pub fn new(note: N) -> Self {
        Self {
            links: Links::new(),
            waker: Cell::new(None),
            was_chosen: Cell::new(false),
            ticket: Cell::new(0),
            note,
        }
    }

    /// Whether it was this waiter through which its goroutine was woken.
    #[inline]
    pub fn was_chosen(&self) -> bool {
        self.was_chosen.get()
    }
}

/// A waiter that has been taken from its queue. Its goroutine stays parked until it is woken.
#[must_use]
pub struct Chosen<N> {
    waiter: Ref<Waiter<N>>,
    claim: Claim,
}

impl<N> Chosen<N> {
    #[inline]
    pub fn note(&self) -> &N {
        &self.waiter.note
    }

    #[inline]
    pub fn into_claim(self) -> Claim {
        self.claim
    }

    /// Best done after the queue is unlocked.
    #[inline]
    pub fn wake(self) {
        park::ready(self.claim);
    }
}

/// An end of a queue.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Front,
    Back,
}

pub struct WaitQueue<N> {
    waiters: List<Waiter<N>>,
    next_ticket: u64,
    /// The waiters with lower tickets have been released, though some may not be awake yet.
    released: u64,
}

impl<N> WaitQueue<N> {
    pub const fn new() -> Self {
        Self { waiters: List::new(), next_ticket: 0, released: 0 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    /// # Safety
    /// The waiter must stay in place until it is chosen and woken, or [removed](Self::remove).
    #[inline]
    pub unsafe fn push(&mut self, waiter: &Waiter<N>, waker: Waker, end: End) {
        waiter.waker.set(Some(waker));
        waiter.was_chosen.set(false);
        waiter.ticket.set(self.next_ticket);
        self.next_ticket += 1;
        // SAFETY: the caller's promise.
        let waiter = unsafe { Ref::new(NonNull::from(waiter)) };
        match end {
            End::Front => self.waiters.push_front(waiter),
            End::Back => self.waiters.push_back(waiter),
        }
    }

    /// Takes out a waiter that was pushed here, if nobody else has.
    #[inline]
    pub fn remove(&mut self, waiter: &Waiter<N>) -> Option<Waker> {
        let waker = waiter.waker.take()?;
        // SAFETY: it is borrowed for this call, and the list keeps no copy.
        self.waiters.remove(unsafe { Ref::new(NonNull::from(waiter)) });
        Some(waker)
    }

    /// Takes the first waiter from `end` that nothing else has woken.
    #[inline]
    pub fn choose(&mut self, end: End) -> Option<Chosen<N>> {
        self.choose_before(end, u64::MAX)
    }

    #[inline]
    fn choose_before(&mut self, end: End, ticket: u64) -> Option<Chosen<N>> {
        loop {
            let waiter = if end == End::Front { self.waiters.front() } else { self.waiters.back() };
            let waiter = waiter.filter(|waiter| waiter.ticket.get() < ticket)?;
            if let Some(chosen) = self.try_choose(waiter) {
                return Some(chosen);
            }
        }
    }

    /// Takes the first waiter whose note `is_wanted`, that nothing else has woken, and that has joined
    /// before [`Self::next_ticket`] was `ticket`.
    pub fn choose_where(
        &mut self,
        ticket: u64,
        is_wanted: impl Fn(&N) -> bool,
    ) -> Option<Chosen<N>> {
        loop {
            let waiter = self
                .waiters
                .iter()
                .take_while(|it| it.ticket.get() < ticket)
                .find(|it| is_wanted(&it.note))?;
            if let Some(chosen) = self.try_choose(waiter) {
                return Some(chosen);
            }
        }
    }

    #[cfg(feature = "std")]
    pub fn next_ticket(&self) -> u64 {
        self.next_ticket
    }

    #[inline(always)]
    fn try_choose(&mut self, waiter: Ref<Waiter<N>>) -> Option<Chosen<N>> {
        let claim = self.remove(&waiter)?.claim()?;
        waiter.was_chosen.set(true);
        Some(Chosen { waiter, claim })
    }

    /// Whether [`wake_all`] had already promised to wake `chosen`.
    pub fn was_released(&self, chosen: &Chosen<N>) -> bool {
        chosen.waiter.ticket.get() < self.released
    }
}

/// How to wait.
pub struct Wait {
    pub reason: WaitReason,
    pub end: End,
    pub deadline: Option<Nanos>,
}

impl Wait {
    /// At the back of the queue, for as long as it takes.
    #[inline]
    pub fn on(reason: WaitReason) -> Self {
        Self { reason, end: End::Back, deadline: None }
    }

    #[inline]
    pub fn until(self, deadline: Option<Nanos>) -> Self {
        Self { deadline, ..self }
    }

    /// Joins the `queue` that `guard` guards, unlocks, and parks. Returns false at the deadline.
    #[inline(always)]
    pub fn park<S, N>(
        self,
        mut guard: SpinGuard<S>,
        queue: impl Fn(&mut S) -> &mut WaitQueue<N>,
        waiter: &Waiter<N>,
    ) -> bool {
        let lock: &SpinLock<S> = guard.source();
        // SAFETY: the waiter is out of the queue again before this returns, and nothing here unwinds.
        let join = |state: &mut S, waker| unsafe { queue(state).push(waiter, waker, self.end) };
        let Some(deadline) = self.deadline else {
            park::leave_waker_and_park(guard, self.reason, join);
            return true;
        };
        Waker::begin_contest();
        // SAFETY: the goroutine parks next, and then takes the waker back.
        join(&mut guard, unsafe { Waker::contested() });
        park::park_until(guard.unlock(), self.reason, deadline);
        queue(&mut lock.lock()).remove(waiter);
        waiter.was_chosen()
    }
}

/// Wakes all who are in the queue now, starting from `end`, and none who join later. It unlocks
/// for each, so that waking a million does not keep preemption off for long.
pub fn wake_all<S, N>(
    mut guard: SpinGuard<S>,
    queue: impl Fn(&mut S) -> &mut WaitQueue<N>,
    end: End,
) {
    let lock = guard.source();
    let ticket = queue(&mut guard).next_ticket;
    queue(&mut guard).released = ticket;
    while let Some(chosen) = queue(&mut guard).choose_before(end, ticket) {
        let was_last = queue(&mut guard).is_empty();
        drop(guard);
        chosen.wake();
        if was_last {
            return;
        }
        guard = lock.lock();
    }
}
