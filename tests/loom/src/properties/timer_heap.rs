use super::for_seeds;
use crate::sched::model::timer_heap::{Entry, Heap};
use std::cell::Cell;
use std::rc::Rc;

struct Timer {
    deadline: u64,
    index: Cell<Option<usize>>,
}

impl Entry for Rc<Timer> {
    fn moved(&self, index: Option<usize>) {
        self.index.set(index);
    }
}

#[test]
fn the_heap_matches_a_list() {
    for_seeds(30, || {
        let (mut heap, mut list) = (Heap::new(), Vec::new());
        let spread = 1 << fastrand::u32(1..64);
        for step in 0..2000 {
            // It grows for the first half, and shrinks for the second.
            if list.is_empty() || fastrand::u32(..2000) > step {
                let timer =
                    Rc::new(Timer { deadline: !fastrand::u64(..spread), index: None.into() });
                heap.push(timer.deadline, timer.clone());
                list.push(timer);
            } else {
                let cancelled = list[fastrand::usize(..list.len())].index.get().unwrap();
                let index = if fastrand::bool() { cancelled } else { 0 };
                let at = list.iter().position(|timer| timer.index.get() == Some(index)).unwrap();
                let (removed, expected) = (heap.remove(index), list.swap_remove(at));
                assert!(Rc::ptr_eq(&removed, &expected) && removed.index.get().is_none());
                heap.shrink();
            }
            let earliest = list.iter().map(|timer| timer.deadline).min();
            assert_eq!((heap.len(), heap.earliest()), (list.len(), earliest));
        }
    });
}
