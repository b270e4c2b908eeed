//! What the C layer needs of TCP sockets.

use super::{TcpListener, TcpStream};
use crate::net::readiness::{Pollable, Readiness, Watcher};
use core::sync::atomic::Ordering::Relaxed;

impl Pollable for TcpListener {
    fn readiness(&self) -> Readiness {
        self.0.backlog.established.readiness()
    }

    fn watch(&self, watcher: Watcher) {
        self.0.backlog.established.watch(watcher);
    }

    fn set_nonblocking(&self, is_nonblocking: bool) {
        self.0.timeout.is_nonblocking.store(is_nonblocking, Relaxed);
    }
}

impl Pollable for TcpStream {
    fn readiness(&self) -> Readiness {
        self.0.connection.tcp.lock().readiness()
    }

    fn watch(&self, watcher: Watcher) {
        let mut tcp = self.0.connection.tcp.lock();
        tcp.watcher = Some((watcher, tcp.readiness()));
    }

    fn set_nonblocking(&self, is_nonblocking: bool) {
        self.0.read_timeout.is_nonblocking.store(is_nonblocking, Relaxed);
        self.0.write_timeout.is_nonblocking.store(is_nonblocking, Relaxed);
    }
}
