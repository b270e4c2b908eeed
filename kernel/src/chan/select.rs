//! Waiting on several channels at once. Go: `selectgo`.
//!
//! First a case is drawn at random from those whose channels hint that they are ready, and tried
//! alone. That is all that it takes when one is ready. If none is, all the channels are locked
//! together, so that "none is ready" holds at one moment. Then the goroutine joins the line of
//! each. Its partners race to claim it, and the winner's case is the one that happens.

use super::channel::{Attempt, Channel, Direction, Hints, SlotAddress, State};
use super::{Receiver, RecvError, SendError, Sender};
use crate::machine::clock::{self, Nanos};
use crate::machine::{PreemptGuard, RawLock, random};
use crate::sched::{WaitReason, Waker, observe, park};
use crate::sync::wait_queue::{End, Waiter};
use crate::time::{self, Duration};
use core::cell::{Cell, UnsafeCell};
use core::ptr;

/// How long an operation may wait.
#[derive(Clone, Copy)]
pub enum WaitLimit {
    /// Not at all.
    None,
    /// Up to this time.
    Until(Nanos),
    /// For as long as it takes.
    Endless,
}

impl WaitLimit {
    /// Up to `timeout` from now.
    pub fn lasting(timeout: Duration) -> Self {
        Self::Until(time::deadline_in(timeout))
    }

    /// `None` if it has run out, and else the deadline, if there is one.
    #[inline(always)]
    pub(super) fn deadline(self) -> Option<Option<Nanos>> {
        match self {
            Self::None => None,
            Self::Until(deadline) => (clock::now() < deadline).then_some(Some(deadline)),
            Self::Endless => Some(None),
        }
    }
}

/// Parks a goroutine that has made a contested waker.
pub(super) fn park(guard: PreemptGuard, reason: WaitReason, deadline: Option<Nanos>) {
    match deadline {
        Some(deadline) => park::park_until(guard, reason, deadline),
        None => park::park(guard, reason),
    }
}

/// One send or receive that may be chosen.
pub struct Operation<'a, T> {
    channel: Option<&'a Channel<T>>,
    direction: Direction,
    slot: UnsafeCell<Option<T>>,
    waiter: Waiter<SlotAddress<T>>,
}

impl<'a, T> Operation<'a, T> {
    #[inline(always)]
    fn new(channel: Option<&'a Channel<T>>, direction: Direction, slot: Option<T>) -> Self {
        Self {
            channel,
            direction,
            slot: UnsafeCell::new(slot),
            waiter: Waiter::new(SlotAddress(Cell::new(ptr::null_mut()))),
        }
    }

    /// A send of `value`.
    #[inline(always)]
    pub fn send(sender: &'a Sender<T>, value: T) -> Self {
        Self::new(sender.0.as_deref(), Direction::Send, Some(value))
    }

    /// A receive.
    #[inline(always)]
    pub fn recv(receiver: &'a Receiver<T>) -> Self {
        Self::new(receiver.0.as_deref(), Direction::Receive, None)
    }

    /// The result of a send that was chosen.
    #[inline(always)]
    pub fn sent(self) -> Result<(), SendError<T>> {
        self.slot.into_inner().map_or(Ok(()), |value| Err(SendError(value)))
    }

    /// The result of a receive that was chosen.
    #[inline(always)]
    pub fn received(self) -> Result<T, RecvError> {
        self.slot.into_inner().ok_or(RecvError)
    }

    /// # Safety
    /// The caller must hold the channel's lock, and have no other reference to its state.
    #[expect(clippy::mut_from_ref)]
    unsafe fn locked(&self) -> Option<(&mut State<T>, &Hints)> {
        // SAFETY: the caller's promise.
        self.channel.map(|channel| (unsafe { &mut *channel.state.value() }, &channel.hints))
    }
}

/// An [`Operation`] of any type. On a nil channel, each method does nothing.
trait Selectable {
    /// Does the operation if it needs no wait.
    fn attempt(&self) -> bool;
    fn lock(&self) -> Option<&RawLock>;
    /// Whether it may be ready. This corrects the channel's hint too.
    ///
    /// # Safety
    /// The caller must hold the lock.
    unsafe fn check(&self) -> bool;
    /// # Safety
    /// The caller must hold the lock, and must call `leave` before the operation moves.
    unsafe fn join(&self, waker: Waker);
    /// Leaves the line, and returns whether a partner did the operation.
    fn leave(&self) -> bool;
}

impl<T> Selectable for Operation<'_, T> {
    fn attempt(&self) -> bool {
        let Some(channel) = self.channel else { return false };
        // SAFETY: it is in no line, so only this goroutine can reach the slot.
        let attempt = channel
            .state
            .lock()
            .attempt(&channel.hints, self.direction, unsafe { &mut *self.slot.get() });
        let Attempt::Finished(partner) = attempt else { return false };
        partner.into_iter().for_each(park::ready);
        true
    }

    fn lock(&self) -> Option<&RawLock> {
        Some(self.channel?.state.raw())
    }

    unsafe fn check(&self) -> bool {
        // SAFETY: the caller holds the lock.
        let Some((state, hints)) = (unsafe { self.locked() }) else { return false };
        let may_be_ready = state.may_be_ready(self.direction);
        state.hint(hints, self.direction, may_be_ready);
        may_be_ready
    }

    unsafe fn join(&self, waker: Waker) {
        // SAFETY: the caller holds the lock.
        let Some((state, hints)) = (unsafe { self.locked() }) else { return };
        self.waiter.note.0.set(self.slot.get());
        // SAFETY: the caller will take the waiter out again.
        unsafe { state.queue(self.direction).push(&self.waiter, waker, End::Back) };
        state.hint(hints, self.direction.opposite(), true);
        state.watch_clock(false);
    }

    fn leave(&self) -> bool {
        if let Some(channel) = self.channel {
            let mut state = channel.state.lock();
            state.queue(self.direction).remove(&self.waiter);
            state.watch_clock(false);
        }
        self.waiter.was_chosen()
    }
}

/// An operation, and the number by which [`select`] reports it.
pub struct Case<'a> {
    operation: &'a dyn Selectable,
    /// Its channel's. Their address also stands for the channel.
    hints: Option<&'a Hints>,
    direction: Direction,
    /// Whether it is still in the draw.
    is_candidate: bool,
    number: u32,
}

impl<'a> Case<'a> {
    /// The borrow is mutable so that no operation can be two cases.
    #[inline(always)]
    pub fn new<T>(number: usize, operation: &'a mut Operation<'_, T>) -> Self {
        let Operation { channel, direction, .. } = *operation;
        let hints = channel.map(|channel| &channel.hints);
        Self {
            operation: &*operation,
            hints,
            direction,
            is_candidate: false,
            number: number as u32,
        }
    }

    fn channel(&self) -> Option<*const Hints> {
        self.hints.map(ptr::from_ref)
    }

    /// Notes that this is the case that has been done, and returns its number.
    #[inline(always)]
    fn chosen(&self) -> usize {
        use observe::Operation::{SelectReceive, SelectSend};
        let operation = if self.direction == Direction::Send { SelectSend } else { SelectReceive };
        observe::record(operation, self.channel().unwrap_or_default());
        self.number as usize
    }
}

/// Does exactly one of the cases and returns its number, unless `limit` runs out.
#[inline(always)]
pub fn select(cases: &mut [Case], limit: WaitLimit) -> Option<usize> {
    observe::point();
    for case in cases.iter_mut() {
        case.is_candidate = case.hints.is_some_and(|hints| hints.get(case.direction));
    }
    loop {
        if let Some(number) = draw(cases) {
            return Some(number);
        }
        if let Some(outcome) = wait(cases, limit) {
            return outcome;
        }
    }
}

/// Tries a few candidates in random order. Every ready case is one, so each is as likely to win.
#[inline(always)]
fn draw(cases: &mut [Case]) -> Option<usize> {
    /// Each draw walks the cases, so after so many misses it is cheaper to look at all at once.
    const DRAWS: usize = 8;
    let mut left = cases.iter().filter(|case| case.is_candidate).count();
    let too_few = left.saturating_sub(DRAWS);
    while left > too_few {
        let drawn = if left == 1 { 0 } else { random::below(&PreemptGuard::new(), left) };
        let case = cases.iter_mut().filter(|case| case.is_candidate).nth(drawn)?;
        if case.operation.attempt() {
            return Some(case.chosen());
        }
        (case.is_candidate, left) = (false, left - 1);
    }
    None
}

/// The lock of each channel once, for cases that are sorted by channel.
fn locks<'a>(cases: &'a [Case]) -> impl Iterator<Item = &'a RawLock> {
    cases.chunk_by(|a, b| a.channel() == b.channel()).filter_map(|same| same[0].operation.lock())
}

/// Returns `None` if some cases are ready after all. They are the candidates then.
#[inline(never)]
fn wait(cases: &mut [Case], limit: WaitLimit) -> Option<Option<usize>> {
    // Everyone locks in the order of addresses, so two selects cannot deadlock.
    cases.sort_unstable_by_key(Case::channel);
    // Of several cases on one channel, a partner will take the first to join its line.
    for same in cases.chunk_by_mut(|a, b| a.channel() == b.channel()) {
        (1..same.len())
            .for_each(|last| same.swap(last, random::below(&PreemptGuard::new(), last + 1)));
    }
    let deadline = limit.deadline();
    let guard = PreemptGuard::new();
    locks(cases).for_each(|lock| lock.acquire(&guard));
    // SAFETY: all the locks are held, until they are released here. Every case that joins a
    // line leaves it below, and nothing in between unwinds.
    let is_ready = unsafe {
        cases.iter_mut().for_each(|case| case.is_candidate = case.operation.check());
        let is_ready = cases.iter().any(|case| case.is_candidate);
        if !is_ready && deadline.is_some() {
            Waker::begin_contest();
            cases.iter().for_each(|case| case.operation.join(Waker::contested()));
        }
        locks(cases).for_each(|lock| lock.release());
        is_ready
    };
    if is_ready {
        return None;
    }
    Some(deadline.and_then(|deadline| {
        park(
            guard,
            if cases.is_empty() { WaitReason::SelectNoCases } else { WaitReason::Select },
            deadline,
        );
        cases.iter().fold(
            None,
            |chosen, case| {
                if case.operation.leave() { Some(case.chosen()) } else { chosen }
            },
        )
    }))
}
