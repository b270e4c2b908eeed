//! A value that is set once.
#![deny(unsafe_code)]

use super::{Condvar, Mutex};
use core::{fmt, mem};

/// A cell that is written at most once. While one goroutine makes the value, others park.
///
/// ```
/// use burrow::sync::OnceLock;
///
/// static PORT: OnceLock<u16> = OnceLock::new();
/// assert_eq!(*PORT.get_or_init(|| 80), 80);
/// assert_eq!(PORT.set(8080), Err(8080));
/// ```
pub struct OnceLock<T> {
    /// Only the holder of `turn` writes it, so nobody ever spins on it.
    value: spin::Once<T>,
    turn: Mutex<()>,
    was_set: Condvar,
}

impl<T> OnceLock<T> {
    /// An empty cell.
    pub const fn new() -> Self {
        Self { value: spin::Once::new(), turn: Mutex::new(()), was_set: Condvar::new() }
    }

    /// The value, if it is there. This never parks.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// The value, if it is there.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.value.get_mut()
    }

    /// The value, which `f` makes if nobody has yet. If `f` panics, the cell stays empty and the next
    /// caller tries. A call from inside `f` waits for ever.
    #[inline]
    pub fn get_or_init(&self, f: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.initialize(f))
    }

    #[cold]
    fn initialize(&self, f: impl FnOnce() -> T) -> &T {
        let _turn = self.turn.lock();
        self.get().unwrap_or_else(|| {
            let value = f();
            let value = self.value.call_once(|| value);
            self.was_set.notify_all();
            value
        })
    }

    /// Stores `value`, or gives it back if the cell has one.
    pub fn set(&self, value: T) -> Result<(), T> {
        let mut unused = Some(value);
        self.get_or_init(|| unused.take().expect("this runs at most once"));
        unused.map_or(Ok(()), Err)
    }

    /// Parks until the value is there.
    pub fn wait(&self) -> &T {
        self.get().unwrap_or_else(|| {
            drop(self.was_set.wait_while(self.turn.lock(), |()| self.get().is_none()));
            self.value.wait()
        })
    }

    /// The value, if it is there.
    pub fn into_inner(self) -> Option<T> {
        self.value.try_into_inner()
    }

    /// Empties the cell.
    pub fn take(&mut self) -> Option<T> {
        mem::take(self).into_inner()
    }
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<T> for OnceLock<T> {
    fn from(value: T) -> Self {
        Self { value: value.into(), ..Self::new() }
    }
}

impl<T: Clone> Clone for OnceLock<T> {
    fn clone(&self) -> Self {
        self.get().cloned().map_or_else(Self::new, Self::from)
    }
}

impl<T: PartialEq> PartialEq for OnceLock<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<T: Eq> Eq for OnceLock<T> {}

impl<T: fmt::Debug> fmt::Debug for OnceLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OnceLock").field(&self.get()).finish()
    }
}
