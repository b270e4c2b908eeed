//! Layer 2: the scheduler. `docs/scheduler.md` tells its story, and `docs/glossary.md` has its words.
//!
//! | Go | Here | What it is |
//! |---|---|---|
//! | G | [`goroutine::Goroutine`] | A function, with a stack once it has started |
//! | M | [`thread::Thread`] | A kernel thread. It needs a core to run at all |
//! | P | [`proc::Proc`] | The right to run goroutines, with a queue of them. An M needs one |
//! | g0 | | An M's own stack. The scheduler runs there, so the goroutine is off its stack |
//!
//! It has three tiers, and each imports only from those before it:
//!
//! 1. [`model`]: G, M and P, and the queues that they wait in.
//! 2. [`run`]: the loop that moves them about.
//! 3. [`clients`]: what builds on the loop, such as panics and dumps.
//!
//! # Two rules that spare most locking
//! - **Only its own M lets go of a P.** Preemption and hand-off are decided by the timer interrupt on
//!   the core where that M runs, so neither races with the M.
//! - **Whatever needs everything at once stops the world**: resizing, and the scavenger.

mod clients;
mod model;
mod run;

pub use burrow_abi::trace::WaitReason;
pub use clients::{census, dump, holders, leaks, observe, scavenge, schedtrace, stats, unwind};
pub use model::rights::{Claim, Runnable, Waker};
pub use model::{
    Held, IDLE, M, counters, custom, devices, global, goroutine, proc, settings, site, thread,
    timer, times, trace,
};
pub use run::{
    cores, handoff, hooks, park, preempt, resize, schedule, spawn, sysmon, timers, wake,
};
