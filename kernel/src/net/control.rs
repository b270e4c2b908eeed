//! What a connection's lock guards: TCP's control block, and what a read or a write finds there.

use super::glue::Reminder;
use super::handshake::Backlog;
use super::ports::Ends;
use crate::io::{Error, ErrorKind, Result};
use crate::sync::wait_queue::WaitQueue;
use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;
use smoltcp::iface::{Interface, SocketHandle, SocketSet};
use smoltcp::socket::tcp::{RecvError, Socket, SocketBuffer, State};
use smoltcp::time::{Duration, Instant};

/// The size of the send buffer, and of the receive buffer.
const BUFFER_SIZE: usize = 32 << 10;
pub const ACK_DELAY: Duration = Duration::from_millis(10);
/// As in Go, a silent peer is probed after 15 s, and given up after ten times that.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(150);
/// How long a connection that the program has dropped may go on without progress.
const ORPHAN_LIMIT: Duration = Duration::from_secs(60);

pub struct Tcp {
    pub interface: Interface,
    /// It holds one socket.
    pub sockets: SocketSet<'static>,
    pub owner: Owner,
    /// How it ended. From then on it has left the table of ports, and only holds unread data.
    pub ending: Option<Result<(), Failure>>,
    is_deaf: bool,
    pub reminder: Reminder,
    readers: WaitQueue<()>,
    writers: WaitQueue<()>,
}

pub enum Owner {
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
pub enum Failure {
    Refused,
    Reset,
    Silence,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

impl Tcp {
    pub fn new(interface: Interface, reminder: Reminder) -> Self {
        let buffer = || SocketBuffer::new(vec![0; BUFFER_SIZE]);
        let mut socket = Socket::new(buffer(), buffer());
        socket.set_nagle_enabled(false);
        socket.set_ack_delay(Some(ACK_DELAY));
        socket.set_keep_alive(Some(KEEP_ALIVE));
        socket.set_timeout(Some(SILENCE_LIMIT));
        let mut sockets = SocketSet::new(Vec::with_capacity(1));
        sockets.add(socket);
        let (readers, writers) = (WaitQueue::new(), WaitQueue::new());
        let (owner, ending, is_deaf) = (Owner::Program, None, false);
        Self { interface, sockets, owner, ending, is_deaf, reminder, readers, writers }
    }

    /// Begins the handshake. Neither port may be 0.
    pub fn connect(&mut self, Ends { local, peer }: Ends) {
        let socket = self.sockets.get_mut::<Socket>(SocketHandle::default());
        socket.connect(self.interface.context(), peer, local).expect("both ends are addresses");
    }

    pub fn socket(&mut self) -> &mut Socket<'static> {
        self.sockets.get_mut(SocketHandle::default())
    }

    pub fn waiters(&mut self, direction: Direction) -> &mut WaitQueue<()> {
        match direction {
            Direction::Read => &mut self.readers,
            Direction::Write => &mut self.writers,
        }
    }

    pub fn is_in_handshake(&mut self) -> bool {
        matches!(self.socket().state(), State::SynSent | State::SynReceived)
    }

    /// Whether a call would return at once.
    pub fn is_ready(&mut self, direction: Direction) -> bool {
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
    pub fn enforce_limits(&mut self, now: Instant) -> Option<Instant> {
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
