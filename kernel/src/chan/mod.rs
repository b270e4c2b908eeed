//! Channels: Go's, with the methods and errors of crossbeam-channel.
//!
//! A channel has any number of senders and receivers, and is first in, first out. It closes when
//! [`Sender::close`] is called or the last sender is dropped. Receivers then get what is left in
//! its buffer, and after that an error. A send fails, and gives its value back, if the channel is
//! closed or the last receiver has been dropped.
//!
//! Use [`select!`](crate::select) to wait on several at once, or [`Select`] if their number is
//! known only at run time.
//!
//! ```
//! use burrow::{chan, go};
//!
//! let (tx, rx) = chan::bounded(0);
//! go(move || (1..=3).for_each(|number| tx.send(number).unwrap()));
//! // The goroutine's end drops the only sender, which ends the loop.
//! assert_eq!(rx.iter().sum::<u32>(), 6);
//! ```

/// What senders and receivers have in common. `None` inside either is Go's nil channel.
macro_rules! handle {
    ($handle:ident, $direction:expr) => {
        impl<T> $handle<T> {
            /// How many values are in the buffer.
            pub fn len(&self) -> usize {
                self.0.as_deref().map_or(0, Channel::len)
            }

            /// Whether the buffer is empty. That of an unbuffered channel always is.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Whether the buffer is full. That of an unbuffered channel always is.
            pub fn is_full(&self) -> bool {
                Some(self.len()) == self.capacity()
            }

            /// The size of the buffer. It is never `None`, since every channel is bounded.
            pub fn capacity(&self) -> Option<usize> {
                Some(self.0.as_ref().map_or(0, |channel| channel.state.lock().capacity))
            }

            /// Whether both belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
            }
        }

        impl<T> Clone for $handle<T> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone().inspect(|channel| channel.add_handle($direction)))
            }
        }

        impl<T> Drop for $handle<T> {
            #[inline]
            fn drop(&mut self) {
                if let Some(channel) = &self.0 {
                    channel.drop_handle($direction);
                }
            }
        }

        impl<T> core::fmt::Debug for $handle<T> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($handle)).finish_non_exhaustive()
            }
        }
    };
}

mod channel;
mod dynamic;
mod error;
mod receiver;
pub(crate) mod select;
mod sender;
pub(crate) mod ticks;
pub(crate) mod trigger;

pub use dynamic::Select;
pub use error::{
    RecvError, RecvTimeoutError, SendError, SendTimeoutError, TryRecvError, TrySendError,
};
pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use sender::Sender;

use alloc::sync::Arc;
use channel::Channel;

/// A channel that buffers up to `capacity` values. With 0, each send waits for a receive.
///
/// # Panics
/// If no memory could ever hold such a buffer.
#[inline]
#[track_caller]
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let channel = Arc::new(Channel::new(capacity));
    (Sender(Some(channel.clone())), Receiver(Some(channel)))
}

/// A receiver that is never ready: Go's nil channel. It switches off a case of a `select!`.
pub const fn never<T>() -> Receiver<T> {
    Receiver(None)
}
