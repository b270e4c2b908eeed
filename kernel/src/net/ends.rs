//! What tells one connection from another.

use core::net::SocketAddrV4;
use smoltcp::wire::{TcpControl, TcpRepr, TcpSeqNumber};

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

    /// As the peer sees them.
    pub fn reversed(self) -> Self {
        Self { local: self.peer, peer: self.local }
    }

    /// A segment to the peer that only acknowledges, and offers no window.
    pub fn ack(&self, sequence: TcpSeqNumber, acknowledged: TcpSeqNumber) -> TcpRepr<'static> {
        TcpRepr {
            src_port: self.local.port(),
            dst_port: self.peer.port(),
            control: TcpControl::None,
            seq_number: sequence,
            ack_number: Some(acknowledged),
            window_len: 0,
            window_scale: None,
            max_seg_size: None,
            sack_permitted: false,
            sack_ranges: [None; _],
            timestamp: None,
            payload: &[],
        }
    }

    /// Whether both are on this machine.
    pub fn are_local(&self) -> bool {
        self.local.ip() == self.peer.ip()
    }
}
