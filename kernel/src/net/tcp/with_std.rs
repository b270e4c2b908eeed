//! What `std` and the C layer need of TCP sockets.

use super::{TcpListener, TcpStream};
use crate::net::readiness::{Pollable, Readiness, Watcher};
use core::sync::atomic::Ordering::Relaxed;
use std::io;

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

macro_rules! std_traits {
    ($($stream:ty),*) => {$(
        impl io::Read for $stream {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                Ok(self.receive(buffer, true)?)
            }
        }

        impl io::Write for $stream {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                Ok(self.send(bytes)?)
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
    )*};
}

std_traits!(TcpStream, &TcpStream);
