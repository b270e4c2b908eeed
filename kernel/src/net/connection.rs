//! One TCP connection: smoltcp's state machine, and the goroutines parked on it.
//!
//! Each connection has a smoltcp interface to itself. So it has its own lock and its own timer, no
//! work on it depends on how many others there are, and its sequence numbers say nothing of theirs.
//!
//! Three things change a connection: a segment, its timer, and a call by the program. All three
//! end in [`Connection::settle`].

use super::control::{Direction, Failure, Owner, Tcp};
use super::ends::Ends;
use super::glue::{self, Reminder};
use super::network::Network;
use super::orphan::Orphan;
use super::socket::{ACK_DELAY, Socket};
use super::{inbox, link};
use crate::io::Result;
use crate::machine::clock::Nanos;
use crate::machine::{SpinGuard, SpinLock};
use crate::sync::wait_queue::End;
use alloc::sync::{Arc, Weak};
use core::sync::atomic::Ordering::Relaxed;
use smoltcp::socket::tcp::State;
use smoltcp::time::Instant;
use smoltcp::wire::{Ipv4Packet, TcpPacket, TcpSeqNumber};

pub struct Connection {
    pub ends: Ends,
    network: &'static Network,
    pub tcp: SpinLock<Tcp>,
}

impl Connection {
    /// It is closed, and not yet in the table of ports.
    pub fn new(
        network: &'static Network,
        ends: Ends,
        first_sequence: TcpSeqNumber,
    ) -> Result<Arc<Self>> {
        let socket = Socket::new(&network.link, ends, first_sequence)?;
        Ok(Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let reminder = Reminder::new(move || {
                this.upgrade().inspect(|this| this.change(|tcp| tcp.reminder.clear()));
            });
            Self { ends, network, tcp: SpinLock::new(Tcp::new(socket, reminder)) }
        }))
    }

    /// Takes in a segment. The caller flushes the link.
    pub fn receive(self: &Arc<Self>, packet: &[u8]) {
        let (mut guard, now) = (self.tcp.lock(), glue::now());
        let tcp = &mut *guard;
        if tcp.ending.is_some() {
            return;
        }
        let before = tcp.socket.inner().state();
        tcp.socket.receive(packet, now);
        let ending = match (before, tcp.socket.inner().state()) {
            (State::SynSent, State::Closed) => Some(Err(Failure::Refused)),
            (State::LastAck, State::Closed) if tcp.socket.inner().send_queue() == 0 => Some(Ok(())),
            // smoltcp listens again after a bad or reset handshake, but this is only for one peer.
            (_, State::Closed | State::Listen) => Some(Err(Failure::Reset)),
            (_, State::TimeWait) => {
                let segment = TcpPacket::new_unchecked(Ipv4Packet::new_unchecked(packet).payload());
                self.network.ports.lock().time_wait.remember(self.ends, &segment);
                // The last ACK must not be delayed.
                tcp.socket.transmit(now + ACK_DELAY);
                Some(Ok(()))
            }
            _ => None,
        };
        tcp.trouble = None;
        ending.into_iter().for_each(|ending| self.end(tcp, ending));
        self.settle(guard, now);
    }

    /// The network could not deliver the segment numbered `sequence`. That ends a handshake. A
    /// connection that is open goes on trying, as routes come and go (RFC 9293, 3.9.2.2).
    pub fn bounce(self: &Arc<Self>, sequence: TcpSeqNumber, failure: Failure) {
        self.change(|tcp| match tcp.socket.inner().state() {
            State::SynSent if tcp.socket.began_with(sequence) && tcp.ending.is_none() => {
                tcp.socket.inner().close();
                self.end(tcp, Err(failure));
            }
            _ => tcp.trouble = Some(failure),
        });
    }

    /// Runs `change`, which must not park, and acts on it.
    pub fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut Tcp) -> T) -> T {
        let mut tcp = self.tcp.lock();
        let result = change(&mut tcp);
        self.settle(tcp, glue::now());
        link::flush(&self.network.link);
        result
    }

    /// Repeats `attempt` until it has an outcome, and parks in between.
    pub fn wait<T>(
        self: &Arc<Self>,
        direction: Direction,
        deadline: Option<Nanos>,
        mut attempt: impl FnMut(&mut Tcp) -> Option<Result<T>>,
    ) -> Result<T> {
        loop {
            let mut tcp = self.tcp.lock();
            if !self.network.is_exiting.load(Relaxed)
                && let Some(outcome) = attempt(&mut tcp)
            {
                self.settle(tcp, glue::now());
                link::flush(&self.network.link);
                return outcome;
            }
            inbox::park(tcp, |tcp| tcp.waiters(direction), deadline)?;
        }
    }

    /// Resets the connection.
    pub fn abort(self: &Arc<Self>) {
        self.change(|tcp| tcp.socket.inner().abort());
    }

    /// The program is done with it.
    pub fn disown(self: &Arc<Self>) {
        self.change(|tcp| {
            tcp.socket.inner().close();
            if !matches!(tcp.owner, Owner::Nobody(_)) {
                tcp.owner = Owner::Nobody(Orphan::new(glue::now()));
            }
        });
    }

    /// Sends what is due, sets the timer, and wakes whoever can go on. It wakes one goroutine in
    /// each direction, whose call then ends here and wakes the next.
    fn settle(self: &Arc<Self>, mut tcp: SpinGuard<Tcp>, now: Instant) {
        if tcp.ending.is_none() {
            self.transmit(&mut tcp, now);
        }
        let mut newcomer_for = None;
        if let Owner::Listener { backlog, .. } = &tcp.owner {
            let backlog = backlog.clone();
            if tcp.ending.is_some() || !tcp.socket.is_in_handshake() {
                tcp.owner = Owner::Program;
                backlog.handshakes.fetch_sub(1, Relaxed);
                newcomer_for = tcp.ending.is_none().then_some(backlog);
            }
        }
        #[cfg(feature = "std")]
        tcp.tell_watcher();
        let woken = [Direction::Read, Direction::Write].map(|direction| {
            let wakes = !tcp.waiters(direction).is_empty() && tcp.is_ready(direction);
            wakes.then(|| tcp.waiters(direction).choose(End::Front))?
        });
        drop(tcp);
        woken.into_iter().flatten().for_each(|waiter| waiter.wake());
        if newcomer_for.is_some_and(|backlog| backlog.established.push(self.clone()).is_err()) {
            self.abort();
        }
    }

    fn transmit(&self, tcp: &mut Tcp, now: Instant) {
        let is_held = self.network.is_held && !self.ends.are_local();
        let limit = tcp.enforce_limits(self.ends, is_held, now);
        let next = tcp.socket.transmit(now);
        if tcp.socket.inner().state() == State::Closed {
            // If the program did not abort it, smoltcp did.
            self.end(tcp, Err(tcp.trouble.unwrap_or(Failure::Silence)));
        } else if let Some(next) = next.into_iter().chain(limit).min() {
            // If the link was full, that is now, and so the next tick.
            tcp.reminder.no_later_than(next, now);
        }
    }

    fn end(&self, tcp: &mut Tcp, ending: Result<(), Failure>) {
        tcp.ending = Some(ending);
        tcp.reminder.clear();
        self.network.ports.lock().connections.remove(&self.ends.key());
    }
}
