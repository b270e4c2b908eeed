//! The run queue, with room for four and its counters about to wrap around.

use super::{Payload, sorted};
use crate::sched::model::runq::{Owner, RunQueue};
use crate::support::reference::{Owned, Ref};
use loom::thread::{self, JoinHandle};
use std::cell::RefCell;
use std::iter;
use std::rc::Rc;

models! {
    owner_races_two_thieves: 2 preemptions, catches Torn and Relaxed;
    overflow_races_a_thief: 3 preemptions, catches Torn and Relaxed;
    runnext_races_a_thief: 4 preemptions, catches Torn and Relaxed;
    displacing_never_looks_empty: 4 preemptions, catches Relaxed;
}

type Queue = RunQueue<Payload, 4>;

/// A queue, and the items that it points to.
pub struct Proc {
    pub queue: Queue,
    items: RefCell<Vec<Rc<Payload>>>,
}

impl Proc {
    pub fn new() -> Rc<Self> {
        Rc::new(Self { queue: Queue::starting_at(u32::MAX - 1), items: RefCell::default() })
    }

    pub fn owner(&self) -> Owner<'_, Payload, 4> {
        // SAFETY: in each model, only one thread calls this for each queue.
        unsafe { self.queue.owner() }
    }

    pub fn item(&self, number: usize) -> Owned<Payload> {
        let item = Rc::new(Payload::new(number));
        self.items.borrow_mut().push(item.clone());
        // SAFETY: `items` keeps it for as long as the queue lasts.
        unsafe { Owned::new(Ref::new((&*item).into())) }
    }

    fn drain(&self) -> impl Iterator<Item = usize> {
        iter::from_fn(|| self.owner().pop()).map(|item| item.get())
    }

    /// Steals once from this P, and returns the numbers in the order in which they were queued.
    pub fn rob(&self) -> Vec<usize> {
        let thief = Self::new();
        let last = thief.owner().steal_half(&self.queue, |_, _| {});
        thief.drain().chain(last.map(|item| item.get())).collect()
    }
}

fn thief(victim: &Rc<Proc>) -> JoinHandle<Vec<usize>> {
    let victim = victim.clone();
    thread::spawn(move || victim.rob())
}

fn owner_races_two_thieves() {
    let p = Proc::new();
    p.owner().push(p.item(0));
    let thieves = [thief(&p), thief(&p)];
    (1..3).for_each(|number| p.owner().push(p.item(number)));
    let mut shares = vec![p.drain().collect()];
    shares.extend(thieves.map(|thief| thief.join().unwrap()));
    assert_eq!(shares.iter().find(|share| !share.is_sorted()), None);
    assert_eq!(sorted(shares.concat()), [0, 1, 2]);
}

/// The owner reuses the slots that the thief may still be reading.
fn overflow_races_a_thief() {
    let p = Proc::new();
    (0..3).for_each(|number| p.owner().push(p.item(number)));
    let thief = thief(&p);
    let mut taken = Vec::new();
    for number in 3..7 {
        if p.owner().is_full() {
            taken.extend(p.owner().take_half_if_full().into_iter().flatten().map(|i| i.get()));
        }
        p.owner().push(p.item(number));
    }
    taken.extend(thief.join().unwrap());
    assert_eq!(sorted(p.drain().chain(taken)), [0, 1, 2, 3, 4, 5, 6]);
}

fn runnext_races_a_thief() {
    let p = Proc::new();
    let victim = p.clone();
    let thief = thread::spawn(move || victim.queue.take_next().map(|item| item.get()));
    let displaced = [0, 1].map(|number| p.owner().replace_next(p.item(number)));
    let kept = displaced.into_iter().chain([p.queue.take_next()]).flatten().map(|item| item.get());
    assert_eq!(sorted(kept.chain(thief.join().unwrap())), [0, 1]);
}

/// Go: `TestSchedLocalQueueEmpty`. The parameters say which of two items go to `runnext`.
fn never_looks_empty<const FIRST: bool, const SECOND: bool>() {
    let p = Proc::new();
    let put = |number, is_next| {
        let item = p.item(number);
        let for_ring = if is_next { p.owner().replace_next(item) } else { Some(item) };
        for_ring.into_iter().for_each(|item| p.owner().push(item));
    };
    put(0, FIRST);
    let watched = p.clone();
    let watcher = thread::spawn(move || watched.queue.is_empty());
    put(1, SECOND);
    assert!(p.queue.take_next().or_else(|| p.owner().pop()).is_some());
    assert!(!watcher.join().unwrap());
}

fn displacing_never_looks_empty() {
    never_looks_empty::<true, true>();
}

#[test]
fn other_puts_never_look_empty() {
    super::explore(never_looks_empty::<true, false>, 4, None);
    super::explore(never_looks_empty::<false, true>, 4, None);
    super::explore(never_looks_empty::<false, false>, 4, None);
}
