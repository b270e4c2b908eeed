//! Getting and keeping this machine's address.

use super::glue::{self, Reminder, Wire};
use super::lease::Lease;
use super::link::{self, Link};
use crate::machine::{SpinGuard, SpinLock};
use crate::random;
use crate::sync::wait_queue::{self, End, WaitQueue};
use alloc::vec::Vec;
use smoltcp::iface::{Config, Interface, PollResult, SocketHandle, SocketSet};
use smoltcp::socket::dhcpv4::{Event, RetryConfig, Socket};
use smoltcp::time::Duration;
use smoltcp::wire::EthernetAddress;

pub struct Dhcp {
    interface: Interface,
    sockets: SocketSet<'static>,
    pub reminder: Reminder,
    /// Those who wait for an address.
    pub waiters: WaitQueue<()>,
}

impl Dhcp {
    /// Sends nothing until the first [`poll`].
    pub fn new(link: &SpinLock<Link>, own: EthernetAddress, reminder: Reminder) -> Self {
        let mut config = Config::new(own.into());
        config.random_seed = u64::from_ne_bytes(random::array());
        let mut retries = RetryConfig::default();
        retries.discover_timeout = Duration::from_secs(2);
        retries.initial_request_timeout = Duration::from_secs(2);
        let mut socket = Socket::new();
        socket.set_retry_config(retries);
        let mut sockets = SocketSet::new(Vec::new());
        sockets.add(socket);
        let interface = Interface::new(config, &mut Wire::frames(link), glue::now());
        Self { interface, sockets, reminder, waiters: WaitQueue::new() }
    }

    /// The lease, or the loss of it, if that has changed.
    fn news(&mut self) -> Option<Option<Lease>> {
        Some(match self.sockets.get_mut::<Socket>(SocketHandle::default()).poll()? {
            Event::Deconfigured => None,
            Event::Configured(offer) => Some(Lease {
                address: offer.address,
                server: Some(offer.server.identifier),
                router: offer.router,
                name_servers: core::array::from_fn(|index| offer.dns_servers.get(index).copied()),
            }),
        })
    }
}

/// Takes in `frame`, if there is one, and sends what is due.
pub fn poll(mut guard: SpinGuard<Dhcp>, link: &SpinLock<Link>, frame: Option<&[u8]>) {
    let (dhcp, now) = (&mut *guard, glue::now());
    if let Some(frame) = frame {
        let wire = &mut Wire::frames(link).carrying(Some(frame));
        dhcp.interface.poll_ingress_single(now, wire, &mut dhcp.sockets);
    }
    let wire = &mut Wire::frames(link);
    while dhcp.interface.poll_egress(now, wire, &mut dhcp.sockets) != PollResult::None {}
    if let Some(deadline) = dhcp.interface.poll_at(now, &dhcp.sockets) {
        dhcp.reminder.no_later_than(deadline, now);
    }
    if let Some(lease) = dhcp.news() {
        link.lock().lease = lease;
        dhcp.interface.update_ip_addrs(|addresses| {
            *addresses = lease.iter().map(|lease| lease.address.into()).collect();
        });
        if let Some(router) = lease.and_then(|lease| lease.router) {
            _ = dhcp.interface.routes_mut().add_default_ipv4_route(router);
        }
        wait_queue::wake_all(guard, |dhcp| &mut dhcp.waiters, End::Front);
    }
    link::flush(link);
}
