//! TCP as programs see it.

#[cfg(not(target_os = "none"))]
mod std_io;
#[cfg(feature = "std")]
mod with_std;

use super::address::{self, ToSocketAddrs};
use super::connection::Connection;
use super::control::Direction;
use super::handshake::{self, Backlog};
use super::network::{self, Network};
use super::timeout::{Timeout, timeout_methods};
use crate::io::{self, Error, Read, Result, Write};
use crate::time::Duration;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::net::{SocketAddr, SocketAddrV4};
use embedded_io::ErrorType;

/// A port that takes TCP connections. Up to 1,024 of them wait to be accepted, and closing or
/// dropping the listener resets those.
pub struct TcpListener(Arc<Listening>);

struct Listening {
    network: &'static Network,
    address: SocketAddrV4,
    backlog: Arc<Backlog>,
    timeout: Timeout,
}

impl TcpListener {
    /// Listens at `address`, such as `"0.0.0.0:80"`. Port 0 picks a free one.
    pub fn bind(address: impl ToSocketAddrs) -> Result<Self> {
        address::try_each("listen on", address, |address| {
            let (network, backlog) = (network::start()?, Arc::new(Backlog::new()));
            let address = network.bind(|ports| &mut ports.listeners, address, &backlog)?;
            Ok(Self(Arc::new(Listening { network, address, backlog, timeout: Timeout::none() })))
        })
    }

    /// Waits for a connection, and returns it with the peer's address.
    pub fn accept(&self) -> Result<(TcpStream, SocketAddr)> {
        let connection = self.0.backlog.established.pop(self.0.timeout.deadline())?;
        let peer = connection.ends.peer.into();
        Ok((TcpStream::new(connection), peer))
    }

    /// Stops listening, for every handle, and frees the port. [`Self::accept`] then fails with
    /// [`Closed`](io::ErrorKind::Closed), also where it is waiting. Accepted streams go on.
    pub fn close(&self) {
        self.0.close();
    }

    /// Calls [`Self::accept`] until the listener is closed.
    pub fn incoming(&self) -> Incoming<'_> {
        Incoming(self)
    }

    /// The address that it listens at.
    pub fn local_addr(&self) -> Result<SocketAddr> {
        Ok(self.0.address.into())
    }

    /// Another handle to the same listener.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self(self.0.clone()))
    }
}

impl Listening {
    fn close(&self) {
        self.network.ports.lock().listeners.release(self.address.port(), &self.backlog);
        self.backlog.established.close().iter().for_each(Connection::abort);
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.close();
    }
}

/// The connections of a listener.
#[derive(Debug)]
pub struct Incoming<'a>(&'a TcpListener);

impl Iterator for Incoming<'_> {
    type Item = Result<TcpStream>;

    fn next(&mut self) -> Option<Self::Item> {
        let accepted = self.0.accept().map(|(stream, _)| stream);
        Some(accepted).filter(|it| !it.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::Closed))
    }
}

/// A TCP connection. `&TcpStream` is also [`Read`] and [`Write`], so one goroutine can read while
/// another writes. Dropping the last handle closes it, and what was written is still sent.
pub struct TcpStream(Arc<Stream>);

struct Stream {
    connection: Arc<Connection>,
    read_timeout: Timeout,
    write_timeout: Timeout,
}

/// The halves of a stream, for [`TcpStream::shutdown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shutdown {
    /// Reads return 0 from now on, and input is thrown away.
    Read,
    /// The peer reads the end of the stream, after all that was written.
    Write,
    /// Both halves.
    Both,
}

impl TcpStream {
    fn new(connection: Arc<Connection>) -> Self {
        let (read_timeout, write_timeout) = (Timeout::none(), Timeout::none());
        Self(Arc::new(Stream { connection, read_timeout, write_timeout }))
    }

    /// Connects to `address`, such as `"example.org:80"`. A name's addresses are tried in turn.
    pub fn connect(address: impl ToSocketAddrs) -> Result<Self> {
        Self::open(address, &Timeout::none())
    }

    /// Like [`Self::connect`], but gives up with [`TimedOut`](io::ErrorKind::TimedOut).
    pub fn connect_timeout(address: &SocketAddr, timeout: Duration) -> Result<Self> {
        let limit = Timeout::none();
        limit.set(Some(timeout))?;
        Self::open(address, &limit)
    }

    fn open(address: impl ToSocketAddrs, timeout: &Timeout) -> Result<Self> {
        address::try_each("connect to", address, |peer| {
            let deadline = timeout.deadline();
            handshake::open(network::start()?, address::as_peer(peer)?, deadline).map(Self::new)
        })
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> Result<SocketAddr> {
        Ok(self.0.connection.ends.peer.into())
    }

    /// The address of this end.
    pub fn local_addr(&self) -> Result<SocketAddr> {
        Ok(self.0.connection.ends.local.into())
    }

    /// Closes one half or both. Goroutines that wait on a closed half return at once.
    pub fn shutdown(&self, how: Shutdown) -> Result<()> {
        self.0.connection.change(|tcp| {
            if how != Shutdown::Write {
                tcp.stop_reading();
            }
            if how != Shutdown::Read {
                tcp.socket.inner().close();
            }
        });
        Ok(())
    }

    /// Another handle to the same stream. They share their timeouts.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self(self.0.clone()))
    }

    timeout_methods!();

    /// Whether small writes go out at once. As in Go, they do unless this turns it off.
    pub fn set_nodelay(&self, nodelay: bool) -> Result<()> {
        self.0.connection.change(|tcp| tcp.socket.inner().set_nagle_enabled(!nodelay));
        Ok(())
    }

    /// What [`Self::set_nodelay`] set.
    pub fn nodelay(&self) -> Result<bool> {
        Ok(!self.0.connection.change(|tcp| tcp.socket.inner().nagle_enabled()))
    }

    /// Like a read, but leaves the bytes to be read again.
    pub fn peek(&self, buffer: &mut [u8]) -> Result<usize> {
        self.receive(buffer, false)
    }

    /// Appends to `bytes` all that the peer sends until it closes, and returns how much that was.
    pub fn read_to_end(&self, bytes: &mut Vec<u8>) -> Result<usize> {
        io::read_to_end(self, bytes)
    }

    /// Like [`Self::read_to_end`], for UTF-8.
    pub fn read_to_string(&self, text: &mut String) -> Result<usize> {
        io::read_text(text, |bytes| self.read_to_end(bytes))
    }

    fn receive(&self, buffer: &mut [u8], consume: bool) -> Result<usize> {
        let deadline = self.0.read_timeout.deadline();
        self.0.connection.wait(Direction::Read, deadline, |tcp| tcp.read(buffer, consume))
    }

    fn send(&self, bytes: &[u8]) -> Result<usize> {
        let deadline = self.0.write_timeout.deadline();
        self.0.connection.wait(Direction::Write, deadline, |tcp| tcp.write(bytes))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.connection.disown();
    }
}

macro_rules! stream_traits {
    ($($stream:ty),*) => {$(
        impl ErrorType for $stream {
            type Error = Error;
        }

        impl Read for $stream {
            fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
                self.receive(buffer, true)
            }
        }

        impl Write for $stream {
            fn write(&mut self, bytes: &[u8]) -> Result<usize> {
                self.send(bytes)
            }

            /// Writes are never held back, so this has nothing to do.
            fn flush(&mut self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

stream_traits!(TcpStream, &TcpStream);

impl fmt::Debug for TcpListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TcpListener").field("addr", &self.0.address).finish()
    }
}

impl fmt::Debug for TcpStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends = self.0.connection.ends;
        f.debug_struct("TcpStream").field("addr", &ends.local).field("peer", &ends.peer).finish()
    }
}
