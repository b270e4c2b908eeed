//! The receiving end of a channel.
#![deny(unsafe_code)]

use super::channel::{Channel, Direction};
use super::select::WaitLimit;
use super::{RecvError, RecvTimeoutError, TryRecvError};
use crate::sched::observe::{self, Operation};
use crate::time::{Duration, Instant};
use alloc::sync::Arc;

/// Receives from a channel. Each value goes to one receiver only.
pub struct Receiver<T>(pub(super) Option<Arc<Channel<T>>>);

impl<T> Receiver<T> {
    #[inline(always)]
    fn recv_with<E>(&self, limit: WaitLimit, gave_up: E, disconnected: E) -> Result<T, E> {
        observe::before(Operation::Receive, Channel::address(self.0.as_deref()));
        let mut slot = None;
        let finished = Channel::transfer(self.0.as_deref(), Direction::Receive, &mut slot, limit);
        slot.ok_or(if finished { disconnected } else { gave_up })
    }

    /// Waits for a value, or until the channel is closed and empty.
    #[inline]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_with(WaitLimit::Endless, RecvError, RecvError)
    }

    /// Receives if that needs no wait.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.recv_with(WaitLimit::None, TryRecvError::Empty, TryRecvError::Disconnected)
    }

    /// Receives, waiting for at most `timeout`.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.recv_deadline(Instant::now() + timeout)
    }

    /// Receives, waiting until `deadline` at the latest.
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.recv_with(
            WaitLimit::Until(deadline.nanos()),
            RecvTimeoutError::Timeout,
            RecvTimeoutError::Disconnected,
        )
    }

    /// The values until the channel is closed and empty. Go: `for range`.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// The values that can be had without waiting.
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self)
    }
}

handle!(Receiver, Direction::Receive);

/// See [`Receiver::iter`].
#[derive(Debug)]
pub struct Iter<'a, T>(&'a Receiver<T>);

/// See [`Receiver::try_iter`].
#[derive(Debug)]
pub struct TryIter<'a, T>(&'a Receiver<T>);

/// An [`Iter`] that owns its receiver.
#[derive(Debug)]
pub struct IntoIter<T>(Receiver<T>);

macro_rules! iterate {
    ($iterator:ty, $receive:ident) => {
        impl<T> Iterator for $iterator {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.0.$receive().ok()
            }
        }
    };
}

iterate!(Iter<'_, T>, recv);
iterate!(TryIter<'_, T>, try_recv);
iterate!(IntoIter<T>, recv);

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self)
    }
}
