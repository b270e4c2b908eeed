//! TCP and UDP sockets, over Burrow's own.

mod calls;
mod options;

use crate::descriptor::{self, File, Status};
use crate::errno::{Errno, Result};
use burrow::for_libc::{Pollable, Readiness};
use burrow::io::{self, ErrorKind, Read, Write};
use burrow::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use burrow::sync::{Mutex, OnceLock};
use libc::c_int;
use options::Options;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// In C a socket exists before it is bound or connected, and here its endpoint is made only then.
pub struct Socket {
    is_udp: bool,
    endpoint: OnceLock<Endpoint>,
    status: Status,
    /// This lock also keeps apart the making of the endpoint and changes to its settings.
    options: Mutex<Options>,
    /// Why a `connect` that did not block has failed, until someone asks.
    error: Mutex<Option<Errno>>,
}

enum Endpoint {
    Stream(TcpStream),
    Listener(TcpListener),
    Udp(UdpSocket),
    /// Its `connect` has failed.
    Failed,
}

impl Endpoint {
    fn pollable(&self) -> Option<&dyn Pollable> {
        match self {
            Self::Stream(stream) => Some(stream),
            Self::Listener(listener) => Some(listener),
            Self::Udp(socket) => Some(socket),
            Self::Failed => None,
        }
    }
}

/// C reports a timeout on a socket as it does a call that would have blocked.
fn or_again<T>(result: io::Result<T>) -> Result<T> {
    result.map_err(|error| {
        if error.kind() == ErrorKind::TimedOut { Errno(libc::EAGAIN) } else { error.into() }
    })
}

impl Socket {
    fn new(is_udp: bool, flags: c_int) -> Self {
        let is_nonblocking = (flags & libc::SOCK_NONBLOCK != 0).into();
        let status = Status { is_nonblocking, is_network: true, ..Status::default() };
        Self {
            is_udp,
            endpoint: OnceLock::new(),
            status,
            options: Mutex::default(),
            error: Mutex::default(),
        }
    }

    fn get(descriptor: c_int) -> Result<Arc<Self>> {
        descriptor::get_as(descriptor, libc::ENOTSOCK)
    }

    fn settle(&self, endpoint: Endpoint) -> Result<()> {
        let options = self.options.lock();
        if let Some(pollable) = endpoint.pollable() {
            let observers = self.status.observers.clone();
            pollable.watch(Box::new(move || observers.tell()));
            pollable.set_nonblocking(self.status.is_nonblocking.load(Relaxed));
        }
        options.apply(&endpoint)?;
        self.endpoint.set(endpoint).map_err(|_| Errno(libc::EINVAL))?;
        self.status.observers.tell();
        Ok(())
    }

    /// A TCP socket listens from now on, so that a port in use is an error here, where C has it.
    fn bind(&self, address: SocketAddr) -> Result<()> {
        self.settle(match self.is_udp {
            true => Endpoint::Udp(UdpSocket::bind(address)?),
            false => Endpoint::Listener(TcpListener::bind(address)?),
        })
    }

    fn connect(self: Arc<Self>, peer: SocketAddr) -> Result<()> {
        if self.is_udp {
            return Ok(self.udp()?.connect(peer)?);
        }
        match self.endpoint.get() {
            Some(Endpoint::Listener(_)) => return Err(Errno(libc::ENOSYS)),
            Some(_) => return Err(Errno(libc::EISCONN)),
            None if !self.status.is_nonblocking.load(Relaxed) => {
                return self.settle(Endpoint::Stream(TcpStream::connect(peer)?));
            }
            None => {}
        }
        // The socket may be closed before the handshake ends.
        let socket = Arc::downgrade(&self);
        burrow::go(move || {
            let (stream, socket) = (TcpStream::connect(peer), socket.upgrade()?);
            let endpoint = stream.map(Endpoint::Stream).unwrap_or_else(|error| {
                *socket.error.lock() = Some(error.into());
                Endpoint::Failed
            });
            socket.settle(endpoint).ok()
        });
        Err(Errno(libc::EINPROGRESS))
    }

    fn stream(&self) -> Result<&TcpStream> {
        let Some(Endpoint::Stream(stream)) = self.endpoint.get() else {
            return Err(Errno(libc::ENOTCONN));
        };
        Ok(stream)
    }

    /// One that is used before it is bound gets a free port.
    fn udp(&self) -> Result<&UdpSocket> {
        if self.endpoint.get().is_none() {
            self.bind((Ipv4Addr::UNSPECIFIED, 0).into())?;
        }
        let Some(Endpoint::Udp(socket)) = self.endpoint.get() else {
            return Err(Errno(libc::EINVAL));
        };
        Ok(socket)
    }

    fn local_address(&self) -> Result<SocketAddr> {
        Ok(match self.endpoint.get() {
            Some(Endpoint::Stream(stream)) => stream.local_addr()?,
            Some(Endpoint::Listener(listener)) => listener.local_addr()?,
            Some(Endpoint::Udp(socket)) => socket.local_addr()?,
            Some(Endpoint::Failed) | None => (Ipv4Addr::UNSPECIFIED, 0).into(),
        })
    }

    fn peer_address(&self) -> Result<SocketAddr> {
        Ok(if self.is_udp { self.udp()?.peer_addr()? } else { self.stream()?.peer_addr()? })
    }
}

impl File for Socket {
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        or_again(if self.is_udp { self.udp()?.recv(buffer) } else { self.stream()?.read(buffer) })
    }

    fn write(&self, bytes: &[u8]) -> Result<usize> {
        or_again(if self.is_udp { self.udp()?.send(bytes) } else { self.stream()?.write(bytes) })
    }

    fn status(&self) -> Option<&Status> {
        Some(&self.status)
    }

    fn events(&self) -> c_int {
        let Some(endpoint) = self.endpoint.get() else {
            return descriptor::events([(self.is_udp, libc::EPOLLOUT)]);
        };
        let Some(pollable) = endpoint.pollable() else {
            return libc::EPOLLOUT | libc::EPOLLERR | libc::EPOLLHUP;
        };
        let Readiness { can_read, can_write, has_ended } = pollable.readiness();
        descriptor::events([
            (can_read, libc::EPOLLIN),
            (can_write, libc::EPOLLOUT),
            (has_ended, libc::EPOLLRDHUP),
        ])
    }

    fn set_nonblocking(&self, is_nonblocking: bool) -> Result<()> {
        let _options = self.options.lock();
        self.status.is_nonblocking.store(is_nonblocking, Relaxed);
        self.endpoint
            .get()
            .and_then(Endpoint::pollable)
            .inspect(|it| it.set_nonblocking(is_nonblocking));
        Ok(())
    }
}
