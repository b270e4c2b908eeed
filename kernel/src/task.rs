//! Starting goroutines, and waiting for their results.
#![deny(unsafe_code)]

use crate::machine::SpinLock;
use crate::memory::stack::{DEFAULT_LIMIT, MAX_LIMIT};
use crate::memory::stack_pool;
use crate::sched::spawn::{self, Counted, Options};
use crate::sched::{WaitReason, Waker, goroutine, observe, park, site::Site};
use alloc::string::String;
use alloc::sync::Arc;
use core::{fmt, mem, ptr};

/// Starts a goroutine that runs `f`. Its stack may grow to 256 KiB.
///
/// ```
/// let sum = burrow::go(|| (1..=100).sum::<u32>());
/// assert_eq!(sum.join(), 5050);
/// ```
#[inline]
#[track_caller]
pub fn go<F, T>(f: F) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    go_with(Options::here(), f)
}

#[inline(always)]
fn go_with<T: Send + 'static>(
    options: Options,
    f: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    JoinHandle::start(|promise| {
        spawn::spawn_counted(options, f, move |result, counted| promise.keep(result, counted))
    })
}

/// The right to a goroutine's result. Dropping it lets the goroutine run on, and drops the result.
pub struct JoinHandle<T> {
    id: u64,
    shared: Arc<SpinLock<Outcome<T>>>,
}

enum Outcome<T> {
    Pending(Option<Waker>),
    /// With `None`, the goroutine called `goexit`.
    Ended(Option<T>),
    /// The handle is gone. Only a result with a destructor needs to know.
    Unwanted,
}

/// The goroutine's end of a [`JoinHandle`].
pub(crate) struct Promise<T>(Arc<SpinLock<Outcome<T>>>);

impl<T> Promise<T> {
    #[inline]
    pub fn keep(self, result: Option<T>, counted: Counted) {
        let mut outcome = self.0.lock();
        if mem::needs_drop::<T>() && matches!(*outcome, Outcome::Unwanted) {
            drop(outcome);
            // Its destructor is the program's code, so the goroutine counts until that is over.
            return drop(result);
        }
        drop(counted);
        let before = mem::replace(&mut *outcome, Outcome::Ended(result));
        drop(outcome);
        if let Outcome::Pending(Some(joiner)) = before
            && let Some(claim) = joiner.claim()
        {
            park::ready(claim);
        }
    }
}

impl<T> JoinHandle<T> {
    /// `spawn` starts the goroutine and returns its id.
    #[inline]
    pub(crate) fn start(spawn: impl FnOnce(Promise<T>) -> u64) -> Self {
        let shared = Arc::new(SpinLock::new(Outcome::Pending(None)));
        Self { id: spawn(Promise(shared.clone())), shared }
    }

    /// Waits for the goroutine to end, and returns its result.
    ///
    /// # Panics
    /// If it ended by [`goexit`](crate::runtime::goexit), and so has none.
    #[track_caller]
    pub fn join(self) -> T {
        loop {
            let mut outcome = self.shared.lock();
            match &mut *outcome {
                Outcome::Pending(_) => {}
                Outcome::Ended(result) => {
                    let result = result.take();
                    drop(outcome);
                    let Some(result) = result else {
                        panic!("joined goroutine {}, which called goexit", self.id)
                    };
                    return result;
                }
                Outcome::Unwanted => unreachable!("the handle is still here"),
            }
            goroutine::current().waits_for.set(ptr::from_ref(&self.id).cast());
            park::leave_waker_and_park(outcome, WaitReason::Join, |outcome, waker| {
                *outcome = Outcome::Pending(Some(waker));
            });
            goroutine::current().waits_for.set(ptr::null());
        }
    }

    /// Whether the goroutine has ended.
    pub fn is_finished(&self) -> bool {
        observe::point();
        matches!(*self.shared.lock(), Outcome::Ended(_))
    }

    /// The goroutine's id, as dumps and traces show it.
    pub fn id(&self) -> u64 {
        self.id
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if mem::needs_drop::<T>() {
            // A result that is there already is dropped here, after the lock is.
            let _result = mem::replace(&mut *self.shared.lock(), Outcome::Unwanted);
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("id", &self.id).finish_non_exhaustive()
    }
}

/// Starts a goroutine with a name, a priority or another stack limit, and reports failure as an error.
///
/// ```
/// use burrow::{Builder, runtime};
///
/// let parser = Builder::new().name("parser").stack_limit(8 << 20).go(runtime::goroutine_name)?;
/// assert_eq!(parser.join().as_deref(), Some("parser"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing starts until `go` is called"]
pub struct Builder {
    name: Option<String>,
    stack_limit: Option<usize>,
    priority: i8,
}

/// Why a goroutine could not be started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpawnError {
    /// There is no memory, or no room in the address space, for its stack.
    OutOfMemory,
    /// The stack limit, in bytes, is 0 or above 1 GiB.
    InvalidStackLimit(usize),
}

impl Builder {
    /// A goroutine with no name and the default stack limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the goroutine in dumps and traces.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Lets the stack grow to `bytes`, rounded up to whole pages. The most is 1 GiB. A stack
    /// uses memory only as deep as it goes.
    pub fn stack_limit(self, bytes: usize) -> Self {
        Self { stack_limit: Some(bytes), ..self }
    }

    /// Gives it a priority, where higher runs first. `main` has 0, and so does any goroutine that is given
    /// none. Only a [policy](crate::policy) can act on it, and Go's prints a warning.
    pub fn priority(self, priority: i8) -> Self {
        Self { priority, ..self }
    }

    /// Starts the goroutine. Unlike [`go`], this takes the first page of its stack now, while
    /// there is still someone to tell if there is none.
    #[track_caller]
    pub fn go<F, T>(self, f: F) -> Result<JoinHandle<T>, SpawnError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.go_from(Site::here(), f)
    }

    pub(crate) fn go_from<T: Send + 'static>(
        self,
        site: Site,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, SpawnError> {
        let limit = self.stack_limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(SpawnError::InvalidStackLimit(limit));
        }
        let stack = Some(stack_pool::try_take(limit).ok_or(SpawnError::OutOfMemory)?);
        Ok(go_with(
            Options { name: self.name.map(Arc::from), stack, site, priority: self.priority },
            f,
        ))
    }
}

impl fmt::Display for SpawnError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory => f.write_str("out of memory for another goroutine"),
            Self::InvalidStackLimit(limit) => {
                write!(f, "a stack limit must be from 1 to {MAX_LIMIT} bytes, not {limit}")
            }
        }
    }
}

impl core::error::Error for SpawnError {}
