//! TIME-WAIT (RFC 9293, 3.6.1). The side that closed first remembers a connection for a minute, to
//! acknowledge the peer's FIN again if it has to, and to keep old segments out of a new connection.
//! That takes two numbers, so the connection itself is freed.

use super::ends::Ends;
use super::network::Network;
use crate::machine::clock::{self, Nanos, SECOND};
use alloc::collections::{BTreeMap, VecDeque};
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{IpProtocol, TcpPacket, TcpSeqNumber};

/// Twice the longest life of a segment, as on Linux.
const DURATION: Nanos = 60 * SECOND;
/// Past this many, the oldest are forgotten early. So they never take every port, or much memory.
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone, Copy)]
pub struct Remnant {
    pub next_to_send: TcpSeqNumber,
    next_to_receive: TcpSeqNumber,
    until: Nanos,
}

#[derive(Default)]
pub struct TimeWait {
    remnants: BTreeMap<u128, Remnant>,
    /// Their keys, the oldest first. A key that has been remembered again is here twice.
    order: VecDeque<(u128, Nanos)>,
}

impl TimeWait {
    /// `last` is the peer's last segment: its FIN, or its acknowledgement of ours.
    pub fn remember(&mut self, ends: Ends, last: &TcpPacket<&[u8]>) {
        let now = clock::now();
        while let Some(&(key, until)) = self.order.front()
            && (until <= now || self.order.len() == MAX_REMEMBERED)
        {
            self.order.pop_front();
            if self.remnants.get(&key).is_some_and(|remnant| remnant.until == until) {
                self.remnants.remove(&key);
            }
        }
        let remnant = Remnant {
            next_to_send: last.ack_number(),
            next_to_receive: last.seq_number() + last.segment_len(),
            until: now + DURATION,
        };
        self.remnants.insert(ends.key(), remnant);
        self.order.push_back((ends.key(), remnant.until));
    }

    pub fn find(&self, ends: Ends) -> Option<Remnant> {
        self.remnants.get(&ends.key()).filter(|remnant| clock::now() < remnant.until).copied()
    }
}

/// Deals with a segment for a connection that is in TIME-WAIT. Returns false if it is not.
pub fn answer(network: &Network, ends: Ends, segment: &TcpPacket<&[u8]>) -> bool {
    let mut ports = network.ports.lock();
    let Some(remnant) = ports.time_wait.find(ends).filter(|_| !segment.syn()) else { return false };
    let (own, peer) = (*ends.local.ip(), *ends.peer.ip());
    // Answering a bare ACK could go on for ever, and a reset must not end the wait (RFC 1337).
    if segment.segment_len() == 0
        || segment.rst()
        || !(ends.are_local() || segment.verify_checksum(&peer.into(), &own.into()))
    {
        return true;
    }
    let is_repeated_fin = segment.fin()
        && segment.seq_number() + segment.segment_len() == remnant.next_to_receive
        && segment.ack_number() == remnant.next_to_send;
    if is_repeated_fin {
        ports.time_wait.remember(ends, segment);
    }
    drop(ports);
    let ack = ends.ack(remnant.next_to_send, remnant.next_to_receive);
    network.link.lock().send_payload((own, peer), IpProtocol::Tcp, ack.buffer_len(), |bytes| {
        let checksums = ChecksumCapabilities::default();
        ack.emit(&mut TcpPacket::new_unchecked(bytes), &own.into(), &peer.into(), &checksums);
    });
    true
}
