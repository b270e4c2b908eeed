//! Scheduling policies that a program writes, or picks: which goroutine runs next, and for how long.
//!
//! ```
//! extern crate alloc;
//! use alloc::collections::VecDeque;
//! use burrow::policy::{Policy, Task};
//! use burrow::{go, runtime, time::Duration};
//!
//! #[derive(Default)]
//! struct RoundRobin(VecDeque<Task>);
//!
//! impl Policy for RoundRobin {
//!     fn ready(&mut self, task: Task) {
//!         self.0.push_back(task);
//!     }
//!
//!     fn pick(&mut self) -> Option<(Task, Duration)> {
//!         Some((self.0.pop_front()?, Duration::from_millis(2)))
//!     }
//! }
//!
//! runtime::set_policy(RoundRobin::default());
//! assert_eq!(go(|| 6 * 7).join(), 42);
//! ```
//!
//! One policy serves all Ps, one call at a time. It runs inside the scheduler, with preemption off and a
//! stack of 128 KiB. It may allocate, read the clock and print. If it blocks, panics or loses a [`Task`],
//! the program ends with a report.

mod call;
mod donations;
pub(crate) mod driver;
mod fair;
mod lookout;
mod priority;
pub(crate) mod switch;
mod task;
mod waiting;

pub use fair::Fair;
pub use priority::Priority;
pub use task::{Reason, Status, Task};

use crate::time::Duration;

/// Holds the goroutines that are runnable, and chooses among them.
pub trait Policy: Send + 'static {
    /// A goroutine has become runnable. Keep its task until you pick it.
    fn ready(&mut self, task: Task);

    /// A P needs a goroutine. Returns one, and how long it may run before it is preempted, which is at least
    /// 50 µs. `None` must mean that you hold none.
    fn pick(&mut self) -> Option<(Task, Duration)>;

    /// Whether the goroutine that is `running` should make way for one that you hold.
    ///
    /// It is asked about each P when a goroutine has become runnable or has been picked, unless a P is free.
    /// Of those for which you say yes, the one on the core that asks is displaced, or else the lowest in priority.
    fn preempts(&mut self, running: &Status) -> bool {
        _ = running;
        false
    }

    /// Gives back the task that you got with this status, because it has inherited a priority or lost one. It
    /// returns to [`ready`](Self::ready) at once. With `None`, you see the change when it is next runnable.
    fn withdraw(&mut self, waiting: &Status) -> Option<Task> {
        _ = waiting;
        None
    }
}
