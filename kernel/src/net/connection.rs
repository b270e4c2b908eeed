//! One TCP connection: smoltcp's state machine, and the goroutines parked on it.
//!
//! Each connection has a smoltcp interface to itself. So it has its own lock and its own timer, no
//! work on it depends on how many others there are, and its sequence numbers say nothing of theirs.
//!
//! Three things change a connection: a segment, its timer, and a call by the program. All three
//! end in [`Connection::settle`].

use super::glue::{self, Reminder, Wire};
use super::inbox::{self, Inbox};
use super::link;
use super::poller::Network;
use super::ports::{self, Ends};
use crate::io::{Error, ErrorKind, Result};
use crate::machine::clock::Nanos;
use crate::machine::{SpinGuard, SpinLock};
use crate::runtime;
use crate::sync::wait_queue::{End, WaitQueue};
use alloc::sync::{Arc, Weak};
use alloc::vec;
use alloc::vec::Vec;
use core::net::SocketAddrV4;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use smoltcp::iface::{Interface, PollResult, SocketHandle, SocketSet};
use smoltcp::socket::tcp::{RecvError, Socket, SocketBuffer, State};
use smoltcp::time::{Duration, Instant};

/// The size of the send buffer, and of the receive buffer.
const BUFFER_SIZE: usize = 32 << 10;
/// The most connections of one listener that have not been accepted yet.
const BACKLOG: usize = 1024;
/// With less memory free there are no new connections, so that clients cannot use up the last of it.
const MEMORY_RESERVE: usize = 4 << 20;

const ACK_DELAY: Duration = Duration::from_millis(10);
/// As in Go, a silent peer is probed after 15 s, and given up after ten times that.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(150);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
/// How long a connection that the program has dropped may go on without progress.
const ORPHAN_LIMIT: Duration = Duration::from_secs(60);

/// A listener's connections that the program has not accepted.
pub struct Backlog {
    pub established: Inbox<Arc<Connection>>,
    handshakes: AtomicUsize,
}

impl Backlog {
    pub fn new() -> Self {
        Self { established: Inbox::new(), handshakes: AtomicUsize::new(0) }
    }
}

pub struct Connection {
    pub ends: Ends,
    network: &'static Network,
    tcp: SpinLock<Tcp>,
}

pub struct Tcp {
    interface: Interface,
    /// It holds one socket.
    sockets: SocketSet<'static>,
    owner: Owner,
    /// How it ended. From then on it has left the table of ports, and only holds unread data.
    ending: Option<Result<(), Failure>>,
    is_deaf: bool,
    reminder: Reminder,
    readers: WaitQueue<()>,
    writers: WaitQueue<()>,
}

enum Owner {
    /// The handshake is not over.
    Listener {
        backlog: Arc<Backlog>,
        until: Instant,
    },
    Program,
    /// The program has dropped it, and it is sending what was left.
    Nobody {
        until: Instant,
        unacknowledged: usize,
        has_lost_input: bool,
    },
}

#[derive(Clone, Copy)]
enum Failure {
    Refused,
    Reset,
    Silence,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

/// Answers a `syn` to a listener. `None` leaves the peer to try again.
pub fn answer(
    network: &'static Network,
    backlog: Arc<Backlog>,
    ends: Ends,
    syn: &[u8],
) -> Option<()> {
    if backlog.handshakes.load(Relaxed) + backlog.established.len() >= BACKLOG {
        return None;
    }
    let connection = Connection::new(network, ends).ok()?;
    let mut tcp = connection.tcp.lock();
    tcp.socket().listen(ends.local).ok()?;
    backlog.handshakes.fetch_add(1, Relaxed);
    tcp.owner = Owner::Listener { backlog, until: glue::now() + HANDSHAKE_LIMIT };
    drop(tcp);
    network.ports.lock().connections.insert(ends.key(), connection.clone());
    connection.receive(syn);
    Some(())
}

/// Connects to `peer`, and waits for the handshake.
pub fn open(
    network: &'static Network,
    peer: SocketAddrV4,
    deadline: Option<Nanos>,
) -> Result<Arc<Connection>> {
    let source = network.lease()?.source_for(*peer.ip())?;
    let ends = |port| Ends { local: SocketAddrV4::new(source, port), peer };
    let connection = loop {
        let (random, ports) = (network.random(), network.ports.lock());
        let port = ports::ephemeral(random, |port| {
            let is_taken =
                ports.listeners.has(port) || ports.connections.contains_key(&ends(port).key());
            !is_taken && ends(port).local != peer
        })?;
        drop(ports);
        let connection = Connection::new(network, ends(port))?;
        let mut guard = connection.tcp.lock();
        let Tcp { interface, sockets, .. } = &mut *guard;
        let socket = sockets.get_mut::<Socket>(SocketHandle::default());
        socket
            .connect(interface.context(), peer, ends(port).local)
            .map_err(|_| Error::new(ErrorKind::InvalidInput, "nothing can listen on port 0"))?;
        drop(guard);
        // Another goroutine may have taken the port meanwhile.
        let mut ports = network.ports.lock();
        if Arc::ptr_eq(
            ports.connections.entry(ends(port).key()).or_insert(connection.clone()),
            &connection,
        ) {
            break connection;
        }
    };
    connection.change(|_| {});
    let connected = connection.wait(Direction::Write, deadline, |tcp| match tcp.ending {
        Some(Err(failure @ (Failure::Refused | Failure::Silence))) => Some(Err(failure.into())),
        _ => (!tcp.is_in_handshake()).then_some(Ok(())),
    });
    connected.inspect_err(|_| connection.abort()).map(|()| connection)
}

impl Connection {
    fn new(network: &'static Network, ends: Ends) -> Result<Arc<Self>> {
        if runtime::mem_stats().free < MEMORY_RESERVE {
            return Err(Error::new(ErrorKind::OutOfMemory, "no memory for another connection"));
        }
        let buffer = || SocketBuffer::new(vec![0; BUFFER_SIZE]);
        let mut socket = Socket::new(buffer(), buffer());
        socket.set_nagle_enabled(false);
        socket.set_ack_delay(Some(ACK_DELAY));
        socket.set_keep_alive(Some(KEEP_ALIVE));
        socket.set_timeout(Some(SILENCE_LIMIT));
        let mut sockets = SocketSet::new(Vec::with_capacity(1));
        sockets.add(socket);
        let wire = &mut Wire::packets(&network.link, *ends.peer.ip());
        let interface = glue::ip_interface(wire, *ends.local.ip(), network.random());
        Ok(Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let reminder = Reminder::new(move || {
                this.upgrade().inspect(|this| this.change(|tcp| tcp.reminder.clear()));
            });
            let (readers, writers) = (WaitQueue::new(), WaitQueue::new());
            let (owner, ending, is_deaf) = (Owner::Program, None, false);
            let tcp =
                Tcp { interface, sockets, owner, ending, is_deaf, reminder, readers, writers };
            Self { ends, network, tcp: SpinLock::new(tcp) }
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

impl Tcp {
    pub fn socket(&mut self) -> &mut Socket<'static> {
        self.sockets.get_mut(SocketHandle::default())
    }

    fn waiters(&mut self, direction: Direction) -> &mut WaitQueue<()> {
        match direction {
            Direction::Read => &mut self.readers,
            Direction::Write => &mut self.writers,
        }
    }

    fn is_in_handshake(&mut self) -> bool {
        matches!(self.socket().state(), State::SynSent | State::SynReceived)
    }

    /// Whether a call would return at once.
    fn is_ready(&mut self, direction: Direction) -> bool {
        match direction {
            _ if self.is_in_handshake() => false,
            Direction::Read => {
                self.is_deaf || self.socket().can_recv() || !self.socket().may_recv()
            }
            Direction::Write => self.socket().can_send() || !self.socket().may_send(),
        }
    }

    /// Throws away input that nobody will read, and aborts the connection if it has outstayed its
    /// use. Returns when to look again.
    fn enforce_limits(&mut self, now: Instant) -> Option<Instant> {
        let mut discarded = false;
        if self.is_deaf || matches!(self.owner, Owner::Nobody { .. }) {
            while self.socket().recv(|bytes| (bytes.len(), !bytes.is_empty())) == Ok(true) {
                discarded = true;
            }
        }
        let left = self.socket().send_queue();
        let until = match &mut self.owner {
            Owner::Program => return None,
            Owner::Listener { until, .. } => *until,
            Owner::Nobody { until, unacknowledged, has_lost_input } => {
                if left < *unacknowledged {
                    (*until, *unacknowledged) = (now + ORPHAN_LIMIT, left);
                }
                // A reset tells the peer of the loss, but only after it has had our last words.
                *has_lost_input |= discarded;
                if *has_lost_input && left == 0 { now } else { *until }
            }
        };
        if now >= until {
            self.socket().abort();
        }
        Some(until)
    }

    pub fn stop_reading(&mut self) {
        self.is_deaf = true;
    }

    /// `None` if it would have to wait. With `consume` false, the bytes stay to be read again.
    pub fn read(&mut self, buffer: &mut [u8], consume: bool) -> Option<Result<usize>> {
        if buffer.is_empty() || self.is_deaf {
            return Some(Ok(0));
        }
        let socket = self.socket();
        let outcome = match !consume && socket.can_recv() {
            true => socket.peek_slice(buffer),
            false => socket.recv_slice(buffer),
        };
        match outcome {
            Ok(0) => None,
            Ok(count) => Some(Ok(count)),
            Err(RecvError::Finished) => Some(Ok(0)),
            Err(RecvError::InvalidState) => Some(Err(self.why_closed())),
        }
    }

    /// `None` if it would have to wait.
    pub fn write(&mut self, bytes: &[u8]) -> Option<Result<usize>> {
        match self.socket().send_slice(bytes) {
            Ok(0) if !bytes.is_empty() => None,
            Ok(count) => Some(Ok(count)),
            Err(_) => Some(Err(self.why_closed())),
        }
    }

    fn why_closed(&self) -> Error {
        match self.ending {
            Some(Err(failure)) => failure.into(),
            _ => Error::new(ErrorKind::BrokenPipe, "the stream was shut down for writing"),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused => Self::new(ErrorKind::ConnectionRefused, "connection refused"),
            Failure::Reset => Self::new(ErrorKind::ConnectionReset, "connection reset by the peer"),
            Failure::Silence => Self::new(ErrorKind::TimedOut, "the peer does not answer"),
        }
    }
}
