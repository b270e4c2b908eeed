//! Ending the program without losing what it wrote. An operating system goes on sending after a
//! process has gone. Nothing would here, so the exit closes every connection, and waits until each
//! has been delivered or [given up](super::orphan).

use super::connection::Connection;
use super::control::Owner;
use super::network::Network;
use crate::drivers::drain::Drained;
use crate::io::Error;
use crate::machine::clock::{self, MILLISECOND, Nanos, SECOND};
use crate::machine::console::note;
use crate::sched::park;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use smoltcp::socket::tcp::State;

/// How long a peer that has every byte gets to close its side too.
const GOODBYE_PATIENCE: Nanos = SECOND;
/// A longer wait is explained.
const QUIET_WAIT: Nanos = 5 * SECOND;

pub fn linger(network: &Network) -> Drained {
    network.is_exiting.store(true, Relaxed);
    let mut connections = Vec::from_iter(network.ports.lock().connections.values().cloned());
    // A peer in this program is about to end too.
    connections.retain(|connection| !connection.ends.are_local());
    connections.iter().for_each(Connection::disown);

    let (began, mut drained, mut has_explained) = (clock::now(), Drained::Wholly, false);
    loop {
        let waited = clock::now().saturating_sub(began);
        let is_late = waited >= GOODBYE_PATIENCE;
        connections.retain(|connection| match outcome(network, connection, is_late) {
            None => true,
            Some(Drained::Wholly) => false,
            Some(Drained::WithLoss) => {
                drained = Drained::WithLoss;
                false
            }
        });
        match connections.first() {
            None if is_late || network.link.lock().is_idle() => return drained,
            Some(first) if waited >= QUIET_WAIT && !has_explained => {
                note!("net: the exit waits for {} to take what was written", first.ends.peer);
                has_explained = true;
            }
            _ => {}
        }
        park::sleep_until(clock::now() + MILLISECOND);
    }
}

/// `None` while the exit must wait for `connection`.
fn outcome(network: &Network, connection: &Connection, is_late: bool) -> Option<Drained> {
    let mut tcp = connection.tcp.lock();
    let unacknowledged = tcp.socket.inner().send_queue();
    let was_given_up = matches!(&tcp.owner, Owner::Nobody(orphan) if orphan.has_lost_output());
    let is_over = match tcp.ending {
        Some(_) if was_given_up => return Some(Drained::WithLoss),
        Some(Err(failure)) if unacknowledged > 0 => {
            let (peer, cause) = (connection.ends.peer, Error::from(failure));
            note!("net: {unacknowledged} bytes have not reached {peer}: {cause}");
            return Some(Drained::WithLoss);
        }
        Some(_) => true,
        None if was_given_up || unacknowledged > 0 => false,
        // Once QEMU has our FIN, the command sees to the rest.
        None if network.is_held => is_late || tcp.socket.inner().state() == State::FinWait2,
        // Only the peer's own FIN shows that no proxy on the way still has our bytes.
        None => is_late && !tcp.may_be_in_a_proxy(),
    };
    is_over.then_some(Drained::Wholly)
}
