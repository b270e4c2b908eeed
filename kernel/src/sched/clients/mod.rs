//! Tier 3: what builds on the loop. None of it is needed to understand scheduling.

pub mod census;
mod cycles;
pub mod dump;
mod groups;
pub mod holders;
pub mod leaks;
pub mod observe;
pub mod scavenge;
pub mod schedtrace;
pub mod stats;
pub mod unwind;
