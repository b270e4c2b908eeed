//! The network poller. Go: `netpoll`.
//!
//! Go's scheduler has to ask the kernel which sockets are ready. Here the device interrupts, and
//! sysmon takes each packet to its socket and readies whoever waits there. That needs no P, so it
//! goes on while every P is stuck in a loop.

use super::ends::Ends;
use super::glue::{self, Wire};
use super::network::Network;
use super::{dhcp, handshake, icmp, link, time_wait};
use crate::drivers::ethernet::Receiver;
use crate::machine::PreemptGuard;
use crate::machine::clock::{self, MILLISECOND, Nanos, SECOND};
use crate::machine::cpu::Interrupt;
use crate::sched::timer::Timer;
use alloc::vec::Vec;
use core::net::{Ipv4Addr, SocketAddrV4};
use smoltcp::iface::SocketSet;
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, DHCP_CLIENT_PORT, EthernetFrame, EthernetProtocol,
    IpProtocol, Ipv4Packet, Ipv4Repr, TcpPacket, UdpPacket,
};

/// After this many packets in a row, the poller rests, so that a flood cannot take a whole core.
const BATCH: usize = 256;
const REST: Nanos = MILLISECOND / 4;

/// Holding its lock keeps packets in order.
pub struct Poller {
    receiver: Option<Receiver>,
    /// It ends a rest.
    rested: Timer,
}

impl Poller {
    pub fn new(receiver: Option<Receiver>, interrupt: Interrupt) -> Self {
        let mut rested = Timer::daemon(move || PreemptGuard::new().raise(interrupt));
        // The handler ignores what arrives before the network has finished starting.
        rested.start(clock::now() + SECOND);
        Self { receiver, rested }
    }
}

/// The interrupt handler.
pub fn poll(network: &'static Network) {
    let Poller { receiver, rested } = &mut *network.poller.lock();
    let looped = core::iter::from_fn(|| network.link.lock().loopback.pop_front());
    let looped = looped.take(BATCH).inspect(|packet| _ = deliver(network, packet, true)).count();
    let is_drained =
        receiver.as_mut().is_none_or(|it| it.drain(BATCH, |frame| _ = receive(network, frame)));
    if looped == BATCH || !is_drained {
        rested.start(clock::now() + REST);
    }
    link::flush(&network.link);
}

/// `None` if the frame is dropped.
fn receive(network: &'static Network, bytes: &[u8]) -> Option<()> {
    let frame = EthernetFrame::new_checked(bytes).ok()?;
    match frame.ethertype() {
        EthernetProtocol::Arp => {
            let arp = ArpRepr::parse(&ArpPacket::new_checked(frame.payload()).ok()?).ok()?;
            let link = &mut *network.link.lock();
            link.ethernet.as_mut()?.hear(link.lease.as_ref()?, arp);
            // DHCP asks for its server by itself, when it renews the lease.
            matches!(arp, ArpRepr::EthernetIpv4 { operation: ArpOperation::Reply, .. })
                .then_some(())?;
        }
        EthernetProtocol::Ipv4 if is_dhcp(frame.payload()) => {}
        EthernetProtocol::Ipv4 => return deliver(network, frame.payload(), false),
        _ => return None,
    }
    dhcp::poll(network.dhcp.as_ref()?.lock(), &network.link, Some(bytes));
    Some(())
}

/// Takes an IP packet to its socket. `None` if it is dropped.
fn deliver(network: &'static Network, bytes: &[u8], is_looped: bool) -> Option<()> {
    let packet = Ipv4Packet::new_checked(bytes).ok()?;
    let (from, to) = (packet.src_addr(), packet.dst_addr());
    // This comes before the check of the sender, since QEMU passes on errors from its host's loopback.
    if packet.next_header() == IpProtocol::Icmp && (is_looped || !to.is_loopback()) {
        icmp::receive(network, to, packet.payload());
    }
    // Nothing is sent in reply to a broadcast, or to a packet that claims to come from one.
    let may_answer = is_looped || {
        let lease = network.link.lock().lease?;
        let is_for_us = to == lease.address.address();
        (!lease.is_own(from) && (is_for_us || lease.is_broadcast(to))).then_some(())?;
        is_for_us && !lease.is_broadcast(from)
    };
    let ends = |peer, local| Ends {
        local: SocketAddrV4::new(to, local),
        peer: SocketAddrV4::new(from, peer),
    };
    match packet.next_header() {
        IpProtocol::Tcp if may_answer => {
            let segment = TcpPacket::new_checked(packet.payload()).ok()?;
            let ends = ends(segment.src_port(), segment.dst_port());
            let known = network.ports.lock().connections.get(&ends.key()).cloned();
            if let Some(connection) = known {
                connection.receive(bytes);
                return Some(());
            }
            let listener = network.ports.lock().listeners.find(ends.local);
            if let Some(backlog) = listener.filter(|_| segment.syn() && !segment.ack()) {
                return handshake::answer(network, backlog, ends, bytes);
            } else if time_wait::answer(network, ends, &segment) {
                return Some(());
            }
        }
        IpProtocol::Udp => {
            Ipv4Repr::parse(&packet, &ChecksumCapabilities::default()).ok()?;
            let datagram = UdpPacket::new_checked(packet.payload()).ok()?;
            let ends = ends(datagram.src_port(), datagram.dst_port());
            let mailbox = network.ports.lock().datagrams.find(ends.local);
            if let Some(mailbox) = mailbox {
                return mailbox.receive(ends, &datagram);
            }
        }
        _ => {}
    }
    may_answer.then(|| answer_unclaimed(network, from, to, bytes))
}

/// With no sockets, smoltcp gives the stock answer: a reset, "port unreachable", or an echo.
fn answer_unclaimed(network: &Network, from: Ipv4Addr, to: Ipv4Addr, packet: &[u8]) {
    let wire = &mut Wire::packets(&network.link, to, from).carrying(Some(packet));
    let none = &mut SocketSet::new(Vec::new());
    glue::ip_interface(wire, to, 0).poll_ingress_single(glue::now(), wire, none);
}

fn is_dhcp(packet: &[u8]) -> bool {
    Ipv4Packet::new_checked(packet).is_ok_and(|packet| {
        packet.next_header() == IpProtocol::Udp
            && UdpPacket::new_checked(packet.payload())
                .is_ok_and(|datagram| datagram.dst_port() == DHCP_CLIENT_PORT)
    })
}
