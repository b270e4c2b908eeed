//! Strict priorities.
#![deny(unsafe_code)]

use super::{Policy, Status, Task};
use crate::time::{Duration, Instant};
use alloc::collections::BTreeMap;
use core::cmp::Reverse;

const SLICE: Duration = Duration::from_millis(10);

/// No goroutine runs while one of a higher priority is runnable and has no P. Equals take turns of 10 ms.
///
/// The holder of a [`Mutex`](crate::sync::Mutex) inherits the priorities of those that wait for it, through
/// any chain of mutexes. Goroutines that never block starve all below them.
///
/// ```
/// use burrow::{Builder, policy::Priority, runtime};
///
/// runtime::gomaxprocs(1);
/// runtime::set_policy(Priority::default());
/// let urgent = Builder::new().priority(1).go(|| ())?;
/// assert!(urgent.is_finished());
/// ```
#[derive(Debug, Default)]
pub struct Priority {
    line: BTreeMap<Place, Task>,
}

type Place = (Reverse<i8>, Instant, u64);

fn place(status: &Status) -> Place {
    (Reverse(status.priority()), status.since(), status.id())
}

impl Policy for Priority {
    fn ready(&mut self, task: Task) {
        self.line.insert(place(&task), task);
    }

    fn pick(&mut self) -> Option<(Task, Duration)> {
        Some((self.line.pop_first()?.1, SLICE))
    }

    fn preempts(&mut self, running: &Status) -> bool {
        self.line.first_key_value().is_some_and(|(_, best)| best.priority() > running.priority())
    }

    fn withdraw(&mut self, waiting: &Status) -> Option<Task> {
        self.line.remove(&place(waiting))
    }
}
