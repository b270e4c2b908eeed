//! One TCP connection: smoltcp's state machine, and the goroutines parked on it.
//!
//! Each connection has a smoltcp interface to itself. So it has its own lock and its own timer, no
//! work on it depends on how many others there are, and its sequence numbers say nothing of theirs.
//!
//! Three things change a connection: a segment, its timer, and a call by the program. All three
//! end in [`Connection::settle`].

use super::control::{ACK_DELAY, Direction, Failure, Owner, Tcp};
use super::glue::{self, Reminder, Wire};
use super::poller::Network;
use super::ports::Ends;
use super::{inbox, link};
use crate::io::{Error, ErrorKind, Result};
use crate::machine::clock::Nanos;
use crate::machine::{SpinGuard, SpinLock};
use crate::runtime;
use crate::sync::wait_queue::End;
use alloc::sync::{Arc, Weak};
use core::sync::atomic::Ordering::Relaxed;
use smoltcp::iface::PollResult;
use smoltcp::socket::tcp::State;
use smoltcp::time::Instant;

/// With less memory free there are no new connections, so that clients cannot use up the last of it.
const MEMORY_RESERVE: usize = 4 << 20;

pub struct Connection {
    pub ends: Ends,
    network: &'static Network,
    pub tcp: SpinLock<Tcp>,
}

impl Connection {
    /// It is closed, and not yet in the table of ports.
    pub fn new(network: &'static Network, ends: Ends) -> Result<Arc<Self>> {
        if runtime::mem_stats().free < MEMORY_RESERVE {
            return Err(Error::new(ErrorKind::OutOfMemory, "no memory for another connection"));
        }
        let wire = &mut Wire::packets(&network.link, *ends.peer.ip());
        let interface = glue::ip_interface(wire, *ends.local.ip(), network.random());
        Ok(Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let reminder = Reminder::new(move || {
                this.upgrade().inspect(|this| this.change(|tcp| tcp.reminder.clear()));
            });
            Self { ends, network, tcp: SpinLock::new(Tcp::new(interface, reminder)) }
        }))
    }

    fn wire(&self) -> Wire<'_> {
        Wire::packets(&self.network.link, *self.ends.peer.ip())
    }

    /// Takes in a segment. The caller flushes the link.
    pub fn receive(self: &Arc<Self>, packet: &[u8]) {
        let (mut guard, now) = (self.tcp.lock(), glue::now());
        let tcp = &mut *guard;
        if tcp.ending.is_some() {
            return;
        }
        let before = tcp.socket().state();
        tcp.interface.poll_ingress_single(now, &mut self.wire().carrying(packet), &mut tcp.sockets);
        let ending = match (before, tcp.socket().state()) {
            (State::SynSent, State::Closed) => Some(Err(Failure::Refused)),
            (State::LastAck, State::Closed) if tcp.socket().send_queue() == 0 => Some(Ok(())),
            // smoltcp listens again after a bad or reset handshake, but this is only for one peer.
            (_, State::Closed | State::Listen) => Some(Err(Failure::Reset)),
            _ => None,
        };
        ending.into_iter().for_each(|ending| self.end(tcp, ending));
        self.settle(guard, now);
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
            if let Some(outcome) = attempt(&mut tcp) {
                self.settle(tcp, glue::now());
                link::flush(&self.network.link);
                return outcome;
            }
            inbox::park(tcp, |tcp| tcp.waiters(direction), deadline)?;
        }
    }

    /// Queues some of `bytes`, once there is room.
    pub fn write(self: &Arc<Self>, bytes: &[u8], deadline: Option<Nanos>) -> Result<usize> {
        let may_add = || !self.network.is_exiting.load(Relaxed);
        self.wait(Direction::Write, deadline, |tcp| may_add().then(|| tcp.write(bytes))?)
    }

    /// Resets the connection.
    pub fn abort(self: &Arc<Self>) {
        self.change(|tcp| tcp.socket().abort());
    }

    /// The program is done with it.
    pub fn disown(self: &Arc<Self>) {
        self.change(|tcp| {
            tcp.socket().close();
            let (until, unacknowledged) = (glue::now(), usize::MAX);
            tcp.owner = Owner::Nobody { until, unacknowledged, has_lost_input: false };
        });
    }

    pub fn unacknowledged(&self) -> usize {
        self.tcp.lock().socket().send_queue()
    }

    pub fn is_orphan(&self) -> bool {
        matches!(self.tcp.lock().owner, Owner::Nobody { .. })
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
            if tcp.ending.is_some() || !tcp.is_in_handshake() {
                tcp.owner = Owner::Program;
                backlog.handshakes.fetch_sub(1, Relaxed);
                newcomer_for = tcp.ending.is_none().then_some(backlog);
            }
        }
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
        let limit = tcp.enforce_limits(now);
        let wire = &mut self.wire();
        if tcp.socket().state() == State::TimeWait {
            // TIME-WAIT is skipped, or a busy server would hold thousands of them. Random sequence
            // numbers keep old segments out of a new connection. The last ACK must not be delayed.
            tcp.interface.poll_egress(now + ACK_DELAY, wire, &mut tcp.sockets);
            return self.end(tcp, Ok(()));
        }
        let mut next = tcp.interface.poll_at(now, &tcp.sockets);
        if next.is_some_and(|next| next <= now) {
            while tcp.interface.poll_egress(now, wire, &mut tcp.sockets) != PollResult::None {}
            next = tcp.interface.poll_at(now, &tcp.sockets);
        }
        if tcp.socket().state() == State::Closed {
            // If the program did not abort it, smoltcp did.
            self.end(tcp, Err(Failure::Silence));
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
