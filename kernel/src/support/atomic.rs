//! The atomics of the concurrent algorithms. The model tests put loom's in their place, so that
//! they check the code that ships.
#![deny(unsafe_code)]

pub use core::hint::spin_loop;
pub use core::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
