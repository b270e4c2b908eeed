//! Goroutines that may borrow.

use crate::sched::spawn::{self, Options};
use crate::sched::unwind;
use crate::sync::WaitGroup;
use crate::task::JoinHandle;
use core::marker::PhantomData;

/// Starts goroutines that end before [`scope`] returns. The lifetimes are as in `std::thread::Scope`.
#[derive(Debug)]
pub struct Scope<'scope, 'env: 'scope> {
    running: WaitGroup,
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// A [`JoinHandle`] that cannot leave its scope.
#[derive(Debug)]
pub struct ScopedJoinHandle<'scope, T>(JoinHandle<T>, PhantomData<&'scope ()>);

/// Calls `f`, and then waits for every goroutine that was started through the [`Scope`], also if
/// `f` panics. So those goroutines may borrow from the caller.
///
/// ```
/// let mut numbers = [1, 2, 3];
/// burrow::scope(|s| {
///     for number in &mut numbers {
///         s.go(|| *number *= 10);
///     }
/// });
/// assert_eq!(numbers, [10, 20, 30]);
/// ```
pub fn scope<'env, T>(f: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T) -> T {
    let scope = Scope { running: WaitGroup::new(), lifetimes: PhantomData };
    crate::defer! {
        // A panic that will end the program must not wait for goroutines that may never end.
        if unwind::has_fatal_panic() && !scope.running.is_done() {
            unwind::wait_for_fatal_panic();
        }
        scope.running.wait();
    }
    f(&scope)
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a goroutine that runs `f`.
    #[track_caller]
    pub fn go<F, T>(&'scope self, f: F) -> ScopedJoinHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let (options, running) = (Options::here(), self.running.clone());
        running.add(1);
        let handle = JoinHandle::start(|promise| {
            let finish = move |result, counted| {
                promise.keep(result, counted);
                running.done();
            };
            // SAFETY: `scope` outlasts `done`. By then `f` is gone, and the result has been
            // dropped or belongs to the handle, which cannot leave the scope.
            unsafe { spawn::spawn_borrowing(options, f, finish) }
        });
        ScopedJoinHandle(handle, PhantomData)
    }
}

impl<T> ScopedJoinHandle<'_, T> {
    /// See [`JoinHandle::join`].
    #[track_caller]
    pub fn join(self) -> T {
        self.0.join()
    }

    /// Whether the goroutine has ended.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The goroutine's id.
    pub fn id(&self) -> u64 {
        self.0.id()
    }
}
