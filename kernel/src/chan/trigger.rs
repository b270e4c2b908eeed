//! A channel that has no sender, and that the runtime closes or feeds: a context's `done`, or the
//! channel of signals.
#![deny(unsafe_code)]

use super::Receiver;
use super::channel::{Channel, Direction};
use super::select::WaitLimit;
use alloc::sync::{Arc, Weak};

/// Unlike a sender, it neither keeps its channel alive nor closes it by being dropped.
pub struct Trigger<T>(Weak<Channel<T>>);

impl<T> Trigger<T> {
    pub fn close(&self) {
        if let Some(channel) = self.0.upgrade() {
            channel.close();
        }
    }

    /// Sends `value` if that needs no wait, and returns whether it did.
    pub fn offer(&self, value: T) -> bool {
        let mut slot = Some(value);
        Channel::transfer(self.0.upgrade().as_deref(), Direction::Send, &mut slot, WaitLimit::None);
        slot.is_none()
    }

    pub fn has_receivers(&self) -> bool {
        self.0.strong_count() > 0
    }
}

/// A channel, and what `source` makes of its trigger, which lives as long as any receiver does.
pub fn channel<T, S: Send + Sync + 'static>(
    capacity: usize,
    source: impl FnOnce(Trigger<T>) -> S,
) -> (Arc<S>, Receiver<T>) {
    let channel = Arc::new(Channel::new(capacity));
    let source = Arc::new(source(Trigger(Arc::downgrade(&channel))));
    channel.state.lock().source = Some(source.clone());
    (source, Receiver(Some(channel)))
}
