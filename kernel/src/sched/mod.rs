//! Layer 2: the scheduler.
//!
//! | Go | Here | What it is |
//! |---|---|---|
//! | G | [`goroutine::Goroutine`] | A function, with a stack once it has started |
//! | M | [`thread::Thread`] | A kernel thread. It needs a core to run at all |
//! | P | [`proc::Proc`] | The right to run goroutines, with a queue of them. An M needs one |
//! | g0 | | An M's own stack. The scheduler runs there, so the goroutine is off its stack |
//!
//! Read in this order: [`schedule`] (the loop and the search order), [`runq`] and [`global`],
//! [`steal`], [`idle`] (why no wake-up is lost), [`park`], [`preempt`], [`handoff`], [`sysmon`].
//! Under all that, [`cores`] does for Ms what an operating system does for threads.
//!
//! # Two rules that spare most locking
//! - **Only its own M lets go of a P.** Preemption and hand-off are decided by the timer
//!   interrupt on the core where that M runs, so neither races with it.
//! - **Whatever needs everything at once stops the world**: resizing, and the scavenger.

pub mod cores;
pub mod devices;
pub mod dump;
mod explore;
mod global;
pub mod goroutine;
pub mod handoff;
mod idle;
pub mod park;
pub mod preempt;
pub mod proc;
pub mod resize;
mod runq;
pub mod scavenge;
mod schedtrace;
pub mod schedule;
pub mod settings;
pub mod spawn;
pub mod stats;
mod steal;
pub mod sysmon;
pub mod thread;
mod timer_heap;
pub mod timers;
pub mod trace;
pub mod unwind;
mod wake;

pub use burrow_abi::trace::WaitReason;
