//! A value that is made on first use.
#![deny(unsafe_code)]

use super::OnceLock;
use crate::machine::SpinLock;
use core::fmt;
use core::ops::{Deref, DerefMut};

/// A value that its first user makes, while others park. Go: `sync.OnceValue`.
///
/// ```
/// use burrow::sync::LazyLock;
///
/// static SQUARES: LazyLock<[usize; 10]> = LazyLock::new(|| core::array::from_fn(|n| n * n));
/// assert_eq!(SQUARES[7], 49);
/// ```
pub struct LazyLock<T, F = fn() -> T> {
    value: OnceLock<T>,
    make: SpinLock<Option<F>>,
}

impl<T, F: FnOnce() -> T> LazyLock<T, F> {
    /// `make` does not run yet.
    pub const fn new(make: F) -> Self {
        Self { value: OnceLock::new(), make: SpinLock::new(Some(make)) }
    }

    /// The value, as by `*this`.
    ///
    /// # Panics
    /// As in Go, if making it panics, so does every later use.
    #[inline]
    pub fn force(this: &Self) -> &T {
        this.value.get_or_init(|| {
            let make = this.make.lock().take();
            make.expect("an earlier attempt to make this LazyLock's value panicked")()
        })
    }

    /// The value, if it has been made. This never parks.
    pub fn get(this: &Self) -> Option<&T> {
        this.value.get()
    }
}

impl<T, F: FnOnce() -> T> Deref for LazyLock<T, F> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        Self::force(self)
    }
}

impl<T, F: FnOnce() -> T> DerefMut for LazyLock<T, F> {
    fn deref_mut(&mut self) -> &mut T {
        Self::force(self);
        self.value.get_mut().expect("it has just been made")
    }
}

impl<T: Default> Default for LazyLock<T> {
    fn default() -> Self {
        Self::new(T::default)
    }
}

impl<T: fmt::Debug, F> fmt::Debug for LazyLock<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LazyLock").field(&self.value.get()).finish()
    }
}
