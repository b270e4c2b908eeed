//! Where the datagrams for a UDP socket wait.

use super::control::Failure;
use super::ends::Ends;
use super::inbox::Inbox;
use crate::machine::SpinLock;
use alloc::vec::Vec;
use core::net::SocketAddrV4;
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{UdpPacket, UdpRepr};

/// With this many datagrams unread, more are dropped.
const MAX_UNREAD: usize = 256;

/// The poller's side of a socket.
pub struct Mailbox {
    pub datagrams: Inbox<(Vec<u8>, SocketAddrV4)>,
    /// If it is connected, the only sender that it hears.
    pub peer: SpinLock<Option<SocketAddrV4>>,
}

impl Mailbox {
    /// `None` if the datagram is dropped.
    pub fn receive(&self, ends: Ends, datagram: &UdpPacket<&[u8]>) -> Option<()> {
        let (from, to) = ((*ends.peer.ip()).into(), (*ends.local.ip()).into());
        UdpRepr::parse(datagram, &from, &to, &ChecksumCapabilities::default()).ok()?;
        let is_stranger = self.peer.lock().is_some_and(|peer| peer != ends.peer);
        if is_stranger || self.datagrams.len() >= MAX_UNREAD {
            return None;
        }
        self.datagrams.push((datagram.payload().to_vec(), ends.peer)).ok()
    }

    /// A datagram has not reached `to`. As on Linux, only a socket that is connected there is told,
    /// since any other could not tell which datagram it was.
    pub fn bounce(&self, to: SocketAddrV4, failure: Failure) {
        if *self.peer.lock() == Some(to) {
            self.datagrams.fail(failure.into());
        }
    }
}
