//! The two ways in which a connection begins.

use super::connection::Connection;
use super::control::{Direction, Failure, Owner};
use super::ends::Ends;
use super::glue;
use super::inbox::Inbox;
use super::network::Network;
use super::ports;
use crate::io::Result;
use crate::machine::clock::Nanos;
use alloc::collections::btree_map::Entry;
use alloc::sync::Arc;
use core::net::SocketAddrV4;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use smoltcp::time::Duration;

/// The most connections of one listener that have not been accepted yet.
const BACKLOG: usize = 1024;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);

/// A listener's connections that the program has not accepted.
pub struct Backlog {
    pub established: Inbox<Arc<Connection>>,
    pub handshakes: AtomicUsize,
}

impl Backlog {
    pub fn new() -> Self {
        Self { established: Inbox::new(), handshakes: AtomicUsize::new(0) }
    }
}

/// Answers a `syn` to a listener. `None` leaves the peer to try again.
pub fn answer(
    network: &'static Network,
    backlog: Arc<Backlog>,
    ends: Ends,
    syn: &[u8],
) -> Option<()> {
    let is_full = backlog.handshakes.load(Relaxed) + backlog.established.len() >= BACKLOG;
    if is_full || network.is_exiting.load(Relaxed) {
        return None;
    }
    let mut sequence = network.secrets.first_sequence(ends);
    // A peer may reopen a connection that is in TIME-WAIT, if we begin past all that we sent then.
    // The remnant stays, in case this SYN is an old one.
    if let Some(remnant) = network.ports.lock().time_wait.find(ends) {
        sequence = sequence.max(remnant.next_to_send + 1);
    }
    let connection = Connection::new(network, ends, sequence).ok()?;
    let mut tcp = connection.tcp.lock();
    tcp.socket.inner().listen(ends.local).ok()?;
    register(network, &connection).then_some(())?;
    backlog.handshakes.fetch_add(1, Relaxed);
    tcp.owner = Owner::Listener { backlog, until: glue::now() + HANDSHAKE_LIMIT };
    drop(tcp);
    connection.receive(syn);
    Some(())
}

/// Connects to `peer`, and waits for the handshake.
pub fn open(
    network: &'static Network,
    peer: SocketAddrV4,
    deadline: Option<Nanos>,
) -> Result<Arc<Connection>> {
    let source = network.source_for(*peer.ip())?;
    let connection = loop {
        let ends =
            unused_ends(network, |port| Ends { local: SocketAddrV4::new(source, port), peer })?;
        let connection = Connection::new(network, ends, network.secrets.first_sequence(ends))?;
        connection.tcp.lock().socket.connect();
        if register(network, &connection) {
            break connection;
        }
    };
    // This sends the SYN.
    connection.change(|_| {});
    let connected = connection.wait(Direction::Write, deadline, |tcp| match tcp.ending {
        // A reset comes only after the handshake, and is for the first read or write to find.
        Some(Err(failure)) if failure != Failure::Reset => Some(Err(failure.into())),
        _ => (!tcp.socket.is_in_handshake()).then_some(Ok(())),
    });
    connected.inspect_err(|_| connection.abort()).map(|()| connection)
}

fn unused_ends(network: &Network, with_port: impl Fn(u16) -> Ends) -> Result<Ends> {
    let (choice, table) = (network.secrets.next_port(with_port(0)), network.ports.lock());
    let is_free = |port| {
        let ends = with_port(port);
        ends.local != ends.peer
            && !table.listeners.has(port)
            && !table.connections.contains_key(&ends.key())
            && table.time_wait.find(ends).is_none()
    };
    ports::ephemeral(choice, is_free).map(&with_port)
}

/// Lets segments find `connection`. Returns false if another has taken its ends meanwhile.
fn register(network: &Network, connection: &Arc<Connection>) -> bool {
    let mut table = network.ports.lock();
    let Entry::Vacant(place) = table.connections.entry(connection.ends.key()) else { return false };
    place.insert(connection.clone());
    true
}
