//! What a goroutine keeps about its panics. `clients/unwind.rs` acts on it.
#![deny(unsafe_code)]

use alloc::{boxed::Box, string::String, sync::Arc};
use core::{any::Any, cell::Cell, fmt};

/// A panic that [`recover`](crate::recover) stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panic(Arc<Text>);

#[derive(Debug, PartialEq, Eq)]
struct Text {
    message: String,
    location: String,
    /// The panic whose destructors were running when this one began.
    during: Option<Panic>,
}

impl Panic {
    /// What was given to `panic!`.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it happened, as `file:line:column`.
    pub fn location(&self) -> &str {
        &self.0.location
    }

    /// This panic, and then each that it interrupted.
    pub(crate) fn and_earlier(&self) -> impl Iterator<Item = &Self> + Clone {
        core::iter::successors(Some(self), |panic| panic.0.during.as_ref())
    }

    pub(crate) fn new(message: String, location: String, during: Option<Self>) -> Self {
        Self(Arc::new(Text { message, location, during }))
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.message())
    }
}

impl core::error::Error for Panic {}

/// What would stop a panic that began now.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Catcher {
    /// Nothing, and the stack cannot be unwound: it is being unwound already, or is finished.
    Nothing,
    /// Only the bottom of the stack.
    #[default]
    Bottom,
    Recover,
}

/// The part of a goroutine that only its own code uses.
#[derive(Default)]
pub struct Unwinding {
    pub catcher: Cell<Catcher>,
    /// A panic has begun, and may not have its message yet.
    pub is_panicking: Cell<bool>,
    /// The latest panic whose destructors are running.
    pub panic: Cell<Option<Panic>>,
    /// It is `main` or a thread of `std`, so its panics follow Rust.
    #[cfg(feature = "std")]
    pub is_thread: Cell<bool>,
    /// The latest panic that `std` has begun, and where.
    #[cfg(feature = "std")]
    pub noted: Cell<Option<Box<(Panic, crate::machine::backtrace::Backtrace)>>>,
}

impl Unwinding {
    #[inline]
    pub fn panic(&self) -> Option<Panic> {
        let panic = self.panic.take();
        self.panic.set(panic.clone());
        panic
    }
}

/// Runs `f`, and stops any unwinding that would leave it.
#[inline(always)]
pub fn catch_unwind<T>(f: impl FnOnce() -> T) -> Result<T, Box<dyn Any + Send>> {
    cfg_select! {
        feature = "std" => std::panic::catch_unwind(core::panic::AssertUnwindSafe(f)),
        _ => unwinding::panic::catch_unwind(f),
    }
}
