//! The stacks that the scavenger may yet gain something from: those that have been used since it
//! last finished with them. It visits no others, so a pass costs nothing for a million goroutines
//! that have stayed parked.

use super::frames::{self, Memory};
use super::stack::{Slot, Stack};
use super::stack_pool;
use crate::machine::paging::TABLE_SPAN;
use crate::machine::world::WorldStopped;
use crate::support::reference::{AtomicRef, Ref};
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use smallvec::SmallVec;

/// The next stack in a list. The last names itself, so `None` means that a stack is in no list.
/// It changes under the memory lock, or with the world stopped.
pub(super) struct Link(AtomicRef<Slot>);

impl Link {
    pub const fn new() -> Self {
        Self(AtomicRef::none())
    }

    #[inline]
    pub fn is_listed(&self) -> bool {
        self.0.load(Relaxed).is_some()
    }
}

/// A first-in, first-out list of stacks.
struct List {
    first: Link,
    last: Link,
}

/// The stacks for the next pass, and those that this pass has yet to visit.
static NEXT_PASS: List = List { first: Link::new(), last: Link::new() };
static THIS_PASS: List = List { first: Link::new(), last: Link::new() };

impl List {
    /// Adds the chain from `first` to `last`.
    fn append(&self, first: Stack, last: Stack) {
        last.touched.0.store(Some(last), Relaxed);
        match self.last.0.swap(Some(last), Relaxed) {
            Some(previous) => previous.touched.0.store(Some(first), Relaxed),
            None => self.first.0.store(Some(first), Relaxed),
        }
    }

    fn pop(&self) -> Option<Stack> {
        let stack = self.first.0.load(Relaxed)?;
        let next = stack.touched.0.swap(None, Relaxed).filter(|&next| next != stack);
        self.first.0.store(next, Relaxed);
        if next.is_none() {
            self.last.0.store(None, Relaxed);
        }
        Some(stack)
    }
}

/// Has a later pass visit `slot`. `Memory` shows that the caller holds the lock.
pub(super) fn add(_: &mut Memory, slot: &Slot) {
    if !slot.touched.is_listed() {
        // SAFETY: a slot stays in its table for good.
        let stack = unsafe { Ref::new(NonNull::from(slot)) };
        NEXT_PASS.append(stack, stack);
    }
}

/// What the scavenger has found out about a stack.
#[derive(PartialEq)]
pub enum Verdict {
    /// There is no more to gain until it is [thawed](Slot::thaw) or grows.
    Finished,
    VisitAgain,
}

/// Has [`visit`] go through every touched stack, after any that an unfinished pass has left.
pub fn begin_pass(_: &WorldStopped) {
    let [first, last] = [&NEXT_PASS.first, &NEXT_PASS.last].map(|end| end.0.swap(None, Relaxed));
    if let Some((first, last)) = first.zip(last) {
        THIS_PASS.append(first, last);
    }
}

/// Visits up to `budget` more stacks, and frees the page tables that they leave empty. Returns
/// whether the pass is over.
pub fn visit(
    stopped: &WorldStopped,
    budget: usize,
    mut shrink: impl FnMut(Stack) -> Verdict,
) -> bool {
    // Stacks that were used together are mostly neighbours, and are pruned in one go.
    let mut runs = SmallVec::<[Range<usize>; 32]>::new();
    let prune = |runs: &[Range<usize>]| frames::with(|memory| memory.prune(stopped, runs));
    for stack in core::iter::from_fn(|| THIS_PASS.pop()).take(budget) {
        if shrink(stack) == Verdict::VisitAgain {
            NEXT_PASS.append(stack, stack);
        }
        let slot = stack_pool::addresses(stack);
        let is_near = |run: &Range<usize>| {
            slot.start < run.end + TABLE_SPAN && run.start < slot.end + TABLE_SPAN
        };
        if let Some(run) = runs.last_mut().filter(|run| is_near(run)) {
            *run = run.start.min(slot.start)..run.end.max(slot.end);
            continue;
        }
        // Memory may be too short for the list to grow.
        if runs.len() == runs.capacity() {
            prune(&core::mem::take(&mut runs));
        }
        runs.push(slot);
    }
    prune(&runs);
    !THIS_PASS.first.is_listed()
}
