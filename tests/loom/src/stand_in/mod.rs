//! What the kernel's files import here. Under [`atomic::begin_execution`] it is built on loom.
//! Otherwise it is for one thread.

pub mod atomic;
pub mod machine;
pub mod memory;
pub mod sched;
