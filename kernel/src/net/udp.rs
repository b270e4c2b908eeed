//! UDP.

use super::address::{self, ToSocketAddrs};
use super::glue::MAX_PACKET;
use super::inbox::{self, Inbox};
use super::link;
use super::mailbox::Mailbox;
use super::network::{self, Network};
use super::timeout::{Timeout, timeout_methods};
use crate::io::{Error, ErrorKind, Result};
use crate::machine::SpinLock;
use crate::machine::clock::{self, MILLISECOND};
use crate::sched::park;
use crate::time::Duration;
use alloc::format;
use alloc::sync::Arc;
use core::fmt;
use core::net::{SocketAddr, SocketAddrV4};
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{IPV4_HEADER_LEN, IpProtocol, UDP_HEADER_LEN, UdpPacket, UdpRepr};

/// Packets are never fragmented, so a datagram must fit in one.
pub const MAX_DATAGRAM: usize = MAX_PACKET - IPV4_HEADER_LEN - UDP_HEADER_LEN;

/// A UDP port. A datagram holds up to 1,472 bytes.
pub struct UdpSocket(Arc<Bound>);

struct Bound {
    network: &'static Network,
    address: SocketAddrV4,
    mailbox: Arc<Mailbox>,
    read_timeout: Timeout,
    write_timeout: Timeout,
}

impl UdpSocket {
    /// Takes the port at `address`. Port 0 picks a free one.
    pub fn bind(address: impl ToSocketAddrs) -> Result<Self> {
        address::try_each("bind", address, |address| {
            let network = network::start()?;
            let mailbox = Arc::new(Mailbox { datagrams: Inbox::new(), peer: SpinLock::new(None) });
            let address = network.bind(|ports| &mut ports.datagrams, address, &mailbox)?;
            let (read_timeout, write_timeout) = (Timeout::none(), Timeout::none());
            Ok(Self(Arc::new(Bound { network, address, mailbox, read_timeout, write_timeout })))
        })
    }

    /// Sends one datagram, and returns its length. It waits only while the device is full.
    pub fn send_to(&self, bytes: &[u8], address: impl ToSocketAddrs) -> Result<usize> {
        address::try_each("send to", address, |peer| self.0.send(bytes, address::as_peer(peer)?))
    }

    /// Waits for a datagram, and returns its length and its sender. As in std, what does not fit in
    /// `buffer` is lost.
    pub fn recv_from(&self, buffer: &mut [u8]) -> Result<(usize, SocketAddr)> {
        let (bytes, sender) = self.0.mailbox.datagrams.pop(self.0.read_timeout.deadline())?;
        let count = bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(&bytes[..count]);
        Ok((count, sender.into()))
    }

    /// Sets the peer for [`Self::send`]. From now on, datagrams from others are dropped. If one cannot
    /// be delivered, the next send or receive fails, as with `ConnectionRefused`.
    pub fn connect(&self, address: impl ToSocketAddrs) -> Result<()> {
        address::try_each("connect to", address, |peer| {
            *self.0.mailbox.peer.lock() = Some(address::as_peer(peer)?);
            Ok(())
        })
    }

    /// Sends to the peer.
    pub fn send(&self, bytes: &[u8]) -> Result<usize> {
        self.send_to(bytes, self.peer_addr()?)
    }

    /// Like [`Self::recv_from`], without the sender.
    pub fn recv(&self, buffer: &mut [u8]) -> Result<usize> {
        self.recv_from(buffer).map(|(count, _)| count)
    }

    /// Frees the port, for every handle. Sending and receiving then fail with
    /// [`Closed`](ErrorKind::Closed), also where they are waiting.
    pub fn close(&self) {
        self.0.close();
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> Result<SocketAddr> {
        Ok(self.0.address.into())
    }

    /// What [`Self::connect`] set.
    pub fn peer_addr(&self) -> Result<SocketAddr> {
        let peer = *self.0.mailbox.peer.lock();
        peer.map(Into::into).ok_or(Error::new(ErrorKind::NotConnected, "the socket has no peer"))
    }

    /// Another handle to the same socket. They share their timeouts.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self(self.0.clone()))
    }

    timeout_methods!();
}

impl Bound {
    fn close(&self) {
        self.network.ports.lock().datagrams.release(self.address.port(), &self.mailbox);
        self.mailbox.datagrams.close();
    }

    fn send(&self, bytes: &[u8], peer: SocketAddrV4) -> Result<usize> {
        let invalid = |why| Err(Error::new(ErrorKind::InvalidInput, why));
        self.mailbox.datagrams.check()?;
        let (own, to) = (*self.address.ip(), *peer.ip());
        let source = self.network.source_for(to)?;
        if bytes.len() > MAX_DATAGRAM {
            return invalid(format!("a datagram holds {MAX_DATAGRAM} bytes, not {}", bytes.len()));
        } else if own.is_loopback() && source != to {
            return invalid(format!("a socket on {own} reaches only this machine"));
        }
        let from = if own.is_unspecified() { source } else { own };
        let fill = |datagram: &mut [u8]| {
            UdpRepr { src_port: self.address.port(), dst_port: peer.port() }.emit(
                &mut UdpPacket::new_unchecked(datagram),
                &from.into(),
                &to.into(),
                bytes.len(),
                |payload| payload.copy_from_slice(bytes),
                &ChecksumCapabilities::default(),
            );
        };

        let deadline = self.write_timeout.deadline();
        let mut link = self.network.link.lock();
        while !link.has_room() {
            drop(link);
            if deadline.is_some_and(|deadline| clock::now() >= deadline) {
                return Err(inbox::timed_out());
            }
            park::sleep_until(clock::now() + MILLISECOND);
            self.mailbox.datagrams.check()?;
            link = self.network.link.lock();
        }
        link.send_payload((from, to), IpProtocol::Udp, UDP_HEADER_LEN + bytes.len(), fill);
        drop(link);
        link::flush(&self.network.link);
        Ok(bytes.len())
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for UdpSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UdpSocket").field("addr", &self.0.address).finish()
    }
}

#[cfg(feature = "std")]
impl super::readiness::Pollable for UdpSocket {
    fn readiness(&self) -> super::readiness::Readiness {
        super::readiness::Readiness { can_write: true, ..self.0.mailbox.datagrams.readiness() }
    }

    fn watch(&self, watcher: super::readiness::Watcher) {
        self.0.mailbox.datagrams.watch(watcher);
    }

    /// A send waits only for the card, and not for long.
    fn set_nonblocking(&self, is_nonblocking: bool) {
        self.0
            .read_timeout
            .is_nonblocking
            .store(is_nonblocking, core::sync::atomic::Ordering::Relaxed);
    }
}
