//! The kernel's own source files, compiled for the host and checked there.
//!
//! - [`models`] run them under loom, which tries the interleavings and the stale reads that the
//!   memory model allows.
//! - [`properties`] compare them with simple models, on seeded random input.
//! - [`stand_in`] is what they import in place of the machine and the rest of the scheduler.
//!
//! The modules below have the kernel's paths, so that its imports resolve.
#![cfg(test)]

extern crate alloc;

mod models;
mod properties;
mod stand_in;

#[path = "../../../kernel/src/machine"]
#[allow(unused)]
mod machine {
    pub use crate::stand_in::machine::*;
    pub mod world;
}

#[path = "../../../kernel/src/chan/mod.rs"]
#[allow(unused)]
mod chan;

#[path = "../../../kernel/src/memory"]
#[allow(unused)]
mod memory {
    pub use crate::stand_in::memory::{frames, pages};
    pub mod buddy;
    pub mod heap {
        pub mod medium;
        pub mod small;
    }
}

#[path = "../../../kernel/src/sched"]
#[allow(unused)]
mod sched {
    pub use crate::stand_in::sched::park::{Claim, Waker};
    pub use crate::stand_in::sched::{custom, goroutine, holders, observe, park, schedule, timer};
    pub use burrow_abi::trace::WaitReason;
    pub mod model {
        pub mod idle;
        pub mod runq;
        pub mod timer_heap;
    }
    pub mod run {
        pub mod steal {
            pub mod order;
        }
    }
}

#[path = "../../../kernel/src/support"]
#[allow(unused)]
mod support {
    pub use crate::stand_in::atomic;
    pub mod fifo;
    pub mod list;
    pub mod reference;
}

#[path = "../../../kernel/src/sync"]
#[allow(unused)]
mod sync {
    macro_rules! lock_traits {
        ($($unused:tt)*) => {};
    }
    pub mod mutex;
    pub mod wait_queue;
}

#[path = "../../../kernel/src/time"]
#[allow(unused)]
mod time {
    mod instant;
    pub use {core::time::Duration, instant::Instant};

    pub fn deadline_in(duration: Duration) -> u64 {
        (Instant::now() + duration).nanos()
    }
}
