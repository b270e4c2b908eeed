//! Asking whether a socket would block, and being told when that changes. `epoll` is built on this.

use alloc::boxed::Box;

/// Which calls would return at once.
#[derive(Clone, Copy, Default)]
pub struct Readiness {
    /// A read or an accept.
    pub can_read: bool,
    /// A write.
    pub can_write: bool,
    /// The peer will send no more.
    pub has_ended: bool,
}

/// It is called under the socket's lock and perhaps in the scheduler, so it must not park.
pub type Watcher = Box<dyn Fn() + Send>;

/// A socket.
pub trait Pollable {
    /// As it is now.
    fn readiness(&self) -> Readiness;
    /// Has `watcher` called whenever the socket may have become more ready.
    fn watch(&self, watcher: Watcher);
    /// Makes a call that would have to wait for a peer time out at once.
    fn set_nonblocking(&self, is_nonblocking: bool);
}
