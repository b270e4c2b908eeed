//! The ways in which a send or a receive can fail. *Disconnected* means closed, or, for a send,
//! that no receiver is left.
#![deny(unsafe_code)]

use core::error::Error;
use core::fmt;

/// The channel is disconnected. This holds the value that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

/// Why [`Sender::try_send`](super::Sender::try_send) did not send the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// It would have had to wait.
    Full(T),
    /// The channel is disconnected.
    Disconnected(T),
}

/// Why [`Sender::send_timeout`](super::Sender::send_timeout) did not send the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendTimeoutError<T> {
    /// The time ran out.
    Timeout(T),
    /// The channel is disconnected.
    Disconnected(T),
}

/// The channel is closed and empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecvError;

/// Why [`Receiver::try_recv`](super::Receiver::try_recv) got nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// It would have had to wait.
    Empty,
    /// The channel is closed and empty.
    Disconnected,
}

/// Why [`Receiver::recv_timeout`](super::Receiver::recv_timeout) got nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecvTimeoutError {
    /// The time ran out.
    Timeout,
    /// The channel is closed and empty.
    Disconnected,
}

const SEND_ON_CLOSED: &str = "send on closed channel";
const RECEIVE_ON_CLOSED: &str = "receive from closed and empty channel";

impl<T> SendError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        self.0
    }
}

// The value is left out, so that `unwrap` works for any `T`.
impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SendError({SEND_ON_CLOSED})")
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(SEND_ON_CLOSED)
    }
}

impl<T> Error for SendError<T> {}

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(RECEIVE_ON_CLOSED)
    }
}

impl Error for RecvError {}

/// What all errors with the two causes have.
macro_rules! two_causes {
    ($error:ident $(<$t:ident>)?, $gave_up:ident, $is_gave_up:ident, $text:literal, $disconnected:ident) => {
        impl$(<$t>)? $error$(<$t>)? {
            #[doc = concat!("Whether this is [`Self::", stringify!($gave_up), "`].")]
            pub fn $is_gave_up(&self) -> bool {
                matches!(self, Self::$gave_up { .. })
            }

            /// Whether this is [`Self::Disconnected`].
            pub fn is_disconnected(&self) -> bool {
                !self.$is_gave_up()
            }

            $(
                /// The value that was not sent.
                pub fn into_inner(self) -> $t {
                    let (Self::$gave_up(value) | Self::Disconnected(value)) = self;
                    value
                }
            )?
        }

        impl$(<$t>)? fmt::Display for $error$(<$t>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(if self.$is_gave_up() { $text } else { $disconnected })
            }
        }

        impl$(<$t>)? Error for $error$(<$t>)? {}

        $(
            impl<$t> fmt::Debug for $error<$t> {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    write!(f, "{}(..)", if self.$is_gave_up() { stringify!($gave_up) } else { "Disconnected" })
                }
            }
        )?
    };
}

two_causes!(TrySendError<T>, Full, is_full, "send on full channel", SEND_ON_CLOSED);
two_causes!(SendTimeoutError<T>, Timeout, is_timeout, "send timed out", SEND_ON_CLOSED);
two_causes!(TryRecvError, Empty, is_empty, "receive from empty channel", RECEIVE_ON_CLOSED);
two_causes!(RecvTimeoutError, Timeout, is_timeout, "receive timed out", RECEIVE_ON_CLOSED);
