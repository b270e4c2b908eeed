//! Tier 2: the scheduling loop. Start at [`schedule`].
//!
//! These files call each other in a circle, because the work is one: a goroutine stops, an M looks for
//! the next, finds none and sleeps, an interrupt wakes it, and it runs a goroutine that stops.

pub mod cores;
pub mod explore;
pub mod handoff;
pub mod hooks;
pub mod park;
mod policy;
pub mod preempt;
mod profile;
pub mod resize;
pub mod schedule;
pub mod spawn;
mod steal;
pub mod sysmon;
pub mod timers;
pub mod wake;
