//! Priority inheritance, also called donation: the holder of a mutex has at least the priority of each
//! goroutine that waits for it. That passes on, if the holder waits for another mutex.
//!
//! Goroutines go by their ids, since a holder may have ended and left its guard to another.
#![deny(unsafe_code)]

use crate::machine::clock::Nanos;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::cmp::Reverse;

/// One goroutine's wait for one mutex.
#[derive(Clone, Copy)]
pub struct Wait {
    pub id: u64,
    /// Its own, without what it has inherited.
    pub priority: i8,
    pub since: Nanos,
    /// The address of the mutex.
    pub mutex: usize,
}

/// Who waits for whom.
pub struct Donations {
    /// By id: each wait, and the priority by which it stands in its line.
    waits: BTreeMap<u64, (Wait, i8)>,
    /// By mutex, for those that have waiters.
    lines: BTreeMap<usize, Line>,
    gifts: BTreeSet<Gift>,
}

#[derive(Default)]
struct Line {
    holder: u64,
    places: BTreeSet<Place>,
}

/// The first in this order gets the mutex next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    priority: Reverse<i8>,
    since: Nanos,
    id: u64,
}

/// What a line gives its holder: the priority of its first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Gift {
    to: u64,
    priority: i8,
    mutex: usize,
}

fn place(wait: Wait, priority: i8) -> Place {
    Place { priority: Reverse(priority), since: wait.since, id: wait.id }
}

impl Donations {
    /// Nobody waits.
    pub const fn new() -> Self {
        Self { waits: BTreeMap::new(), lines: BTreeMap::new(), gifts: BTreeSet::new() }
    }

    /// The priority that the goroutine `id` has now, given its `own`.
    pub fn priority(&self, id: u64, own: i8) -> i8 {
        let greatest =
            self.gifts.range(..Gift { to: id + 1, priority: i8::MIN, mutex: 0 }).next_back();
        greatest.filter(|gift| gift.to == id).map_or(own, |gift| gift.priority.max(own))
    }

    /// A goroutine begins to wait. The mutex is `holder`'s, whoever was thought to have it. Returns at least
    /// those goroutines whose priorities have changed.
    pub fn wait(&mut self, wait: Wait, holder: u64) -> Vec<u64> {
        let priority = self.priority(wait.id, wait.priority);
        self.waits.insert(wait.id, (wait, priority));
        let changed = self.change_line(wait.mutex, |line| {
            line.holder = holder;
            line.places.insert(place(wait, priority));
        });
        self.pass_on(changed.collect())
    }

    /// `mutex` is unlocked. Its waiter of the highest priority, and the earliest of those, stops waiting and
    /// counts as its holder. Returns that wait, and at least those goroutines whose priorities have changed.
    pub fn release(&mut self, mutex: usize) -> Option<(Wait, Vec<u64>)> {
        let (heir, _) = self.waits.remove(&self.lines.get(&mutex)?.places.first()?.id)?;
        let changed = self.change_line(mutex, |line| {
            line.holder = heir.id;
            line.places.pop_first();
        });
        Some((heir, self.pass_on(changed.collect())))
    }

    /// Returns who loses the line's gift, and who gets it, if that is another now.
    fn change_line<F: FnOnce(&mut Line)>(
        &mut self,
        mutex: usize,
        change: F,
    ) -> impl Iterator<Item = u64> + use<F> {
        let gift = |line: &Line| {
            Some(Gift { to: line.holder, priority: line.places.first()?.priority.0, mutex })
        };
        let line = self.lines.entry(mutex).or_default();
        let before = gift(line);
        change(line);
        let after = gift(line);
        before.inspect(|gift| _ = self.gifts.remove(gift));
        match after {
            Some(gift) => _ = self.gifts.insert(gift),
            None => _ = self.lines.remove(&mutex),
        }
        [before, after].into_iter().flatten().filter(move |_| before != after).map(|gift| gift.to)
    }

    /// Moves each of the `changed` that waits to its new place, which may change a further holder. In a
    /// deadlock that comes round to one whose place is right already.
    fn pass_on(&mut self, mut changed: Vec<u64>) -> Vec<u64> {
        let mut done = 0;
        while let Some(&id) = changed.get(done) {
            done += 1;
            let Some(&(wait, old)) = self.waits.get(&id) else { continue };
            let new = self.priority(id, wait.priority);
            self.waits.insert(id, (wait, new));
            changed.extend(self.change_line(wait.mutex, |line| {
                line.places.remove(&place(wait, old));
                line.places.insert(place(wait, new));
            }));
        }
        changed
    }
}
