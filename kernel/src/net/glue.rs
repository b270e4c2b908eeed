//! What smoltcp needs from its host: a device and a clock.

use super::link::Link;
use crate::drivers::ethernet::MAX_FRAME;
use crate::machine::SpinLock;
use crate::machine::clock::{self, MICROSECOND, MILLISECOND, NEVER, Nanos};
use crate::sched::timer::Timer;
use alloc::vec;
use core::net::Ipv4Addr;
use smoltcp::iface::{Config, Interface};
use smoltcp::phy::{Checksum, Device, DeviceCapabilities, Medium, RxToken, TxToken};
use smoltcp::time::Instant;
use smoltcp::wire::{
    ETHERNET_HEADER_LEN, HardwareAddress, IPV4_HEADER_LEN, IpCidr, IpProtocol, Ipv4Packet,
    TCP_HEADER_LEN, TcpPacket,
};

/// The longest IP packet.
pub const MAX_PACKET: usize = MAX_FRAME - ETHERNET_HEADER_LEN;

/// It carries half of the smallest window, since only every second segment is acknowledged at once.
const MAX_LOCAL_PACKET: usize = IPV4_HEADER_LEN + TCP_HEADER_LEN + (16 << 10);

pub fn now() -> Instant {
    Instant::from_micros((clock::now() / MICROSECOND) as i64)
}

/// An interface that speaks plain IP from `address`. All its random numbers come from `seed`.
pub fn ip_interface(wire: &mut Wire, address: Ipv4Addr, seed: u64) -> Interface {
    let mut config = Config::new(HardwareAddress::Ip);
    config.random_seed = seed;
    let mut interface = Interface::new(config, wire, now());
    interface.update_ip_addrs(|all| all.extend([IpCidr::new(address.into(), 32)]));
    interface
}

/// A device for one call of smoltcp. It has at most one thing to receive, and sends to the link.
pub struct Wire<'a> {
    /// With none, what it sends is lost.
    link: Option<&'a SpinLock<Link>>,
    /// With a peer, it carries IP packets to that peer. With none, it carries Ethernet frames.
    peer: Option<Ipv4Addr>,
    /// Both ends are this machine, so no byte can be damaged on the way, and no card limits a packet.
    is_local: bool,
    incoming: Option<&'a [u8]>,
    correct: Correction<'a>,
}

/// A change to each TCP segment that is sent.
type Correction<'a> = &'a dyn Fn(&mut TcpPacket<&mut [u8]>);

impl<'a> Wire<'a> {
    pub fn packets(link: &'a SpinLock<Link>, local: Ipv4Addr, peer: Ipv4Addr) -> Self {
        Self { peer: Some(peer), is_local: local == peer, ..Self::frames(link) }
    }

    pub fn frames(link: &'a SpinLock<Link>) -> Self {
        Self { link: Some(link), peer: None, is_local: false, incoming: None, correct: &|_| {} }
    }

    pub fn carrying(self, incoming: Option<&'a [u8]>) -> Self {
        Self { incoming, ..self }
    }

    pub fn correcting(self, correct: Correction<'a>) -> Self {
        Self { correct, ..self }
    }

    pub fn cut(self) -> Self {
        Self { link: None, ..self }
    }

    pub fn has_room(&self) -> bool {
        self.link.is_none_or(|link| link.lock().has_room())
    }

    fn finish(&self, packet: &mut [u8]) {
        let mut packet = Ipv4Packet::new_unchecked(packet);
        if packet.next_header() == IpProtocol::Tcp {
            let (from, to) = (packet.src_addr().into(), packet.dst_addr().into());
            let mut segment = TcpPacket::new_unchecked(packet.payload_mut());
            (self.correct)(&mut segment);
            if !self.is_local {
                segment.fill_checksum(&from, &to);
            }
        }
    }
}

pub struct Received<'a>(&'a [u8]);

impl Device for Wire<'_> {
    type RxToken<'a>
        = Received<'a>
    where
        Self: 'a;
    type TxToken<'a>
        = &'a Self
    where
        Self: 'a;

    fn receive(&mut self, _: Instant) -> Option<(Received<'_>, &Self)> {
        Some((Received(self.incoming.take()?), self))
    }

    fn transmit(&mut self, _: Instant) -> Option<&Self> {
        Some(self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        (capabilities.medium, capabilities.max_transmission_unit) = match self.peer {
            Some(_) if self.is_local => (Medium::Ip, MAX_LOCAL_PACKET),
            Some(_) => (Medium::Ip, MAX_PACKET),
            None => (Medium::Ethernet, MAX_FRAME),
        };
        // For what is sent, `finish` works it out.
        capabilities.checksum.tcp = if self.is_local { Checksum::None } else { Checksum::Rx };
        capabilities
    }
}

impl RxToken for Received<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

impl TxToken for &Wire<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        let Some(mut link) = self.link.map(SpinLock::lock) else {
            return fill(&mut vec![0; length]);
        };
        match self.peer {
            Some(peer) => link.send(peer, length, |packet| {
                let result = fill(packet);
                self.finish(packet);
                result
            }),
            None => {
                link.ethernet.as_mut().expect("frames need a card").transmitter.send(length, fill)
            }
        }
    }
}

/// A timer that may go off early, but not late. Nearly every segment moves a connection's deadline
/// further off, and that then costs nothing.
pub struct Reminder {
    timer: Timer,
    at: Nanos,
}

impl Reminder {
    /// Deadlines are rounded up to a multiple of this, so that one interrupt serves many.
    const GRAIN: Nanos = 4 * MILLISECOND;

    /// `action` must call [`Self::clear`].
    pub fn new(action: impl Fn() + Send + Sync + 'static) -> Self {
        Self { timer: Timer::daemon(action), at: NEVER }
    }

    pub fn no_later_than(&mut self, deadline: Instant, now: Instant) {
        let due = deadline.max(now).total_micros() as Nanos * MICROSECOND;
        let at = (due + 1).next_multiple_of(Self::GRAIN);
        if at < self.at {
            self.at = at;
            self.timer.start(at);
        }
    }

    pub fn clear(&mut self) {
        self.at = NEVER;
        self.timer.stop();
    }
}
