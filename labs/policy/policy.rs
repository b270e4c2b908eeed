//! Your policy. Only this file is graded. It has `core` and `alloc`, and no `unsafe`.
#![allow(unused, reason = "it is not written yet")]

use alloc::collections::{BTreeMap, VecDeque};
use burrow::policy::{Policy, Reason, Status, Task};
use burrow::time::{Duration, Instant};

#[derive(Default)]
pub struct Mine {
    // LAB: your fields here.
}

impl Policy for Mine {
    fn ready(&mut self, task: Task) {
        // LAB: your code here.
        todo!("Mine::ready")
    }

    fn pick(&mut self) -> Option<(Task, Duration)> {
        // LAB: your code here.
        todo!("Mine::pick")
    }
}
