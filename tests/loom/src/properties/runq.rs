use super::for_seeds;
use crate::sched::model::runq::{Owner, RunQueue};
use crate::sched::run::steal::order;
use crate::support::reference::{Owned, Ref};
use std::collections::VecDeque;
use std::iter;

fn item(number: &usize) -> Owned<usize> {
    // SAFETY: each test's numbers outlive its queues.
    unsafe { Owned::new(Ref::new(number.into())) }
}

fn owner<const N: usize>(queue: &RunQueue<usize, N>) -> Owner<'_, usize, N> {
    // SAFETY: there is one thread.
    unsafe { queue.owner() }
}

fn drain<const N: usize>(queue: &RunQueue<usize, N>) -> impl Iterator<Item = usize> {
    iter::from_fn(|| owner(queue).pop()).map(|item| *item)
}

/// Go: `TestSchedLocalQueue`.
#[test]
fn what_is_put_comes_back() {
    let (numbers, queue) = (Vec::from_iter(0..256), RunQueue::<_, 256>::new());
    for count in 0..=256 {
        numbers[..count].iter().for_each(|number| owner(&queue).push(item(number)));
        assert_eq!((queue.len(), owner(&queue).is_full()), (count, count == 256));
        assert!(drain(&queue).eq(0..count) && queue.is_empty());
    }
}

/// Go: `TestSchedLocalQueueSteal`.
#[test]
fn a_thief_takes_the_older_half() {
    let numbers = Vec::from_iter(0..256);
    let [victim, thief] = [const { RunQueue::<_, 256>::new() }; 2];
    for count in 0..=256 {
        owner(&victim).push_all(numbers[..count].iter().map(item));
        let last = owner(&thief).steal_half(&victim, |_, _| {}).map(|item| *item);
        assert!(drain(&thief).chain(last).eq(0..count.div_ceil(2)));
        assert!(drain(&victim).eq(count.div_ceil(2)..count));
    }
}

/// Go: `TestStealOrder`.
#[test]
fn a_thief_visits_each_proc_once() {
    for procs in 1..=64 {
        for choices in (0..procs).flat_map(|start| (0..procs).map(move |stride| [start, stride])) {
            let mut choices = choices.into_iter();
            let mut visits = Vec::from_iter(order::shuffled(procs, |_| choices.next().unwrap()));
            visits.sort();
            assert!(visits.into_iter().eq(0..procs));
        }
    }
}

#[test]
fn queues_match_deques_across_wrap_around() {
    const SIZE: usize = 8;
    let numbers = Vec::from_iter(0..1000);
    for_seeds(100, || {
        let queues = [(); 2].map(|()| RunQueue::<_, SIZE>::starting_at(!fastrand::u32(..40)));
        let (mut rings, mut nexts) = ([const { VecDeque::new() }; 2], [None; 2]);
        for number in &numbers {
            let me = fastrand::usize(..2);
            let (queue, mut owner) = (&queues[me], owner(&queues[me]));
            let [ring, other] = rings.get_disjoint_mut([me, 1 - me]).unwrap();
            let value = |item: Option<Owned<usize>>| item.map(|item| *item);
            match fastrand::u8(..10) {
                0..4 if ring.len() < SIZE => {
                    owner.push(item(number));
                    ring.push_back(*number);
                }
                0..5 => assert_eq!(
                    owner.take_half_if_full().map(|half| Vec::from_iter(half.map(|item| *item))),
                    (ring.len() == SIZE).then(|| ring.drain(..SIZE / 2).collect()),
                ),
                5 => {
                    assert_eq!(value(owner.replace_next(item(number))), nexts[me].replace(*number))
                }
                6 => assert_eq!(value(queue.take_next()), nexts[me].take()),
                _ if ring.is_empty() => {
                    ring.extend(other.drain(..other.len().div_ceil(2)));
                    assert_eq!(
                        value(owner.steal_half(&queues[1 - me], |_, _| {})),
                        ring.pop_back()
                    );
                }
                _ => assert_eq!(value(owner.pop()), ring.pop_front()),
            }
            // SAFETY: there is one thread.
            assert!(unsafe { queue.peek() }.eq(nexts[me].iter().chain(&*ring)));
            assert_eq!(queue.is_empty(), ring.is_empty() && nexts[me].is_none());
            assert_eq!((queue.len(), owner.is_full()), (ring.len(), ring.len() == SIZE));
        }
    });
}
