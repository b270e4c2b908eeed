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

mod tree;
mod values;

use crate::chan::{self, Receiver};
use crate::sched::{observe, spawn::Options};
use crate::time::{Duration, Instant};
use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use core::{any::Any, fmt};
use tree::{Ending, Node};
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
        if let Some(node) = &child.node {
            node.set_timer(deadline, cause, Options::here().site);
        }
        (child, cancel)
    }

    fn child(&self, deadline: Option<Instant>) -> (Self, Cancel) {
        let (node, done) = Node::new(self.node.as_ref(), deadline);
        let cancel = Cancel(Arc::downgrade(&node));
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
        let ending = self.node.as_ref()?.ending()?;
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
        self.0.upgrade().inspect(|node| node.finish(ending));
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
