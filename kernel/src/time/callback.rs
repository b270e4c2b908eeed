//! The functions that [`after_func`](super::after_func()) takes. Any Go function can be called again,
//! and so can most closures. Which kind a closure is decides how it is kept.

use crate::sync::Mutex;
use alloc::boxed::Box;
use alloc::sync::Arc;

/// A closure or a function that takes no arguments.
///
/// | It is | After a [reset](super::AfterFunc::reset) |
/// |---|---|
/// | `Fn` and `Sync` | It runs again. As in Go, its runs may overlap |
/// | `FnMut` | It runs again, once its last run has ended |
/// | Only `FnOnce`, since it gives away what it has captured | It cannot run twice. Once it has started, a reset prints a warning |
#[diagnostic::on_unimplemented(message = "`{Self}` is not a function that takes no arguments")]
pub trait Callback {
    #[doc(hidden)]
    fn keep(self) -> Kept
    where
        Self: Send + 'static;
}

pub enum Kept {
    Once(Box<dyn FnOnce() + Send>),
    Repeatable(Arc<dyn Fn() + Send + Sync>),
}

impl<R, F: FnOnce() -> R> Callback for F {
    default fn keep(self) -> Kept
    where
        Self: Send + 'static,
    {
        Kept::Once(Box::new(|| drop(self())))
    }
}

impl<R, F: FnMut() -> R> Callback for F {
    default fn keep(self) -> Kept
    where
        Self: Send + 'static,
    {
        let f = Mutex::new(self);
        Kept::Repeatable(Arc::new(move || drop(f.lock()())))
    }
}

impl<R, F: Fn() -> R + Sync> Callback for F {
    fn keep(self) -> Kept
    where
        Self: Send + 'static,
    {
        Kept::Repeatable(Arc::new(move || drop(self())))
    }
}

impl Kept {
    /// A copy for one run, if it can have more.
    pub(super) fn try_clone(&self) -> Option<Self> {
        let Self::Repeatable(f) = self else { return None };
        Some(Self::Repeatable(f.clone()))
    }

    pub(super) fn run(self) {
        match self {
            Self::Once(f) => f(),
            Self::Repeatable(f) => f(),
        }
    }
}
