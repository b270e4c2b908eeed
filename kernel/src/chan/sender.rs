//! The sending end of a channel.
#![deny(unsafe_code)]

use super::channel::{Channel, Direction};
use super::select::WaitLimit;
use super::{SendError, SendTimeoutError, TrySendError};
use crate::sched::observe::{self, Operation};
use crate::time::{Duration, Instant};
use alloc::sync::Arc;

/// Sends on a channel. Dropping the last one closes it.
pub struct Sender<T>(pub(super) Option<Arc<Channel<T>>>);

impl<T> Sender<T> {
    /// A sender that is never ready: Go's nil channel. It switches off a case of a `select!`.
    pub const fn never() -> Self {
        Self(None)
    }

    /// `gave_up` and `disconnected` make the error.
    #[inline(always)]
    fn send_with<E>(
        &self,
        value: T,
        limit: WaitLimit,
        gave_up: impl FnOnce(T) -> E,
        disconnected: impl FnOnce(T) -> E,
    ) -> Result<(), E> {
        observe::before(Operation::Send, Channel::address(self.0.as_deref()));
        let mut slot = Some(value);
        let finished = Channel::transfer(self.0.as_deref(), Direction::Send, &mut slot, limit);
        match slot {
            None => Ok(()),
            Some(value) if finished => Err(disconnected(value)),
            Some(value) => Err(gave_up(value)),
        }
    }

    /// Waits until a receiver or the buffer takes `value`.
    #[inline]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        self.send_with(value, WaitLimit::Endless, SendError, SendError)
    }

    /// Sends if that needs no wait.
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.send_with(value, WaitLimit::None, TrySendError::Full, TrySendError::Disconnected)
    }

    /// Sends, waiting for at most `timeout`.
    pub fn send_timeout(&self, value: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.send_deadline(value, Instant::now() + timeout)
    }

    /// Sends, waiting until `deadline` at the latest.
    pub fn send_deadline(&self, value: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_with(
            value,
            WaitLimit::Until(deadline.nanos()),
            SendTimeoutError::Timeout,
            SendTimeoutError::Disconnected,
        )
    }

    /// Closes the channel for all its senders, and wakes all who wait on it.
    ///
    /// # Panics
    /// As in Go, if it is closed already or is nil.
    #[track_caller]
    pub fn close(&self) {
        let Some(channel) = &self.0 else { panic!("close of nil channel") };
        observe::before(Operation::Close, &channel.hints);
        assert!(channel.close(), "close of closed channel");
    }
}

handle!(Sender, Direction::Send);
