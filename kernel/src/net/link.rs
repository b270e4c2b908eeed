//! Getting an IP packet on its way: by loopback, or through the card.

use super::arp::Ethernet;
use super::lease::Lease;
use crate::machine::cpu::Interrupt;
use crate::machine::{PreemptGuard, SpinLock};
use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;
use core::net::Ipv4Addr;
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{IPV4_HEADER_LEN, IpProtocol, Ipv4Packet, Ipv4Repr};

/// Senders that can wait leave this much room, for each other and for replies that cannot.
const HEADROOM: usize = burrow_abi::MAX_CORES;
/// The most packets that wait in loopback.
const MAX_LOOPED: usize = 256;
const HOP_LIMIT: u8 = 64;

pub struct Link {
    /// `None` if the machine has no network device.
    pub ethernet: Option<Ethernet>,
    pub lease: Option<Lease>,
    /// Packets from this machine to itself. The poller takes them as it takes the device's.
    pub loopback: VecDeque<Vec<u8>>,
    poller: Interrupt,
}

/// Makes sure that the device sees what has been sent. Call it with no other lock held.
pub fn flush(link: &SpinLock<Link>) {
    let doorbell = link.lock().ethernet.as_mut().and_then(|it| it.transmitter.doorbell());
    doorbell.inspect(|doorbell| doorbell.ring());
}

impl Link {
    pub fn new(ethernet: Option<Ethernet>, poller: Interrupt) -> Self {
        let lease = Lease::fixed().filter(|_| ethernet.is_some());
        Self { ethernet, lease, loopback: VecDeque::new(), poller }
    }

    /// Whether a sender that could wait should go ahead.
    pub fn has_room(&mut self) -> bool {
        MAX_LOOPED - self.loopback.len() > HEADROOM
            && self.ethernet.as_mut().is_none_or(|it| !it.transmitter.is_busy(HEADROOM))
    }

    /// Whether every packet for another machine has left.
    pub fn is_idle(&mut self) -> bool {
        self.ethernet.as_mut().is_none_or(Ethernet::is_idle)
    }

    /// Sends the IP packet that `fill` writes. It may be lost.
    pub fn send<R>(&mut self, to: Ipv4Addr, length: usize, fill: impl FnOnce(&mut [u8]) -> R) -> R {
        if let (Some(ethernet), Some(lease)) = (&mut self.ethernet, &self.lease)
            && !lease.is_own(to)
        {
            return ethernet.send(lease, to, length, fill);
        }
        let mut packet = vec![0; length];
        let result = fill(&mut packet);
        if self.loopback.len() < MAX_LOOPED && (self.lease.is_some() || to.is_loopback()) {
            self.loopback.push_back(packet);
            PreemptGuard::new().raise(self.poller);
        }
        result
    }

    /// Like [`Self::send`], where `fill` writes only what follows the IP header.
    pub fn send_payload(
        &mut self,
        (from, to): (Ipv4Addr, Ipv4Addr),
        protocol: IpProtocol,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
    ) {
        let length = IPV4_HEADER_LEN + length;
        self.send(to, length, |packet| fill(write_header(packet, (from, to), protocol)));
    }
}

/// Writes the header of an IP `packet`, and returns the rest.
pub fn write_header(
    packet: &mut [u8],
    (src_addr, dst_addr): (Ipv4Addr, Ipv4Addr),
    next_header: IpProtocol,
) -> &mut [u8] {
    let payload_len = packet.len() - IPV4_HEADER_LEN;
    let header = Ipv4Repr { src_addr, dst_addr, next_header, payload_len, hop_limit: HOP_LIMIT };
    header.emit(&mut Ipv4Packet::new_unchecked(&mut *packet), &ChecksumCapabilities::default());
    &mut packet[IPV4_HEADER_LEN..]
}
