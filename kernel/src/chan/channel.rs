//! A channel: a buffer and two lines of waiters, under one lock. Go: `hchan`.
//!
//! Sending and receiving both work on a *slot*, an `Option<T>` on the caller's stack. A send
//! empties its slot, and a receive fills it. If one finishes with its slot as it was, the channel
//! is closed. A goroutine that must wait leaves its slot's address, and its partner does the
//! move for it, so it wakes with nothing left to do.

use super::select::WaitLimit;
use super::ticks::Ticks;
use crate::machine::{PreemptGuard, SpinLock};
use crate::sched::observe::{self, Operation};
use crate::sched::{Claim, WaitReason, Waker, park};
use crate::support::atomic::Ordering::{AcqRel, Relaxed};
use crate::support::atomic::{AtomicBool, AtomicUsize};
use crate::sync::wait_queue::{self, Chosen, End, Wait, WaitQueue, Waiter};
use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::cell::Cell;
use core::mem;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Send,
    Receive,
}

impl Direction {
    #[inline(always)]
    pub fn opposite(self) -> Self {
        if self == Self::Send { Self::Receive } else { Self::Send }
    }
}

/// A waiter's note: where its slot is.
pub struct SlotAddress<T>(pub Cell<*mut Option<T>>);

impl<T> Chosen<SlotAddress<T>> {
    #[inline(always)]
    pub(super) fn slot(&mut self) -> &mut Option<T> {
        // SAFETY: the waiter's goroutine leaves its slot alone until it is woken, which takes `self`.
        unsafe { &mut *self.note().0.get() }
    }
}

/// How far an operation got without waiting.
#[must_use]
pub enum Attempt {
    /// It may have freed a partner, to be woken once the channel is unlocked.
    Finished(Option<Claim>),
    MustWait,
}

pub struct State<T> {
    buffer: VecDeque<T>,
    pub capacity: usize,
    /// The program has closed it, or dropped every sender.
    closed: bool,
    /// Every receiver has been dropped.
    abandoned: bool,
    /// Only while the buffer is full.
    senders: WaitQueue<SlotAddress<T>>,
    /// Only while the buffer is empty.
    pub receivers: WaitQueue<SlotAddress<T>>,
    /// For a timer's channel, whose values come from the clock.
    pub ticks: Option<Box<Ticks<T>>>,
    /// For a channel with a [trigger](super::trigger): what holds that, kept for as long as anyone can listen.
    pub source: Option<Arc<dyn Send + Sync>>,
}

/// For each direction: false if an operation would have had to wait when it was last tried, and
/// nothing has happened since. `select!` reads them to skip such cases without taking the lock.
/// They change under the lock.
pub struct Hints([AtomicBool; 2]);

impl Hints {
    #[inline(always)]
    pub fn get(&self, direction: Direction) -> bool {
        self.0[direction as usize].load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, direction: Direction, may_be_ready: bool) {
        self.0[direction as usize].store(may_be_ready, Relaxed);
    }
}

pub struct Channel<T> {
    pub hints: Hints,
    pub state: SpinLock<State<T>>,
    /// How many senders, and how many receivers, there are.
    handles: [AtomicUsize; 2],
}

/// Moves a value into an empty slot. An assignment would also carry code to drop the old one.
#[inline(always)]
fn fill<T>(slot: &mut Option<T>, value: Option<T>) {
    mem::forget(mem::replace(slot, value));
}

impl<T> State<T> {
    #[inline(always)]
    pub fn attempt(
        &mut self,
        hints: &Hints,
        direction: Direction,
        slot: &mut Option<T>,
    ) -> Attempt {
        // Whether this finishes or waits, a partner could now go ahead.
        hints.set(direction.opposite(), true);
        let attempt = match direction {
            Direction::Send => self.send(slot),
            Direction::Receive => self.receive(slot),
        };
        if matches!(attempt, Attempt::MustWait) {
            self.hint(hints, direction, false);
        }
        attempt
    }

    #[inline(always)]
    pub fn hint(&self, hints: &Hints, direction: Direction, may_be_ready: bool) {
        // The clock makes a timer's channel ready without anyone being told.
        hints.set(direction, may_be_ready || self.ticks.is_some());
    }

    /// Go: `chansend`.
    #[inline(always)]
    fn send(&mut self, slot: &mut Option<T>) -> Attempt {
        if self.closed | self.abandoned {
            Attempt::Finished(None)
        } else if let Some(mut receiver) = self.receivers.choose(End::Front) {
            mem::swap(receiver.slot(), slot);
            Attempt::Finished(Some(receiver.into_claim()))
        } else if self.buffer.len() < self.capacity {
            self.store(slot);
            Attempt::Finished(None)
        } else {
            Attempt::MustWait
        }
    }

    #[inline(always)]
    fn store(&mut self, slot: &mut Option<T>) {
        if let Some(value) = slot.take() {
            self.buffer.push_back(value);
        }
    }

    /// Go: `chanrecv`.
    #[inline(always)]
    fn receive(&mut self, slot: &mut Option<T>) -> Attempt {
        fill(slot, self.buffer.pop_front());
        // Senders that still wait on a closed channel are about to be woken with their error.
        if self.closed {
            Attempt::Finished(None)
        } else if let Some(mut sender) = self.senders.choose(End::Front) {
            // Its value is younger than those in the buffer, so it goes behind them.
            if slot.is_some() {
                self.store(sender.slot())
            } else {
                mem::swap(slot, sender.slot())
            }
            Attempt::Finished(Some(sender.into_claim()))
        } else if slot.is_some() || self.ticks.as_mut().is_some_and(|ticks| ticks.take(slot)) {
            Attempt::Finished(None)
        } else {
            Attempt::MustWait
        }
    }

    /// False only if [`Self::attempt`] would have to wait.
    pub fn may_be_ready(&self, direction: Direction) -> bool {
        self.closed
            || match direction {
                Direction::Send => {
                    self.abandoned
                        || !self.receivers.is_empty()
                        || self.buffer.len() < self.capacity
                }
                Direction::Receive => {
                    !self.buffer.is_empty()
                        || !self.senders.is_empty()
                        || self.ticks.as_ref().is_some_and(|ticks| ticks.is_due())
                }
            }
    }

    #[inline(always)]
    pub fn queue(&mut self, direction: Direction) -> &mut WaitQueue<SlotAddress<T>> {
        match direction {
            Direction::Send => &mut self.senders,
            Direction::Receive => &mut self.receivers,
        }
    }

    /// Keeps a timer's channel in the timer heap only while a goroutine waits on it.
    #[inline(always)]
    pub fn watch_clock(&mut self, one_more_waiter: bool) {
        if let Some(ticks) = &mut self.ticks {
            ticks.watch(one_more_waiter || !self.receivers.is_empty());
        }
    }
}

impl<T> Channel<T> {
    #[inline]
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        /// The lower half of the address space, as in Go.
        const MAX_BYTES: usize = 1 << 47;
        assert!(capacity.saturating_mul(size_of::<T>()) < MAX_BYTES, "makechan: size out of range");
        let state = State {
            buffer: VecDeque::with_capacity(capacity),
            capacity,
            closed: false,
            abandoned: false,
            senders: WaitQueue::new(),
            receivers: WaitQueue::new(),
            ticks: None,
            source: None,
        };
        Self {
            hints: Hints([AtomicBool::new(true), AtomicBool::new(true)]),
            state: SpinLock::new(state),
            handles: [AtomicUsize::new(1), AtomicUsize::new(1)],
        }
    }

    /// Sends or receives on a channel that may be nil. Returns false if `limit` ran out.
    #[inline(always)]
    pub fn transfer(
        channel: Option<&Self>,
        direction: Direction,
        slot: &mut Option<T>,
        limit: WaitLimit,
    ) -> bool {
        let Some(channel) = channel else { return wait_on_nil(direction, limit) };
        let mut state = channel.state.lock();
        if let Attempt::Finished(partner) = state.attempt(&channel.hints, direction, slot) {
            drop(state);
            partner.into_iter().for_each(park::ready);
            return true;
        }
        let Some(deadline) = limit.deadline() else { return false };
        let reason = if direction == Direction::Send {
            WaitReason::ChanSend
        } else {
            WaitReason::ChanReceive
        };
        state.watch_clock(true);
        let finished = Wait::on(reason).until(deadline).park(
            state,
            |state| state.queue(direction),
            &Waiter::new(SlotAddress(Cell::new(slot))),
        );
        if !finished {
            channel.state.lock().watch_clock(false);
        }
        finished
    }

    /// What a trace knows a channel by.
    #[inline(always)]
    pub fn address(channel: Option<&Self>) -> *const Hints {
        channel.map_or(core::ptr::null(), |channel| &channel.hints)
    }

    pub fn len(&self) -> usize {
        observe::point();
        self.state.lock().buffer.len()
    }

    /// Returns false if it was closed already. Go: `closechan`.
    pub fn close(&self) -> bool {
        let mut state = self.state.lock();
        if mem::replace(&mut state.closed, true) {
            return false;
        }
        self.hints.set(Direction::Send, true);
        self.hints.set(Direction::Receive, true);
        // Both lines can have waiters only if a `select!` is in both.
        let has_senders = !state.senders.is_empty();
        wait_queue::wake_all(state, |state| &mut state.receivers, End::Back);
        if has_senders {
            wait_queue::wake_all(self.state.lock(), |state| &mut state.senders, End::Back);
        }
        true
    }

    #[inline]
    pub fn add_handle(&self, direction: Direction) {
        self.handles[direction as usize].fetch_add(1, Relaxed);
    }

    #[inline]
    pub fn drop_handle(&self, direction: Direction) {
        if self.handles[direction as usize].fetch_sub(1, AcqRel) == 1 {
            match direction {
                Direction::Send => {
                    observe::before(Operation::Close, &self.hints);
                    self.close();
                }
                Direction::Receive => {
                    observe::point();
                    self.abandon();
                }
            }
        }
    }

    /// Nobody can receive any more. The buffered values go now, since one of them may be the
    /// sender on which a client waits for its reply.
    fn abandon(&self) {
        let mut state = self.state.lock();
        state.abandoned = true;
        self.hints.set(Direction::Send, true);
        let _unread = mem::take(&mut state.buffer);
        wait_queue::wake_all(state, |state| &mut state.senders, End::Back);
    }
}

#[cold]
fn wait_on_nil(direction: Direction, limit: WaitLimit) -> bool {
    let reason = if direction == Direction::Send {
        WaitReason::ChanSendNil
    } else {
        WaitReason::ChanReceiveNil
    };
    if let Some(deadline) = limit.deadline() {
        // Only the timer takes part.
        Waker::begin_contest();
        super::select::park(PreemptGuard::new(), reason, deadline);
    }
    false
}
