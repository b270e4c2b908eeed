//! Starting the network, and what all its sockets share.

use super::arp::Ethernet;
use super::control::Failure;
use super::dhcp::{self, Dhcp};
use super::glue::Reminder;
use super::lease::Lease;
use super::linger::linger;
use super::link::{self, Link};
use super::poller::{self, Poller};
use super::ports::{Bindings, Ports};
use super::secrets::Secrets;
use super::{icmp, inbox};
use crate::drivers::drain::{Drained, drain_with};
use crate::drivers::ethernet::{self, Card};
use crate::io::{Error, ErrorKind, Result};
use crate::machine::SpinLock;
use crate::sync::OnceLock;
use crate::{drivers, env, time};
use alloc::sync::Arc;
use burrow_abi::boot::Entry;
use core::net::{Ipv4Addr, SocketAddrV4};
use core::sync::atomic::AtomicBool;
use smoltcp::wire::EthernetAddress;

const DHCP_PATIENCE: time::Duration = time::Duration::from_secs(30);

pub struct Network {
    pub link: SpinLock<Link>,
    pub ports: SpinLock<Ports>,
    pub poller: SpinLock<Poller>,
    /// `None` with a fixed address, or with no device.
    pub dhcp: Option<SpinLock<Dhcp>>,
    pub secrets: Secrets,
    /// See [`Entry::Held`].
    pub is_held: bool,
    /// Calls on streams no longer return, so that what they have been given can drain.
    pub is_exiting: AtomicBool,
}

static NETWORK: OnceLock<Result<Network>> = OnceLock::new();

/// The network. It may not have an address yet.
pub fn start() -> Result<&'static Network> {
    NETWORK.get_or_init(Network::new).as_ref().map_err(Error::clone)
}

fn started() -> Option<&'static Network> {
    NETWORK.get()?.as_ref().ok()
}

/// A reminder that acts on the network.
fn reminder(action: fn(&'static Network)) -> Reminder {
    Reminder::new(move || started().map_or((), action))
}

/// A random address, marked as one host's own and as not from a maker.
fn invent_address() -> [u8; 6] {
    let mut address = [0b10; 6];
    crate::random::fill(&mut address[1..]);
    address
}

impl Network {
    fn new() -> Result<Self> {
        let interrupt = drivers::interrupt(|_| started().map_or((), poller::poll))?;
        let (mut own, mut receiver, mut ethernet) = (None, None, None);
        if let Some(Card { address, receiver: incoming, transmitter }) = ethernet::start(interrupt)?
        {
            let address = EthernetAddress(address.unwrap_or_else(invent_address));
            (own, receiver) = (Some(address), Some(incoming));
            ethernet = Some(Ethernet::new(transmitter, address, reminder(Self::repeat_arp)));
        }
        let link = SpinLock::new(Link::new(ethernet, interrupt));
        let needs_dhcp = link.lock().lease.is_none();
        let dhcp = |own| SpinLock::new(Dhcp::new(&link, own, reminder(Self::repeat_dhcp)));
        drain_with(|| started().map_or(Drained::Wholly, linger));
        Ok(Self {
            dhcp: own.filter(|_| needs_dhcp).map(dhcp),
            link,
            ports: SpinLock::new(Ports::default()),
            poller: SpinLock::new(Poller::new(receiver, interrupt)),
            secrets: Secrets::new(),
            is_held: env::has(Entry::Held),
            is_exiting: AtomicBool::new(false),
        })
    }

    fn repeat_arp(&self) {
        let mut guard = self.link.lock();
        let Link { ethernet, lease, .. } = &mut *guard;
        let late = ethernet.as_mut().map(|ethernet| ethernet.ask_again(lease.as_ref()));
        drop(guard);
        for packet in late.into_iter().flatten() {
            icmp::bounce(self, &packet, Failure::NoHost);
        }
        link::flush(&self.link);
    }

    fn repeat_dhcp(&self) {
        if let Some(mut dhcp) = self.dhcp.as_ref().map(SpinLock::lock) {
            dhcp.reminder.clear();
            dhcp::poll(dhcp, &self.link, None);
        }
    }

    /// This machine's address. The first caller starts DHCP, and all wait for it.
    pub fn lease(&self) -> Result<Lease> {
        let current = || self.link.lock().lease;
        if let Some(lease) = current() {
            return Ok(lease);
        }
        let dhcp = self.dhcp.as_ref().ok_or(Error::new(
            ErrorKind::NotFound,
            "the machine has no network device: run with --publish or --outbound",
        ))?;
        dhcp::poll(dhcp.lock(), &self.link, None);
        let deadline = Some(time::deadline_in(DHCP_PATIENCE));
        loop {
            let dhcp = dhcp.lock();
            match current() {
                Some(lease) => return Ok(lease),
                None => inbox::park(dhcp, |dhcp| &mut dhcp.waiters, deadline)
                    .map_err(|_| Error::new(ErrorKind::TimedOut, "no DHCP server answered"))?,
            }
        }
    }

    /// The address that this machine has for a new exchange with `peer`. If that is this machine
    /// too, they are the same.
    pub fn source_for(&self, peer: Ipv4Addr) -> Result<Ipv4Addr> {
        if peer.is_loopback() {
            return Ok(peer);
        }
        let lease = self.lease()?;
        lease.check_route(peer).map(|()| lease.address.address())
    }

    /// Gives `socket` a port, and returns its address. The port is taken before DHCP starts, so
    /// that a client who came early is not refused in between.
    pub fn bind<T>(
        &self,
        bindings: fn(&mut Ports) -> &mut Bindings<T>,
        at: SocketAddrV4,
        socket: &Arc<T>,
    ) -> Result<SocketAddrV4> {
        let ip = *at.ip();
        if !ip.is_unspecified() && !ip.is_loopback() && !self.lease()?.is_own(ip) {
            return Err(Error::new(
                ErrorKind::AddrNotAvailable,
                "that is not this machine's address",
            ));
        }
        let bound = bindings(&mut self.ports.lock()).bind(at, socket.clone())?;
        if ip.is_unspecified() && self.dhcp.is_some() {
            self.lease()
                .inspect_err(|_| bindings(&mut self.ports.lock()).release(bound.port(), socket))?;
        }
        Ok(bound)
    }
}
