//! Tier 3: what builds on the loop. None of it is needed to understand scheduling.

mod census;
pub mod dump;
pub mod scavenge;
pub mod schedtrace;
pub mod stats;
pub mod unwind;
