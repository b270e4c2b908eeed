//! What tells one connection from another.

use core::net::SocketAddrV4;

/// The two ends of a connection.
#[derive(Clone, Copy)]
pub struct Ends {
    pub local: SocketAddrV4,
    pub peer: SocketAddrV4,
}

impl Ends {
    /// One number, which is quicker to compare.
    pub fn key(&self) -> u128 {
        let pack =
            |end: SocketAddrV4| u128::from(end.ip().to_bits()) << 16 | u128::from(end.port());
        pack(self.local) << 64 | pack(self.peer)
    }

    /// Whether both are on this machine.
    pub fn are_local(&self) -> bool {
        self.local.ip() == self.peer.ip()
    }
}
