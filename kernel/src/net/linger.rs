//! Ending the program without losing what it wrote. An operating system goes on sending after a
//! process has gone. Nothing would here, so the exit waits for as long as less and less is left.

use super::poller::Network;
use crate::machine::clock::{self, MILLISECOND, Nanos, SECOND};
use crate::machine::console::note;
use crate::sched::park;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

const DATA_PATIENCE: Nanos = 10 * SECOND;
/// For a peer to close its side too. Until then, a proxy such as QEMU may still hold our bytes.
const GOODBYE_PATIENCE: Nanos = SECOND;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Left {
    bytes: usize,
    goodbyes: usize,
}

pub fn linger(network: &Network) {
    network.is_exiting.store(true, Relaxed);
    let (mut least, mut since) = (left(network), clock::now());
    while least != Left::default() {
        park::sleep_until(clock::now() + MILLISECOND);
        let (left, now) = (left(network), clock::now());
        if left < least {
            (least, since) = (left, now);
        } else if left.bytes == 0 && now - since > GOODBYE_PATIENCE {
            return;
        } else if now - since > DATA_PATIENCE {
            return note!("net: exiting with {} bytes that a peer has not taken", left.bytes);
        }
    }
}

fn left(network: &Network) -> Left {
    let mut connections = Vec::from_iter(network.ports.lock().connections.values().cloned());
    // A peer in this program is about to end too.
    let lease = network.link.lock().lease;
    connections.retain(|it| lease.is_some_and(|lease| !lease.is_own(*it.ends.peer.ip())));
    let orphans = connections.iter().filter(|connection| connection.is_orphan()).count();
    let bytes = connections.iter().map(|connection| connection.unacknowledged()).sum();
    Left { bytes, goodbyes: orphans + network.link.lock().backlog() }
}
