//! Finds goroutines that wait for each other in a circle.
//!
//! A report cannot allocate, and there may be millions of goroutines. So the search keeps its state in
//! each waiter's [`Stack`]: a link in a hash table by id, and the way back along the path.

use super::{census, holders::Obstacle};
use crate::machine::crash::Report;
use crate::memory::stack::{Peeker, Stack};
use crate::memory::stack_pool;
use crate::sched::model::goroutine::Goroutine;
use burrow_abi::trace::WaitReason;
use smallvec::SmallVec;

/// A prime, since ids come in batches.
const BUCKETS: usize = 8191;
const MOST_CYCLES: usize = 8;
/// Of one cycle.
const MOST_MEMBERS: usize = 16;

/// A stack's `progress` is one of these, or else 1 more than the entry of the holder that the path follows.
const UNSEEN: u32 = 0;
const DONE: u32 = u32::MAX;

pub type Members<'a> = SmallVec<[&'a Goroutine; MOST_CYCLES * MOST_MEMBERS]>;

#[derive(Clone, Copy)]
struct Waiter<'a> {
    stack: Stack,
    g: &'static Goroutine,
    obstacle: Obstacle<'a>,
}

struct Search<'a> {
    peeker: &'a Peeker,
    buckets: [Option<Stack>; BUCKETS],
}

impl<'a> Search<'a> {
    fn waiter(&self, stack: Stack) -> Option<Waiter<'a>> {
        // SAFETY: a peeker exists only while no other core runs.
        let g = unsafe { census::owner(stack) }?;
        Some(Waiter { stack, g, obstacle: Obstacle::of(g, self.peeker)? })
    }

    fn find(&self, id: u64) -> Option<Waiter<'a>> {
        let chain = core::iter::successors(self.buckets[id as usize % BUCKETS], |it| it.next.get());
        chain.filter_map(|stack| self.waiter(stack)).find(|waiter| waiter.g.id() == id)
    }

    /// The id of the holder that the path follows from `waiter`. `None` when it has tried all.
    fn follows(waiter: Waiter) -> Option<u64> {
        waiter.obstacle.holder(waiter.stack.progress.get() as usize - 1)
    }

    /// Searches depth first from `root`, and calls `found` with a member of each cycle.
    fn visit(&self, root: Waiter<'a>, mut found: impl FnMut(Waiter<'a>)) {
        let enter = |waiter: Waiter<'a>, from| {
            waiter.stack.came_from.set(from);
            waiter.stack.progress.set(1);
            Some(waiter)
        };
        let mut at = enter(root, None);
        while let Some(waiter) = at {
            match Self::follows(waiter).map(|id| self.find(id)) {
                None => {
                    waiter.stack.progress.set(DONE);
                    at = waiter.stack.came_from.get().and_then(|stack| self.waiter(stack));
                }
                Some(Some(holder)) if holder.stack.progress.get() == UNSEEN => {
                    at = enter(holder, Some(waiter.stack));
                }
                Some(holder) => {
                    holder
                        .filter(|it| it.stack.progress.get() != DONE)
                        .into_iter()
                        .for_each(&mut found);
                    waiter.stack.progress.update(|progress| progress + 1);
                }
            }
        }
    }

    /// Each member of the cycle through `first`, with the one that it waits for.
    fn around(&self, first: Waiter<'a>) -> impl Iterator<Item = (Waiter<'a>, Waiter<'a>)> {
        let step = |waiter| Some((waiter, self.find(Self::follows(waiter)?)?));
        core::iter::successors(step(first), move |&(_, next)| {
            step(next).filter(|_| next.g.id() != first.g.id())
        })
    }

    fn write(&self, report: &mut Report, member: Waiter<'a>, members: &mut Members) {
        let all = || self.around(member).map(|(waiter, _)| waiter);
        let is_of_mutexes = all().all(|it| it.obstacle.reason == WaitReason::Mutex);
        report.line(format_args!("\n{} cycle:", if is_of_mutexes { "mutex" } else { "wait" }));
        let mut steps = self.around(all().min_by_key(|it| it.g.id()).unwrap_or(member));
        for (Waiter { g, obstacle, .. }, holder) in steps.by_ref().take(MOST_MEMBERS) {
            let itself = if holder.g.id() == g.id() { ", which is itself" } else { "" };
            let (waiter, holder) = (&g.identity, &holder.g.identity);
            report.line(format_args!("\t{waiter} {} {holder}{itself}", obstacle.verb()));
            if !members.iter().any(|known| known.id() == g.id()) {
                members.push(g);
            }
        }
        if let rest @ 1.. = steps.count() {
            report.line(format_args!("\t...and so on, through {rest} more goroutines"));
        }
    }
}

/// Writes the cycles, and returns the goroutines that it has named.
#[inline(never)]
pub fn write(report: &mut Report, peeker: &Peeker) -> Members<'static> {
    let mut search = Search { peeker, buckets: [None; _] };
    for stack in stack_pool::all() {
        report.keep_alive();
        if let Some(Waiter { g, .. }) = search.waiter(stack) {
            stack.progress.set(UNSEEN);
            stack.next.set(search.buckets[g.id() as usize % BUCKETS].replace(stack));
        }
    }
    let (mut members, mut count) = (Members::new(), 0);
    for root in stack_pool::all().filter_map(|stack| search.waiter(stack)) {
        report.keep_alive();
        if root.stack.progress.get() == UNSEEN {
            search.visit(root, |member| {
                count += 1;
                if count <= MOST_CYCLES {
                    search.write(report, member, &mut members);
                }
            });
        }
    }
    if count > MOST_CYCLES {
        report.line(format_args!("\n...{} more cycles elided...", count - MOST_CYCLES));
    }
    members
}
