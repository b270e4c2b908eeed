//! What the kernel and the `burrow` command say to each other. Both sides are built from this
//! crate, so each format is written down once.
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod boot;
pub mod files;
pub mod harness;
pub mod image;
pub mod shared_console;
pub mod trace;
pub mod wire;

/// The most cores that the kernel starts.
pub const MAX_CORES: usize = 64;
/// The largest value of `GOMAXPROCS`.
pub const MAX_PROCS: usize = 256;
