//! A policy in ordinary Rust, for threads. With an argument, it panics.

use burrow::policy::{Policy, Task};
use std::{cell::Cell, collections::HashMap, env, thread, time::Duration};

thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });

/// The newest thread first.
struct Newest(HashMap<u64, Task>, bool);

impl Policy for Newest {
    fn ready(&mut self, task: Task) {
        assert!(!self.1, "on purpose");
        if CALLS.replace(CALLS.get() + 1) == 1 {
            println!("second call");
        }
        self.0.insert(task.id(), task);
    }

    fn pick(&mut self) -> Option<(Task, Duration)> {
        let newest = *self.0.keys().max()?;
        Some((self.0.remove(&newest)?, Duration::from_millis(10)))
    }
}

fn main() {
    burrow::runtime::set_policy(Newest(HashMap::new(), env::args().len() > 1));
    thread::scope(|s| (0..3).for_each(|number| _ = s.spawn(move || println!("{number}"))));
}
