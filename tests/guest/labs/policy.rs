//! A solution of the lab on policies, which shows that full marks can be had. The command does not carry it.

use alloc::collections::VecDeque;
use burrow::policy::{Policy, Status, Task};
use burrow::time::Duration;

/// A job goes down a level at each of these CPU times, in µs.
const LIMITS: [u64; 4] = [200, 600, 1800, 5400];
const BOTTOM: usize = LIMITS.len();
const TURN: Duration = Duration::from_millis(2);
const PATIENCE: Duration = Duration::from_millis(15);
/// The note of a job that has waited too long, and keeps its whole turn.
const RESCUED: u64 = 1;

#[derive(Default)]
pub struct Mine {
    levels: [VecDeque<Task>; BOTTOM + 1],
    last_rescue: Option<burrow::time::Instant>,
}

fn level(status: &Status) -> usize {
    LIMITS.partition_point(|&limit| status.cpu_time() >= Duration::from_micros(limit))
}

impl Policy for Mine {
    fn ready(&mut self, mut task: Task) {
        task.set_note(0);
        self.levels[level(&task)].push_back(task);
    }

    fn pick(&mut self) -> Option<(Task, Duration)> {
        let is_starving = |line: &&mut VecDeque<Task>| {
            line.front().is_some_and(|it| it.since().elapsed() > PATIENCE)
        };
        if self.last_rescue.is_none_or(|time| time.elapsed() > 4 * TURN)
            && let Some(line) = self.levels.iter_mut().rev().find(is_starving)
        {
            let mut task = line.pop_front()?;
            task.set_note(RESCUED);
            self.last_rescue = Some(burrow::time::Instant::now());
            return Some((task, TURN * 3 / 4));
        }
        let task = self.levels.iter_mut().find_map(VecDeque::pop_front)?;
        let limit = LIMITS.get(level(&task)).map(|&limit| Duration::from_micros(limit));
        let slice = limit.map_or(TURN, |limit| limit - task.cpu_time());
        Some((task, slice))
    }

    fn preempts(&mut self, running: &Status) -> bool {
        running.note() != RESCUED
            && self.levels[..level(running)].iter().any(|line| !line.is_empty())
    }
}
