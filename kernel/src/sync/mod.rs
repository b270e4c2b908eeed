//! Locks and barriers. They are shaped like std's, without poisoning, and behave like Go's.
//! Waiting parks the goroutine, and leaves its M and P to others.
//!
//! ```
//! use burrow::sync::{Arc, Mutex, WaitGroup};
//!
//! let (counter, workers) = (Arc::new(Mutex::new(0)), WaitGroup::new());
//! for _ in 0..3 {
//!     let counter = counter.clone();
//!     workers.go(move || *counter.lock() += 1);
//! }
//! workers.wait();
//! assert_eq!(*counter.lock(), 3);
//! ```

/// The standard traits of a lock and its guards.
macro_rules! lock_traits {
    ($lock:ident, $try_lock:ident, $($guard:ident),*) => {
        impl<T: Default> Default for $lock<T> {
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $lock<T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $lock<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.$try_lock() {
                    Some(value) => f.debug_tuple(stringify!($lock)).field(&value).finish(),
                    None => write!(f, "{}(<locked>)", stringify!($lock)),
                }
            }
        }

        $(lock_traits!(@show $guard, Debug); lock_traits!(@show $guard, Display);)*
    };
    (@show $guard:ident, $how:ident) => {
        impl<T: ?Sized + fmt::$how> fmt::$how for $guard<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                T::fmt(self, f)
            }
        }
    };
}

mod condvar;
#[cfg(feature = "std")]
pub(crate) mod futex;
mod lazy_lock;
mod mutex;
mod once;
mod once_lock;
mod rwlock;
mod wait_group;
pub(crate) mod wait_queue;

pub use alloc::sync::{Arc, Weak};
pub use condvar::{Condvar, WaitTimeoutResult};
pub use core::sync::atomic;
pub use lazy_lock::LazyLock;
pub use mutex::{Mutex, MutexGuard};
pub use once::Once;
pub use once_lock::OnceLock;
pub use rwlock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
pub use wait_group::WaitGroup;
