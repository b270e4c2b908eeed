//! Ethernet: putting a packet in a frame, and finding the neighbour that it goes to (RFC 826).

use super::glue::{self, Reminder};
use super::lease::Lease;
use crate::drivers::ethernet::Transmitter;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec;
use alloc::vec::Vec;
use core::mem;
use core::net::Ipv4Addr;
use smoltcp::time::{Duration, Instant};
use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame,
    EthernetProtocol, EthernetRepr,
};

/// The most packets that wait for an answer.
const MAX_HELD: usize = 256;
const MAX_NEIGHBOURS: usize = 1024;
/// A neighbour is asked again after this long without an answer, or this long after one.
const RETRY: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_secs(60);
/// As on Linux, a packet whose neighbour has not answered by then cannot be delivered.
const TIME_LIMIT: Duration = Duration::from_secs(3);

struct Neighbour {
    hardware: Option<EthernetAddress>,
    ask_at: Instant,
}

/// A packet that waits for its next hop to answer.
struct Held {
    hop: Ipv4Addr,
    until: Instant,
    packet: Vec<u8>,
}

pub struct Ethernet {
    pub transmitter: Transmitter,
    hardware: EthernetAddress,
    neighbours: BTreeMap<Ipv4Addr, Neighbour>,
    held: VecDeque<Held>,
    /// It calls [`Self::ask_again`].
    reminder: Reminder,
}

impl Ethernet {
    pub fn new(transmitter: Transmitter, hardware: EthernetAddress, reminder: Reminder) -> Self {
        Self { transmitter, hardware, neighbours: BTreeMap::new(), held: VecDeque::new(), reminder }
    }

    pub fn is_idle(&mut self) -> bool {
        self.held.is_empty() && self.transmitter.is_idle()
    }

    /// Sends the IP packet that `fill` writes, or holds it until its next hop has answered.
    pub fn send<R>(
        &mut self,
        lease: &Lease,
        to: Ipv4Addr,
        length: usize,
        fill: impl FnOnce(&mut [u8]) -> R,
    ) -> R {
        let (hop, now) = (lease.next_hop(to), glue::now());
        let hardware = match lease.is_broadcast(to) {
            true => Some(EthernetAddress::BROADCAST),
            false => self.resolve(lease, hop, now),
        };
        if let Some(hardware) = hardware {
            return self.send_frame(hardware, EthernetProtocol::Ipv4, length, fill);
        }
        let mut packet = vec![0; length];
        let result = fill(&mut packet);
        self.held.drain(..self.held.len().saturating_sub(MAX_HELD - 1));
        self.held.push_back(Held { hop, until: now + TIME_LIMIT, packet });
        self.reminder.no_later_than(now + RETRY, now);
        result
    }

    /// Repeats the questions that packets wait on, and returns those that have waited too long.
    pub fn ask_again(&mut self, lease: Option<&Lease>) -> Vec<Vec<u8>> {
        let now = glue::now();
        self.reminder.clear();
        let late = self.held.partition_point(|held| held.until <= now);
        let late = self.held.drain(..late).map(|held| held.packet).collect();
        for index in 0..self.held.len() {
            lease.inspect(|lease| _ = self.resolve(lease, self.held[index].hop, now));
            self.reminder.no_later_than(now + RETRY, now);
        }
        late
    }

    /// Answers a question for our address, and learns from a neighbour that we have asked for.
    pub fn hear(&mut self, lease: &Lease, arp: ArpRepr) {
        let ArpRepr::EthernetIpv4 {
            operation,
            source_hardware_addr: hardware,
            source_protocol_addr: address,
            target_protocol_addr: wanted,
            ..
        } = arp
        else {
            return;
        };
        if operation == ArpOperation::Request && wanted == lease.address.address() {
            self.send_arp(ArpOperation::Reply, lease, hardware, address);
        }
        if let Some(neighbour) = self.neighbours.get_mut(&address) {
            *neighbour = Neighbour { hardware: Some(hardware), ask_at: glue::now() + REFRESH };
            for held in mem::take(&mut self.held) {
                if held.hop == address {
                    let fill = |bytes: &mut [u8]| bytes.copy_from_slice(&held.packet);
                    self.send_frame(hardware, EthernetProtocol::Ipv4, held.packet.len(), fill);
                } else {
                    self.held.push_back(held);
                }
            }
        }
    }

    /// A neighbour's hardware address as last heard. Asks for it if that is due.
    fn resolve(&mut self, lease: &Lease, hop: Ipv4Addr, now: Instant) -> Option<EthernetAddress> {
        if self.neighbours.len() > MAX_NEIGHBOURS {
            self.neighbours.clear();
        }
        let neighbour =
            self.neighbours.entry(hop).or_insert(Neighbour { hardware: None, ask_at: now });
        let hardware = neighbour.hardware;
        if now >= neighbour.ask_at {
            neighbour.ask_at = now + RETRY;
            self.send_arp(ArpOperation::Request, lease, EthernetAddress::BROADCAST, hop);
        }
        hardware
    }

    fn send_arp(
        &mut self,
        operation: ArpOperation,
        lease: &Lease,
        to: EthernetAddress,
        address: Ipv4Addr,
    ) {
        let arp = ArpRepr::EthernetIpv4 {
            operation,
            source_hardware_addr: self.hardware,
            source_protocol_addr: lease.address.address(),
            target_hardware_addr: to,
            target_protocol_addr: address,
        };
        let fill = |bytes: &mut [u8]| arp.emit(&mut ArpPacket::new_unchecked(bytes));
        self.send_frame(to, EthernetProtocol::Arp, arp.buffer_len(), fill);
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
}
