use super::for_seeds;
use crate::support::fifo::{CHUNK, Fifo};
use std::collections::VecDeque;

#[test]
fn the_fifo_matches_a_deque() {
    for_seeds(30, || {
        let (mut fifo, mut deque) = (Fifo::new(), VecDeque::new());
        for step in 0..200 {
            // It grows for the first half, and shrinks for the second.
            if fastrand::usize(..200) > step {
                for item in (0..fastrand::usize(..2 * CHUNK)).map(|index| (step, index)) {
                    fifo.push_back(item);
                    deque.push_back(item);
                }
            } else {
                let count = fastrand::usize(..=CHUNK.min(deque.len()));
                assert!(fifo.with_head(|head| head.drain(..count).eq(deque.drain(..count))));
            }
            assert!(fifo.len() == deque.len() && fifo.iter().eq(&deque));
        }
    });
}
