//! The network poller. Go: `netpoll`.
//!
//! Go's scheduler has to ask the kernel which sockets are ready. Here the device interrupts, and
//! sysmon takes each packet to its socket and readies whoever waits there. That needs no P, so it
//! goes on while every P is stuck in a loop.

use super::dhcp::{self, Dhcp};
use super::glue::{self, Reminder, Wire};
use super::handshake;
use super::inbox;
use super::linger::linger;
use super::link::{self, Lease, Link};
use super::ports::{Bindings, Ends, Ports};
use crate::drivers::ethernet::{self, Card, Receiver};
use crate::io::{Error, ErrorKind, Result};
use crate::machine::clock::{self, MILLISECOND, Nanos, SECOND};
use crate::machine::entropy::Entropy;
use crate::machine::{Pinned, SpinLock};
use crate::sched::devices;
use crate::sched::timers::Timer;
use crate::sync::lazy::Lazy;
use crate::{env, time};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::net::{Ipv4Addr, SocketAddrV4};
use core::sync::atomic::AtomicBool;
use smoltcp::iface::SocketSet;
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{
    DHCP_CLIENT_PORT, EthernetAddress, EthernetFrame, EthernetProtocol, IpProtocol, Ipv4Packet,
    Ipv4Repr, TcpPacket, UdpPacket,
};

/// After this many packets in a row, the poller rests, so that a flood cannot take a whole core.
const BATCH: usize = 256;
const REST: Nanos = MILLISECOND / 4;
const DHCP_PATIENCE: time::Duration = time::Duration::from_secs(30);

pub struct Network {
    pub link: SpinLock<Link>,
    pub ports: SpinLock<Ports>,
    /// Streams take no more bytes, so that those they have can drain.
    pub is_exiting: AtomicBool,
    dhcp: SpinLock<Dhcp>,
    /// Holding it keeps packets in order. The timer ends a rest.
    receiver: SpinLock<(Receiver, Timer)>,
    randomness: Randomness,
}

enum Randomness {
    Real(Entropy),
    Seeded(SpinLock<fastrand::Rng>),
}

static NETWORK: Lazy<Result<Network>> = Lazy::new();

/// The network. It may not have an address yet.
pub fn start() -> Result<&'static Network> {
    NETWORK.get_or_start(Network::new).as_ref().map_err(Error::clone)
}

fn if_started(action: impl FnOnce(&'static Network)) {
    if let Some(Ok(network)) = NETWORK.get() {
        action(network);
    }
}

impl Randomness {
    fn new() -> Result<Self> {
        match env::seed() {
            Some(seed) => Ok(Self::Seeded(SpinLock::new(fastrand::Rng::with_seed(seed)))),
            None => Entropy::new().map(Self::Real).ok_or(Error::new(
                ErrorKind::Unsupported,
                "the network needs a CPU with RDRAND: start QEMU with -cpu max",
            )),
        }
    }

    fn next(&self) -> u64 {
        match self {
            Self::Real(entropy) => entropy.next(),
            Self::Seeded(generator) => generator.lock().u64(..),
        }
    }
}

impl Network {
    fn new() -> Result<Self> {
        let Card { address, interrupt, receiver, transmitter } =
            ethernet::start(|_| if_started(Self::poll))?;
        let (address, randomness) = (EthernetAddress(address), Randomness::new()?);
        let link = SpinLock::new(Link::new(transmitter, address, interrupt));
        let reminder = Reminder::new(|| {
            if_started(|network| {
                let mut dhcp = network.dhcp.lock();
                dhcp.reminder.clear();
                dhcp::poll(dhcp, &network.link, None);
            });
        });
        let dhcp = SpinLock::new(Dhcp::new(&link, address, randomness.next(), reminder));
        let mut rested = Timer::chore(move || Pinned::new().raise(interrupt));
        // The handler ignores what arrives before this function has returned.
        rested.start(clock::now() + SECOND);
        devices::drain_with(|| if_started(linger));
        let (ports, receiver) =
            (SpinLock::new(Ports::default()), SpinLock::new((receiver, rested)));
        Ok(Self { link, ports, is_exiting: AtomicBool::new(false), dhcp, receiver, randomness })
    }

    /// A number that a peer cannot predict, except under `--seed`.
    pub fn random(&self) -> u64 {
        self.randomness.next()
    }

    /// This machine's address. The first caller starts DHCP, and all wait for it.
    pub fn lease(&self) -> Result<Lease> {
        let current = || self.link.lock().lease;
        if let Some(lease) = current() {
            return Ok(lease);
        }
        dhcp::poll(self.dhcp.lock(), &self.link, None);
        let deadline = Some(time::deadline_in(DHCP_PATIENCE));
        loop {
            let dhcp = self.dhcp.lock();
            match current() {
                Some(lease) => return Ok(lease),
                None => inbox::park(dhcp, |dhcp| &mut dhcp.waiters, deadline)
                    .map_err(|_| Error::new(ErrorKind::TimedOut, "no DHCP server answered"))?,
            }
        }
    }

    /// Gives `socket` a port, and returns its address. The port is taken before DHCP starts, so
    /// that a client who came early is not refused in between.
    pub fn bind<T>(
        &self,
        bindings: fn(&mut Ports) -> &mut Bindings<T>,
        at: SocketAddrV4,
        socket: &Arc<T>,
    ) -> Result<SocketAddrV4> {
        if !at.ip().is_unspecified() && !self.lease()?.is_own(*at.ip()) {
            return Err(Error::new(
                ErrorKind::AddrNotAvailable,
                "that is not this machine's address",
            ));
        }
        let random = self.random();
        let bound = bindings(&mut self.ports.lock()).bind(at, socket.clone(), random)?;
        self.lease().inspect_err(|_| bindings(&mut self.ports.lock()).release(bound.port()))?;
        Ok(bound)
    }

    /// The interrupt handler.
    fn poll(&'static self) {
        let (receiver, rested) = &mut *self.receiver.lock();
        let looped = || self.link.lock().loopback.pop_front();
        let looped =
            core::iter::from_fn(looped).take(BATCH).map(|packet| self.deliver(&packet, true));
        if (looped.count() == BATCH) | !receiver.drain(BATCH, |frame| _ = self.receive(frame)) {
            rested.start(clock::now() + REST);
        }
        link::flush(&self.link);
    }

    /// `None` if the frame is malformed.
    fn receive(&'static self, bytes: &[u8]) -> Option<()> {
        let frame = EthernetFrame::new_checked(bytes).ok()?;
        match frame.ethertype() {
            EthernetProtocol::Arp => self.link.lock().hear_arp(frame.payload()),
            EthernetProtocol::Ipv4 if is_dhcp(frame.payload()) => {}
            EthernetProtocol::Ipv4 => return self.deliver(frame.payload(), false),
            _ => return None,
        }
        dhcp::poll(self.dhcp.lock(), &self.link, Some(bytes));
        Some(())
    }

    /// Takes an IP packet to its socket. `None` if it is dropped.
    fn deliver(&'static self, bytes: &[u8], is_looped: bool) -> Option<()> {
        let lease = self.link.lock().lease?;
        let packet = Ipv4Packet::new_checked(bytes).ok()?;
        let (from, to) = (packet.src_addr(), packet.dst_addr());
        let is_for_us = to == lease.address.address();
        if !is_looped && (lease.is_own(from) || !(is_for_us || lease.is_broadcast(to))) {
            return None;
        }
        let ends = |peer, local| Ends {
            local: SocketAddrV4::new(to, local),
            peer: SocketAddrV4::new(from, peer),
        };
        let may_answer = (is_looped || is_for_us) && !lease.is_broadcast(from);
        match packet.next_header() {
            IpProtocol::Tcp if may_answer => {
                let segment = TcpPacket::new_checked(packet.payload()).ok()?;
                let ends = ends(segment.src_port(), segment.dst_port());
                let known = self.ports.lock().connections.get(&ends.key()).cloned();
                if let Some(connection) = known {
                    connection.receive(bytes);
                    return Some(());
                }
                let listener = self.ports.lock().listeners.find(ends.local);
                if let Some(backlog) = listener.filter(|_| segment.syn() && !segment.ack()) {
                    return handshake::answer(self, backlog, ends, bytes);
                }
            }
            IpProtocol::Udp => {
                Ipv4Repr::parse(&packet, &ChecksumCapabilities::default()).ok()?;
                let datagram = UdpPacket::new_checked(packet.payload()).ok()?;
                let ends = ends(datagram.src_port(), datagram.dst_port());
                let mailbox = self.ports.lock().datagrams.find(ends.local);
                if let Some(mailbox) = mailbox {
                    return mailbox.receive(ends, &datagram);
                }
            }
            _ => {}
        }
        may_answer.then(|| self.answer_unclaimed(from, to, bytes))
    }

    /// With no sockets, smoltcp gives the stock answer: a reset, "port unreachable", or an echo.
    fn answer_unclaimed(&self, from: Ipv4Addr, to: Ipv4Addr, packet: &[u8]) {
        let wire = &mut Wire::packets(&self.link, from).carrying(packet);
        let none = &mut SocketSet::new(Vec::new());
        glue::ip_interface(wire, to, 0).poll_ingress_single(glue::now(), wire, none);
    }
}

fn is_dhcp(packet: &[u8]) -> bool {
    Ipv4Packet::new_checked(packet).is_ok_and(|packet| {
        packet.next_header() == IpProtocol::Udp
            && UdpPacket::new_checked(packet.payload())
                .is_ok_and(|datagram| datagram.dst_port() == DHCP_CLIENT_PORT)
    })
}
