//! Makes up for three faults of QEMU's user networking, which stands between the guest and the
//! host's sockets as a proxy.
//!
//! - It listens with a backlog of one, so clients that come in a burst are lost.
//! - It acknowledges the guest's bytes at once, and drops what it still has when it ends.
//! - It closes a socket cleanly when the guest resets it, so a peer takes a part for the whole.
//!
//! The monitor lists its sockets, and Linux lets a parent borrow them. No byte passes through here.

use std::{
    collections::HashMap,
    io,
    net::{SocketAddr, TcpStream},
    os::fd::RawFd,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::process::Pid;

use super::monitor::Monitor;
use crate::host;

/// How long a peer may take nothing. The guest allows the same.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(10);

/// The host's side of one QEMU's network.
pub struct Sockets<'a> {
    pub qemu: Pid,
    pub monitor: &'a Monitor,
}

/// A line of `info usernet`.
struct Row {
    state: String,
    fd: RawFd,
    /// The guest's port is the first for a connection that it opened, and else the second.
    ports: [u16; 2],
    /// The guest's bytes that are not in the host's socket yet.
    held: usize,
}

impl Row {
    fn parse(line: &str) -> Option<Self> {
        let (state, rest) = line.trim_start().strip_prefix("TCP[")?.split_once(']')?;
        let [fd, _, from, _, to, held, _] = rest.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let (fd, ports, held) =
            (fd.parse().ok()?, [from.parse().ok()?, to.parse().ok()?], held.parse().ok()?);
        Some(Self { state: state.into(), fd, ports, held })
    }

    fn is_listener(&self) -> bool {
        self.state == "HOST_FORWARD"
    }

    /// Whether the guest has not closed its side, and so may have had more to send.
    fn is_open(&self) -> bool {
        ["ESTABLISHED", "FIN_WAIT_1", "FIN_WAIT_2"].contains(&&*self.state)
    }
}

impl Sockets<'_> {
    fn rows(&self) -> Result<Vec<Row>> {
        Ok(self.monitor.ask("info usernet")?.lines().filter_map(Row::parse).collect())
    }

    fn borrow(&self, row: &Row) -> io::Result<TcpStream> {
        host::borrow_socket(self.qemu, row.fd)
    }

    /// `None` if it has gone.
    fn peer(&self, row: &Row) -> Option<SocketAddr> {
        self.borrow(row).ok()?.peer_addr().ok()
    }

    fn reset(&self, row: &Row) {
        // This fails if the peer has gone already.
        let _ = self.borrow(row).and_then(host::reset);
    }

    /// Gives each published port the longest backlog that the host allows.
    pub fn lengthen_backlogs(&self) -> io::Result<()> {
        // If QEMU does not answer, it has failed and says why.
        for row in self.rows().unwrap_or_default().iter().filter(|row| row.is_listener()) {
            rustix::net::listen(self.borrow(row)?, i32::MAX)?;
        }
        Ok(())
    }

    /// Resets each peer that has not had all that the guest meant to send, among those for which
    /// `is_wanted` holds of the guest's possible ports and the peer's.
    pub fn reset_unfinished(&self, is_wanted: impl Fn([u16; 2], u16) -> bool) {
        for row in self.rows().unwrap_or_default() {
            if (row.is_open() || row.held > 0)
                && self.peer(&row).is_some_and(|peer| is_wanted(row.ports, peer.port()))
            {
                self.reset(&row);
            }
        }
    }

    /// Waits until QEMU has passed on all that it holds of the streams that the guest closed. Returns
    /// how many bytes it could not. The guest must have ended.
    pub fn drain(&self) -> Result<usize> {
        // This stops QEMU's timers too, one of which would drop a connection after ten seconds.
        self.monitor.tell("stop");
        // For each stream that is waited for: what it held at the last look, and since when.
        let mut waiting: Option<HashMap<RawFd, (usize, Instant)>> = None;
        let mut lost = 0;
        loop {
            let mut still_waiting = HashMap::new();
            for row in self.rows()?.iter().filter(|row| row.held > 0 && !row.is_open()) {
                let has_peer = !self.borrow(row).is_ok_and(|socket| socket.peer_addr().is_err());
                let since = match waiting.as_ref().map(|waiting| waiting.get(&row.fd)) {
                    // A peer that went before the program did is no loss of the exit's.
                    None if has_peer => Instant::now(),
                    None | Some(None) => continue,
                    Some(Some(&(held, since))) => {
                        if row.held < held {
                            Instant::now()
                        } else {
                            since
                        }
                    }
                };
                if has_peer && since.elapsed() < PATIENCE {
                    still_waiting.insert(row.fd, (row.held, since));
                } else {
                    lost += row.held;
                }
            }
            if still_waiting.is_empty() {
                return Ok(lost);
            }
            waiting = Some(still_waiting);
            thread::sleep(POLL);
        }
    }
}
