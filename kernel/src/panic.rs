//! `defer!` and `recover`.
#![deny(unsafe_code)]

pub use crate::sched::unwind::Panic;

/// Runs `f`, and stops a panic that would leave it. Its destructors and `defer!`s run first.
///
/// A `fatal error:`, such as a stack overflow, cannot be recovered.
///
/// ```
/// let outcome = burrow::recover(|| panic!("out of {}", "tea"));
/// assert_eq!(outcome.unwrap_err().message(), "out of tea");
/// ```
pub fn recover<T>(f: impl FnOnce() -> T) -> Result<T, Panic> {
    crate::sched::unwind::recover(f)
}

/// Runs its statements when the enclosing block ends, also by a panic or `goexit`. The last to be
/// deferred runs first.
///
/// ```
/// let door_is_open = core::cell::Cell::new(true);
/// {
///     burrow::defer! { door_is_open.set(false) }
///     assert!(door_is_open.get());
/// }
/// assert!(!door_is_open.get());
/// ```
#[macro_export]
macro_rules! defer {
    ($($body:tt)*) => {
        let _deferred = $crate::__private::Deferred(::core::option::Option::Some(|| { $($body)* }));
    };
}

#[doc(hidden)]
pub struct Deferred<R, F: FnOnce() -> R>(pub Option<F>);

impl<R, F: FnOnce() -> R> Drop for Deferred<R, F> {
    #[inline]
    fn drop(&mut self) {
        if let Some(f) = self.0.take() {
            f();
        }
    }
}
