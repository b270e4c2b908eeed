//! This machine's place on its network.

use crate::env;
use crate::io::{Error, ErrorKind, Result};
use burrow_abi::boot::{Entry, MAX_NAME_SERVERS};
use core::net::Ipv4Addr;
use smoltcp::wire::Ipv4Cidr;

/// What DHCP or the boot record said.
#[derive(Clone, Copy)]
pub struct Lease {
    pub address: Ipv4Cidr,
    /// `None` for a fixed address.
    pub server: Option<Ipv4Addr>,
    pub router: Option<Ipv4Addr>,
    pub name_servers: [Option<Ipv4Addr>; MAX_NAME_SERVERS],
}

impl Lease {
    /// The address that `burrow build --ip` put in the image.
    pub fn fixed() -> Option<Self> {
        let (mut address, mut router, mut name_servers) = (None, None, [None; _]);
        let mut unfilled = name_servers.iter_mut();
        for entry in env::entries() {
            match entry {
                Entry::Address(own, prefix) => address = Some(Ipv4Cidr::new(own, prefix)),
                Entry::Router(other) => router = Some(other),
                Entry::NameServer(other) => _ = unfilled.next().map(|slot| *slot = Some(other)),
                _ => {}
            }
        }
        Some(Self { address: address?, server: None, router, name_servers })
    }

    pub fn is_own(&self, address: Ipv4Addr) -> bool {
        address == self.address.address() || address.is_loopback()
    }

    pub fn is_broadcast(&self, address: Ipv4Addr) -> bool {
        address.is_broadcast() || Some(address) == self.address.broadcast()
    }

    /// Fails unless there is a way to begin an exchange with `peer`.
    pub fn check_route(&self, peer: Ipv4Addr) -> Result<()> {
        if peer.is_multicast() || peer.is_unspecified() {
            Err(Error::new(ErrorKind::NetworkUnreachable, "that is not the address of a host"))
        } else if self.router.is_some() || self.address.contains_addr(&peer) || peer.is_broadcast()
        {
            Ok(())
        } else {
            Err(self.lacks("router", "--router"))
        }
    }

    /// The error for a network without `what`, which `option` gives to a fixed address.
    pub fn lacks(&self, what: &str, option: &str) -> Error {
        let (command, option) =
            if self.server.is_some() { ("run", "--outbound") } else { ("build", option) };
        let message = alloc::format!("the network has no {what}: {command} with {option}");
        Error::new(ErrorKind::NetworkUnreachable, message)
    }

    /// QEMU names no router when it forbids outward connections, yet replies to a published
    /// port must get out. Its DHCP server is its router.
    pub fn next_hop(&self, peer: Ipv4Addr) -> Ipv4Addr {
        self.router.or(self.server).filter(|_| !self.address.contains_addr(&peer)).unwrap_or(peer)
    }
}
