//! Weighted fair sharing, as in Linux's Completely Fair Scheduler.
#![deny(unsafe_code)]

use super::{Policy, Reason, Status, Task};
use crate::time::Duration;
use alloc::collections::BTreeMap;

const SLICE: Duration = Duration::from_millis(2);
/// How far behind the others a goroutine may fall by sleeping, in virtual nanoseconds.
const CREDIT: u64 = 2_000_000;
/// How far ahead a running goroutine must be to be preempted. With less, two would swap all the time.
const LEAD: u64 = 1_000_000;

/// Shares the Ps in proportion to weights, and starves nobody.
///
/// Each goroutine has a *virtual time*: its CPU time, divided by its weight. The one with the least runs
/// next, for 2 ms. Priorities 0, 1 and 2 have the weights 1, 2 and 3, and so on up. Priorities -1 and -2 have
/// a half and a third.
#[derive(Debug, Default)]
pub struct Fair {
    /// By turn and id. A task's note is its virtual time, and so is its turn unless it has yielded.
    line: BTreeMap<(u64, u64), Task>,
    /// The latest virtual time that has been picked.
    now: u64,
}

fn weighted(time: Duration, status: &Status) -> u64 {
    let (time, factor) = (time.as_nanos() as u64, u64::from(status.priority().unsigned_abs()) + 1);
    if status.priority() < 0 { time.saturating_mul(factor) } else { time.div_ceil(factor) }
}

fn virtual_time(status: &Status) -> u64 {
    status.note().saturating_add(weighted(status.last_run(), status))
}

impl Policy for Fair {
    fn ready(&mut self, mut task: Task) {
        let time = match task.reason() {
            // Without this debt, a chain of goroutines that each start the next would starve all others.
            Reason::New => self.now.saturating_add(weighted(SLICE, &task)),
            Reason::Woken | Reason::Moved => {
                virtual_time(&task).max(self.now.saturating_sub(CREDIT))
            }
            _ => virtual_time(&task),
        };
        // One that polls by yielding must not keep the P until it has caught up with the one that it awaits.
        let next = self.line.first_key_value().filter(|_| task.reason() == Reason::Yielded);
        let turn = next.map_or(time, |((turn, _), _)| time.max(turn.saturating_add(1)));
        task.set_note(time);
        self.line.insert((turn, task.id()), task);
    }

    fn pick(&mut self) -> Option<(Task, Duration)> {
        let (_, task) = self.line.pop_first()?;
        self.now = self.now.max(task.note());
        Some((task, SLICE))
    }

    fn preempts(&mut self, running: &Status) -> bool {
        let first = self.line.first_key_value();
        first.is_some_and(|((turn, _), _)| turn.saturating_add(LEAD) < virtual_time(running))
    }
}
