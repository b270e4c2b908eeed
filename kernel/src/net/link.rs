//! Getting an IP packet on its way: loopback, routing, ARP and Ethernet.

use crate::drivers::ethernet::Transmitter;
use crate::io::{Error, ErrorKind, Result};
use crate::machine::clock::{self, Nanos, SECOND};
use crate::machine::cpu::Interrupt;
use crate::machine::{Pinned, SpinLock};
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec;
use alloc::vec::Vec;
use core::net::Ipv4Addr;
use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame,
    EthernetProtocol, EthernetRepr, Ipv4Cidr,
};

/// Senders that can wait leave this much room, for each other and for replies that cannot.
const HEADROOM: usize = burrow_abi::MAX_CORES;
/// The most packets that wait in loopback, and the most that wait for ARP.
const MAX_QUEUED: usize = 256;
const MAX_NEIGHBOURS: usize = 1024;
/// A neighbour is asked again after this long without an answer, or this long after one.
const ARP_RETRY: Nanos = SECOND / 2;
const ARP_REFRESH: Nanos = 60 * SECOND;

/// What DHCP said.
#[derive(Clone, Copy)]
pub struct Lease {
    pub address: Ipv4Cidr,
    pub server: Ipv4Addr,
    pub router: Option<Ipv4Addr>,
    pub name_servers: [Option<Ipv4Addr>; 3],
}

impl Lease {
    pub fn is_own(&self, address: Ipv4Addr) -> bool {
        address == self.address.address() || address.is_loopback()
    }

    pub fn is_broadcast(&self, address: Ipv4Addr) -> bool {
        address.is_broadcast() || Some(address) == self.address.broadcast()
    }

    /// The address that this machine has for a new exchange with `peer`.
    pub fn source_for(&self, peer: Ipv4Addr) -> Result<Ipv4Addr> {
        let unreachable = |why| Err(Error::new(ErrorKind::NetworkUnreachable, why));
        if self.is_own(peer) {
            Ok(peer)
        } else if peer.is_multicast() || peer.is_unspecified() {
            unreachable("that is not the address of a host")
        } else if self.router.is_some() || self.address.contains_addr(&peer) || peer.is_broadcast()
        {
            Ok(self.address.address())
        } else {
            unreachable("the network has no router: run with --outbound")
        }
    }

    /// QEMU names no router when it forbids outward connections, yet replies to a published
    /// port must get out. Its DHCP server is its router.
    fn next_hop(&self, peer: Ipv4Addr) -> Ipv4Addr {
        if self.address.contains_addr(&peer) { peer } else { self.router.unwrap_or(self.server) }
    }
}

#[derive(Default)]
struct Neighbour {
    hardware: Option<EthernetAddress>,
    ask_at: Nanos,
}

pub struct Link {
    pub transmitter: Transmitter,
    pub lease: Option<Lease>,
    /// Packets from this machine to itself. The poller takes them as it takes the device's.
    pub loopback: VecDeque<Vec<u8>>,
    hardware: EthernetAddress,
    poller: Interrupt,
    neighbours: BTreeMap<Ipv4Addr, Neighbour>,
    /// Packets that wait for ARP, each with its next hop.
    held: VecDeque<(Ipv4Addr, Vec<u8>)>,
}

/// Makes sure that the device sees what has been sent. Call it with no other lock held.
pub fn flush(link: &SpinLock<Link>) {
    let doorbell = link.lock().transmitter.doorbell();
    doorbell.inspect(|doorbell| doorbell.ring());
}

impl Link {
    pub fn new(transmitter: Transmitter, hardware: EthernetAddress, poller: Interrupt) -> Self {
        let (loopback, neighbours, held) = Default::default();
        Self { transmitter, lease: None, loopback, hardware, poller, neighbours, held }
    }

    /// Whether a sender that could wait should go ahead.
    pub fn has_room(&mut self) -> bool {
        self.transmitter.room().min(MAX_QUEUED - self.loopback.len()) > HEADROOM
    }

    /// How many packets have not left yet, roughly.
    pub fn backlog(&mut self) -> usize {
        self.held.len() + usize::from(!self.transmitter.is_idle())
    }

    /// Sends the IP packet that `fill` writes. It may be lost.
    pub fn send<R>(&mut self, to: Ipv4Addr, length: usize, fill: impl FnOnce(&mut [u8]) -> R) -> R {
        let hop =
            self.lease.filter(|lease| !lease.is_own(to)).map(|lease| (lease, lease.next_hop(to)));
        let hardware = hop.and_then(|(lease, hop)| match lease.is_broadcast(to) {
            true => Some(EthernetAddress::BROADCAST),
            false => self.resolve(lease.address.address(), hop),
        });
        if let Some(hardware) = hardware {
            return self.send_frame(hardware, EthernetProtocol::Ipv4, length, fill);
        }
        let mut packet = vec![0; length];
        let result = fill(&mut packet);
        if let Some((_, hop)) = hop {
            self.held.drain(..self.held.len().saturating_sub(MAX_QUEUED - 1));
            self.held.push_back((hop, packet));
        } else if self.loopback.len() < MAX_QUEUED {
            self.loopback.push_back(packet);
            Pinned::new().raise(self.poller);
        }
        result
    }

    fn send_frame<R>(
        &mut self,
        to: EthernetAddress,
        ethertype: EthernetProtocol,
        length: usize,
        fill: impl FnOnce(&mut [u8]) -> R,
    ) -> R {
        let header = EthernetRepr { src_addr: self.hardware, dst_addr: to, ethertype };
        self.transmitter.send(ETHERNET_HEADER_LEN + length, |frame| {
            let mut frame = EthernetFrame::new_unchecked(frame);
            header.emit(&mut frame);
            fill(frame.payload_mut())
        })
    }

    /// A neighbour's hardware address as last heard. Asks for it if that is due.
    fn resolve(&mut self, own: Ipv4Addr, address: Ipv4Addr) -> Option<EthernetAddress> {
        if self.neighbours.len() > MAX_NEIGHBOURS {
            self.neighbours.clear();
        }
        let (neighbour, now) = (self.neighbours.entry(address).or_default(), clock::now());
        let hardware = neighbour.hardware;
        if now >= neighbour.ask_at {
            neighbour.ask_at = now + ARP_RETRY;
            let request = ArpRepr::EthernetIpv4 {
                operation: ArpOperation::Request,
                source_hardware_addr: self.hardware,
                source_protocol_addr: own,
                target_hardware_addr: EthernetAddress([0; 6]),
                target_protocol_addr: address,
            };
            let fill = |bytes: &mut [u8]| request.emit(&mut ArpPacket::new_unchecked(bytes));
            let length = request.buffer_len();
            self.send_frame(EthernetAddress::BROADCAST, EthernetProtocol::Arp, length, fill);
        }
        hardware
    }

    /// Learns from an ARP packet, if it is from a neighbour that we have asked for.
    pub fn hear_arp(&mut self, packet: &[u8]) {
        let arp = ArpPacket::new_checked(packet).and_then(|packet| ArpRepr::parse(&packet));
        if let Ok(ArpRepr::EthernetIpv4 {
            source_hardware_addr: hardware,
            source_protocol_addr: address,
            ..
        }) = arp
            && let Some(neighbour) = self.neighbours.get_mut(&address)
        {
            *neighbour = Neighbour { hardware: Some(hardware), ask_at: clock::now() + ARP_REFRESH };
            let mut held = core::mem::take(&mut self.held);
            for (_, packet) in held.iter().filter(|(hop, _)| *hop == address) {
                let fill = |bytes: &mut [u8]| bytes.copy_from_slice(packet);
                self.send_frame(hardware, EthernetProtocol::Ipv4, packet.len(), fill);
            }
            held.retain(|(hop, _)| *hop != address);
            self.held = held;
        }
    }
}
