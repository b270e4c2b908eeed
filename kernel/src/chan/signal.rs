//! A channel that carries no values and only ever closes: a context's `done`.
#![deny(unsafe_code)]

use super::Receiver;
use super::channel::Channel;
use alloc::sync::{Arc, Weak};

/// Closes a signal. Unlike a sender, it does not do so by being dropped.
pub struct Trigger(Weak<Channel<()>>);

impl Trigger {
    pub fn pull(&self) {
        if let Some(channel) = self.0.upgrade() {
            channel.close();
        }
    }
}

/// A signal, and the holder of its trigger, which lives at least as long as any receiver does.
pub fn new<S: Send + Sync + 'static>(source: impl FnOnce(Trigger) -> S) -> (Arc<S>, Receiver<()>) {
    let channel = Arc::new(Channel::new(0));
    let source = Arc::new(source(Trigger(Arc::downgrade(&channel))));
    channel.state.lock().source = Some(source.clone());
    (source, Receiver(Some(channel)))
}
