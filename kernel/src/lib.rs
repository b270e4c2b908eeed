//! Go's concurrency runtime as an x86_64 unikernel: goroutines, channels and locks on every
//! core, with no operating system underneath.
//!
//! ```
//! use burrow::{chan, go};
//!
//! fn main() {
//!     let (tx, rx) = chan::bounded(0);
//!     go(move || tx.send(42).unwrap());
//!     println!("{}", rx.recv().unwrap());
//! }
//! ```
//!
//! `burrow run hello.rs` compiles and boots that, and it prints `42`. A program can also be `#![no_std]`
//! and `#![no_main]`, with [`#[burrow::main]`](main) and this crate's [`println!`]. The other examples here
//! are the bodies of a `main`, and work in both kinds.
//!
//! # Layers
//! Imports point down this list only.
//!
//! 1. What programs call: [`chan`], [`sync`], [`time`] and the other public modules. All their
//!    blocking goes through one primitive, `sched::park`.
//!    Disks and sockets get their devices from `drivers`, just below.
//! 2. `sched`: goroutines (G), threads (M) and processors (P).
//! 3. `memory`: frames, the heap and stacks.
//! 4. `machine`: the CPU and devices. All assembly and port I/O is in its folder `x86`.
//!
//! Any layer may use `support`. `start` ties them together, and reads as the life of a program.
//!
//! # Principles
//! - **A goroutine can move to another core at any instruction.** Per-core state is reached only
//!   through a `PreemptGuard`, and programs never get one.
//! - **The program's own code never holds such a guard**, so it can always be preempted, and may block
//!   or panic anywhere.
//! - **The common case pays for nothing else.** Hand-off, resizing and the scavenger add no
//!   locked instruction to a switch.
#![no_std]
#![cfg_attr(target_os = "none", feature(alloc_error_handler, lang_items), allow(internal_features))]
#![cfg_attr(not(target_os = "none"), allow(dead_code))]
#![feature(link_arg_attribute, never_type, panic_can_unwind, rust_cold_cc)]
// Only `time::Callback` uses it, on types that are all `'static`, which is where it is sound.
#![feature(specialization)]
#![expect(incomplete_features)]

extern crate alloc;
#[cfg(not(target_os = "none"))]
extern crate std;

pub mod chan;
pub mod context;
pub mod disk;
pub mod env;
pub mod io;
pub mod net;
pub mod policy;
pub mod process;
pub mod random;
pub mod runtime;
pub mod signal;
pub mod sync;
pub mod time;

#[cfg(feature = "std")]
#[doc(hidden)]
pub mod for_libc;
mod harness;
mod hooks;
mod init;
mod panic;
mod scope;
mod start;
mod task;

mod drivers;
mod machine;
mod memory;
mod sched;
mod support;

pub use burrow_macros::{init, main, select, test};
pub use panic::{Panic, recover};
pub use scope::{Scope, ScopedJoinHandle, scope};
pub use task::{Builder, JoinHandle, SpawnError, go};

/// What the macros expand to. It may change at any time.
#[doc(hidden)]
pub mod __private {
    pub use crate::chan::select::{Case, Operation, WaitLimit, select};
    pub use crate::harness::{Test, unused_runner};
    pub use crate::init::Init;
    pub use crate::io::print::{eprint, print};
    pub use crate::panic::Deferred;
    pub use crate::process::run_main;
    pub use crate::sched::trace::watch;
    pub use burrow_abi::trace;
}
