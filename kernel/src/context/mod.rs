//! Cancellation, deadlines and values that reach a whole tree of goroutines. Go: package `context`.
//!
//! ```
//! use burrow::context::{Context, Error};
//! use burrow::{chan, select, time::Duration};
//!
//! let (_server, replies) = chan::bounded::<u32>(0);
//! let (context, _cancel) = Context::background().with_timeout(Duration::from_millis(10));
//! let reply = select! {
//!     recv(replies) -> reply => Ok(reply?),
//!     recv(context.done()) -> _ => Err(context.err().unwrap()),
//! };
//! assert_eq!(reply, Err(Error::DeadlineExceeded));
//! ```
//!
//! A context owns its parent, and only knows of its children. So one that nobody can see any more
//! is freed, with its timer, whether or not it was cancelled.
#![deny(unsafe_code)]

mod values;

use crate::chan::trigger::{self, Trigger};
use crate::chan::{self, Receiver};
use crate::machine::SpinLock;
use crate::sched::observe;
use crate::sync::Mutex;
use crate::time::{self, AfterFunc, Duration, Instant};
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::{Arc, Weak};
use core::any::Any;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::{fmt, mem};
use smallvec::SmallVec;
use values::Values;

/// Tells goroutines when to give up. Its clones are the same context.
#[derive(Clone)]
pub struct Context {
    /// `None` if it is never done.
    node: Option<Arc<Node>>,
    done: Receiver<()>,
    values: Values,
}

/// The right to cancel a [`Context`]. Dropping it does not cancel. Go: `CancelFunc`.
#[derive(Clone, Debug)]
pub struct Cancel(Weak<Node>);

/// Why a [`Context`] is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// It or an ancestor was cancelled.
    Canceled,
    /// Its deadline has passed.
    DeadlineExceeded,
}

/// What made a [`Context`] done, in the program's own terms. `downcast_ref` gives its type back.
pub type Cause = Arc<dyn core::error::Error + Send + Sync>;

/// What can be given as a [`Cause`]: any error, or text.
type AnyError = Box<dyn core::error::Error + Send + Sync>;

/// How a context ended. Its descendants get the same.
#[derive(Clone)]
struct Ending {
    error: Error,
    cause: Option<Cause>,
}

struct Node {
    /// Its key among its parent's children.
    id: u64,
    parent: Option<Arc<Node>>,
    deadline: Option<Instant>,
    done: Trigger<()>,
    /// One for the whole tree, held while any part is being cancelled. So a context that is found
    /// done under it has no descendant that is not.
    cancelling: Arc<Mutex<()>>,
    state: SpinLock<Result<Live, Ending>>,
}

#[derive(Default)]
struct Live {
    children: BTreeMap<u64, Weak<Node>>,
    timer: Option<AfterFunc>,
}

impl Context {
    /// The root of all contexts. It is never done.
    pub const fn background() -> Self {
        Self { node: None, done: chan::never(), values: Values::NONE }
    }

    /// A child that also carries `value`. Its type is its key, so give each kind of value a type of
    /// its own. It hides any value of that type that this context has.
    ///
    /// ```
    /// struct User(&'static str);
    ///
    /// let context = burrow::context::Context::background().with_value(User("ada"));
    /// assert_eq!(context.with_cancel().0.value::<User>().unwrap().0, "ada");
    /// ```
    #[must_use = "this context stays as it is"]
    pub fn with_value(&self, value: impl Any + Send + Sync) -> Self {
        Self { values: self.values.with(value), ..self.clone() }
    }

    /// The value of type `T` that this context or its nearest ancestor was given.
    pub fn value<T: Any>(&self) -> Option<&T> {
        self.values.find()
    }

    /// A child that has this context's values, and is never done.
    #[must_use = "this context stays as it is"]
    pub fn without_cancel(&self) -> Self {
        Self { values: self.values.clone(), ..Self::background() }
    }

    /// A child that is done when it is cancelled, or when this one is done.
    pub fn with_cancel(&self) -> (Self, Cancel) {
        self.child(self.deadline())
    }

    /// Like [`with_deadline`](Self::with_deadline), for `timeout` from now.
    #[track_caller]
    pub fn with_timeout(&self, timeout: Duration) -> (Self, Cancel) {
        self.with_deadline(Instant::now() + timeout)
    }

    /// Like [`with_cancel`](Self::with_cancel), but the child is done at `deadline` at the latest.
    #[track_caller]
    pub fn with_deadline(&self, deadline: Instant) -> (Self, Cancel) {
        self.expiring(deadline, None)
    }

    /// Like [`with_timeout`](Self::with_timeout), with a [cause](Self::cause) for running out of time.
    #[track_caller]
    pub fn with_timeout_cause(
        &self,
        timeout: Duration,
        cause: impl Into<AnyError>,
    ) -> (Self, Cancel) {
        self.with_deadline_cause(Instant::now() + timeout, cause)
    }

    /// Like [`with_deadline`](Self::with_deadline), with a [cause](Self::cause) for reaching it.
    #[track_caller]
    pub fn with_deadline_cause(
        &self,
        deadline: Instant,
        cause: impl Into<AnyError>,
    ) -> (Self, Cancel) {
        self.expiring(deadline, Some(cause.into().into()))
    }

    #[track_caller]
    fn expiring(&self, deadline: Instant, cause: Option<Cause>) -> (Self, Cancel) {
        if self.deadline().is_some_and(|inherited| inherited <= deadline) {
            return self.with_cancel();
        }
        let (child, cancel) = self.child(Some(deadline));
        let (left, expiry) = (deadline - Instant::now(), cancel.clone());
        let ending = Ending { error: Error::DeadlineExceeded, cause };
        let expire = move || expiry.finish(&ending);
        if left.is_zero() {
            expire();
        } else if let Some(node) = &child.node
            && let Ok(live) = &mut *node.state.lock()
        {
            live.timer = Some(time::after_func(left, expire));
        }
        (child, cancel)
    }

    fn child(&self, deadline: Option<Instant>) -> (Self, Cancel) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let parent = self.node.as_ref();
        let (node, done) = trigger::channel(0, |done| Node {
            id: NEXT_ID.fetch_add(1, Relaxed),
            parent: parent.cloned(),
            deadline,
            done,
            cancelling: parent.map_or_else(Arc::default, |parent| parent.cancelling.clone()),
            state: SpinLock::new(Ok(Live::default())),
        });
        let cancel = Cancel(Arc::downgrade(&node));
        if let Some(Err(ending)) = parent.map(|parent| parent.adopt(&node)) {
            cancel.finish(&ending);
        }
        (Self { node: Some(node), done, values: self.values.clone() }, cancel)
    }

    /// A channel that never delivers a value, and closes when the context is done. A clone of it
    /// does so too, even if it outlives the context.
    pub fn done(&self) -> &Receiver<()> {
        &self.done
    }

    /// `None` until [`done`](Self::done) closes, and from then on the reason.
    pub fn err(&self) -> Option<Error> {
        observe::point();
        Some(self.ending()?.error)
    }

    /// `None` until it is done. Then it is the cause that came with its first cancellation, or its
    /// ancestor's, or else what [`err`](Self::err) gives. Go: `context.Cause`.
    pub fn cause(&self) -> Option<Cause> {
        let Ending { error, cause } = self.ending()?;
        Some(cause.unwrap_or_else(|| Arc::new(error)))
    }

    fn ending(&self) -> Option<Ending> {
        let ending = self.node.as_ref()?.state.lock().as_ref().err()?.clone();
        // The channel closes just after the reason is stored.
        _ = self.done.recv();
        Some(ending)
    }

    /// The earliest deadline of the context and its ancestors, if any has one.
    pub fn deadline(&self) -> Option<Instant> {
        self.node.as_ref()?.deadline
    }
}

impl Cancel {
    /// When this returns, the context and all its descendants are done. Those that were done
    /// already keep their reason.
    pub fn cancel(&self) {
        observe::point();
        self.finish(&Ending { error: Error::Canceled, cause: None });
    }

    /// Like [`cancel`](Self::cancel), with an error or some text as the [cause](Context::cause).
    /// Go: `CancelCauseFunc`.
    pub fn cancel_with(&self, cause: impl Into<AnyError>) {
        observe::point();
        self.finish(&Ending { error: Error::Canceled, cause: Some(cause.into().into()) });
    }

    fn finish(&self, ending: &Ending) {
        let Some(top) = self.0.upgrade() else { return };
        let _turn = top.cancelling.lock();
        top.leave_parent();
        // Not by recursion: a chain can be deeper than a stack.
        let mut pending = SmallVec::from_buf([self.0.clone()]);
        while let Some(next) = pending.pop() {
            if let Some(node) = next.upgrade()
                && let Some(mut live) = node.end(ending)
            {
                node.done.close();
                pending.extend(mem::take(&mut live.children).into_values());
            }
        }
    }
}

impl Node {
    fn adopt(&self, child: &Arc<Self>) -> Result<(), Ending> {
        let mut state = self.state.lock();
        state
            .as_mut()
            .map_err(|ending| ending.clone())?
            .children
            .insert(child.id, Arc::downgrade(child));
        Ok(())
    }

    fn leave_parent(&self) {
        if let Some(parent) = &self.parent
            && let Ok(live) = &mut *parent.state.lock()
        {
            live.children.remove(&self.id);
        }
    }

    /// Returns what it had while it was live, unless it has ended before.
    fn end(&self, ending: &Ending) -> Option<Live> {
        let mut state = self.state.lock();
        state.is_ok().then(|| mem::replace(&mut *state, Err(ending.clone())))?.ok()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.leave_parent();
        // Each ancestor that goes too is first cut from its own parent, or this would recurse.
        let mut parent = self.parent.take();
        while let Some(mut ancestor) = parent.and_then(Arc::into_inner) {
            ancestor.leave_parent();
            parent = ancestor.parent.take();
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if let Some(timer) = &self.timer {
            timer.stop();
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("deadline", &self.deadline())
            .field("err", &self.err())
            .finish()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Canceled => "context canceled",
            Self::DeadlineExceeded => "context deadline exceeded",
        })
    }
}

impl core::error::Error for Error {}
