//! The ways to write an address.

use super::dns;
use crate::io::{Error, ErrorKind, Result};
use alloc::format;
use alloc::string::String;
use alloc::vec::{self, Vec};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

type Addresses = vec::IntoIter<SocketAddr>;

/// An address and a port, or a name and a port: `"10.0.2.2:80"`, `"example.org:80"`,
/// `("example.org", 80)` or any of `core::net`'s types. As in Go, `":80"` means `"0.0.0.0:80"`.
pub trait ToSocketAddrs {
    /// The addresses. For a name, it asks DNS, and parks until the answer comes.
    fn to_socket_addrs(&self) -> Result<Addresses>;
}

macro_rules! already_an_address {
    ($($type:ty),*) => {$(
        impl ToSocketAddrs for $type {
            fn to_socket_addrs(&self) -> Result<Addresses> {
                [SocketAddr::from(*self)][..].to_socket_addrs()
            }
        }
    )*};
}

already_an_address!(SocketAddr, SocketAddrV4, SocketAddrV6);
already_an_address!((IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl ToSocketAddrs for [SocketAddr] {
    fn to_socket_addrs(&self) -> Result<Addresses> {
        Ok(Vec::from(self).into_iter())
    }
}

impl ToSocketAddrs for (&str, u16) {
    fn to_socket_addrs(&self) -> Result<Addresses> {
        let (host, port) = (self.0.trim(), self.1);
        if let Ok(address) = host.parse::<IpAddr>() {
            return (address, port).to_socket_addrs();
        }
        let addresses = match host {
            "" => alloc::vec![Ipv4Addr::UNSPECIFIED],
            _ if host.eq_ignore_ascii_case("localhost") => alloc::vec![Ipv4Addr::LOCALHOST],
            _ => dns::resolve(host)
                .map_err(|error| error.context(format_args!("cannot resolve {host:?}")))?,
        };
        Ok(Vec::from_iter(addresses.into_iter().map(|address| (address, port).into())).into_iter())
    }
}

impl ToSocketAddrs for (String, u16) {
    fn to_socket_addrs(&self) -> Result<Addresses> {
        (self.0.as_str(), self.1).to_socket_addrs()
    }
}

impl ToSocketAddrs for str {
    fn to_socket_addrs(&self) -> Result<Addresses> {
        if let Ok(address) = self.parse::<SocketAddr>() {
            return address.to_socket_addrs();
        }
        let parts = self.trim().rsplit_once(':');
        let parts = parts.and_then(|(host, port)| Some((host, port.parse::<u16>().ok()?)));
        let malformed = || {
            let message = format!("{self:?} is not HOST:PORT, with a port from 0 to 65535");
            Error::new(ErrorKind::InvalidInput, message)
        };
        parts.ok_or_else(malformed)?.to_socket_addrs()
    }
}

impl ToSocketAddrs for String {
    fn to_socket_addrs(&self) -> Result<Addresses> {
        self.as_str().to_socket_addrs()
    }
}

impl<T: ToSocketAddrs + ?Sized> ToSocketAddrs for &T {
    fn to_socket_addrs(&self) -> Result<Addresses> {
        (**self).to_socket_addrs()
    }
}

/// The first success of `attempt` among the addresses, or else the last failure.
pub(super) fn try_each<T>(
    verb: &str,
    addresses: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddrV4) -> Result<T>,
) -> Result<T> {
    let mut failure = Error::new(ErrorKind::InvalidInput, "the list of addresses is empty");
    for address in addresses.to_socket_addrs()? {
        let outcome = match address {
            SocketAddr::V4(address) => attempt(address),
            SocketAddr::V6(_) => Err(Error::new(ErrorKind::Unsupported, "Burrow has no IPv6")),
        };
        match outcome {
            Ok(value) => return Ok(value),
            Err(error) => failure = error.context(format_args!("cannot {verb} {address}")),
        }
    }
    Err(failure)
}

/// As on Unix, 0.0.0.0 as a peer is this machine. So a listener's own address can be connected to.
pub(super) fn as_peer(mut address: SocketAddrV4) -> Result<SocketAddrV4> {
    if address.port() == 0 {
        return Err(Error::new(ErrorKind::InvalidInput, "nothing can listen on port 0"));
    } else if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST);
    }
    Ok(address)
}
