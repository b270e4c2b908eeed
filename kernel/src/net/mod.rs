//! TCP and UDP over IPv4, shaped like `std::net`.
//!
//! A socket that is not ready parks its goroutine and leaves the M free, as Go's network poller
//! does. So a goroutine for each connection is the way to write a server.
//!
//! ```
//! use burrow::go;
//! use burrow::io::{Read, Write};
//! use burrow::net::{TcpListener, TcpStream};
//!
//! let listener = TcpListener::bind("0.0.0.0:80")?;
//! go(move || {
//!     for mut stream in listener.incoming().flatten() {
//!         go(move || stream.write_all(b"hello\n"));
//!     }
//! });
//!
//! let mut greeting = [0; 6];
//! TcpStream::connect("localhost:80")?.read_exact(&mut greeting)?;
//! assert_eq!(&greeting, b"hello\n");
//! ```
//!
//! Loopback always works. Other machines are reached only under `burrow run --publish` or
//! `--outbound`.

// From the top down:
//
//   tcp, udp, address   what programs call
//   dns                 names, on top of udp
//   network             starts the network, and holds what all sockets share
//   poller, icmp        take each packet, and each error that comes back, to its socket
//   linger              the wait at exit for what is still unsent
//   handshake           how a connection begins
//   connection, control how it goes on, and its state
//   socket              its buffers, and smoltcp's state machine
//   orphan, time_wait   how it ends
//   inbox, timeout      parking on a socket
//   ports, secrets      which socket has which port; ports and sequence numbers to begin with
//   lease, dhcp         this machine's address
//   link, arp           loopback and routing; Ethernet
//   glue                smoltcp's idea of a device and of time
//
// Locks are taken in this order: the receiver, one connection or DHCP, and then any one other.
#![deny(unsafe_code)]

mod address;
mod arp;
mod connection;
mod control;
mod dhcp;
mod dns;
mod ends;
mod glue;
mod handshake;
mod icmp;
mod inbox;
mod lease;
mod linger;
mod link;
mod mailbox;
mod network;
mod orphan;
mod poller;
mod ports;
#[cfg(feature = "std")]
pub(crate) mod readiness;
mod secrets;
mod socket;
mod tcp;
mod time_wait;
mod timeout;
mod udp;

pub use address::ToSocketAddrs;
pub use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
pub use tcp::{Incoming, Shutdown, TcpListener, TcpStream};
pub use udp::UdpSocket;

/// This machine's address, as DHCP or `burrow build --ip` gave it.
pub fn local_ip() -> crate::io::Result<IpAddr> {
    Ok(network::start()?.lease()?.address.address().into())
}
