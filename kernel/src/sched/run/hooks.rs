//! How the loop calls its clients, which it may not import.
#![deny(unsafe_code)]

use crate::machine::{PreemptGuard, clock::Nanos};
use alloc::boxed::Box;
use core::any::Any;

pub struct Hooks {
    /// Every core is idle, and nothing can wake one.
    pub deadlock: fn() -> !,
    pub low_memory: fn(&PreemptGuard),
    /// Does the jobs that are due at the given time, and returns when the next is.
    pub periodic: fn(&PreemptGuard, Nanos) -> Nanos,
    /// A panic or `goexit` has unwound a goroutine's whole stack.
    pub unwound: fn(Box<dyn Any + Send>),
    /// The calling goroutine's function has returned.
    #[cfg(feature = "std")]
    pub ending: fn(),
}

pub static HOOKS: spin::Once<Hooks> = spin::Once::new();
