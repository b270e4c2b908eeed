//! Which socket a packet is for. smoltcp would try every socket in turn.

use super::connection::Connection;
use super::handshake::Backlog;
use super::mailbox::Mailbox;
use super::time_wait::TimeWait;
use crate::io::{Error, ErrorKind, Result};
use crate::random;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use core::net::{Ipv4Addr, SocketAddrV4};

/// The ports that are handed out unasked are this and all above it.
const FIRST_EPHEMERAL: u16 = 1 << 15;

#[derive(Default)]
pub struct Ports {
    pub connections: BTreeMap<u128, Arc<Connection>>,
    pub time_wait: TimeWait,
    pub listeners: Bindings<Backlog>,
    pub datagrams: Bindings<Mailbox>,
}

/// The sockets of one protocol that are bound to a port. Each has its port on every address.
pub struct Bindings<T>(BTreeMap<u16, (Ipv4Addr, Arc<T>)>);

impl<T> Default for Bindings<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Bindings<T> {
    /// Port 0 asks for a random one (RFC 6056, algorithm 1).
    pub fn bind(&mut self, at: SocketAddrV4, socket: Arc<T>) -> Result<SocketAddrV4> {
        let port = match at.port() {
            0 => ephemeral(u16::from_ne_bytes(random::array()), |port| !self.has(port))?,
            port if self.has(port) => {
                return Err(Error::new(ErrorKind::AddrInUse, "the port is in use"));
            }
            port => port,
        };
        self.0.insert(port, (*at.ip(), socket));
        Ok(SocketAddrV4::new(*at.ip(), port))
    }

    pub fn has(&self, port: u16) -> bool {
        self.0.contains_key(&port)
    }

    pub fn find(&self, to: SocketAddrV4) -> Option<Arc<T>> {
        let (address, socket) = self.0.get(&to.port())?;
        (address.is_unspecified() || address == to.ip()).then(|| socket.clone())
    }

    /// Frees `port`, unless `socket` has done so before and another may have it now.
    pub fn release(&mut self, port: u16, socket: &Arc<T>) {
        if self.0.get(&port).is_some_and(|(_, bound)| Arc::ptr_eq(bound, socket)) {
            self.0.remove(&port);
        }
    }
}

/// The first free port from the one that `choice` picks.
pub fn ephemeral(choice: u16, is_free: impl Fn(u16) -> bool) -> Result<u16> {
    let start = choice | FIRST_EPHEMERAL;
    let free = (start..=u16::MAX).chain(FIRST_EPHEMERAL..start).find(|&port| is_free(port));
    free.ok_or(Error::new(ErrorKind::AddrNotAvailable, "no local port is free"))
}
