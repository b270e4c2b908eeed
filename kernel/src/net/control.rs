//! What a connection's lock guards: TCP's control block, and what a read or a write finds there.

use super::ends::Ends;
use super::glue::Reminder;
use super::handshake::Backlog;
use super::orphan::{Orphan, Situation};
#[cfg(feature = "std")]
use super::readiness::{Readiness, Watcher};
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
/// A proxy such as QEMU acknowledges bytes, and passes them to a socket of its host. It keeps some
/// back only once that socket is full, which takes at least this many.
const SMALLEST_HOST_BUFFER: usize = 16 << 10;

pub struct Tcp {
    pub interface: Interface,
    /// It holds one socket.
    pub sockets: SocketSet<'static>,
    pub owner: Owner,
    /// How it ended. From then on it has left the table of ports, and only holds unread data.
    pub ending: Option<Result<(), Failure>>,
    /// The latest error that the network has sent back. It explains a silence.
    pub trouble: Option<Failure>,
    /// How many bytes have been written in all, and since the last that was read.
    written: usize,
    unanswered: usize,
    is_deaf: bool,
    pub reminder: Reminder,
    readers: WaitQueue<()>,
    writers: WaitQueue<()>,
    /// With the readiness that it last knew of.
    #[cfg(feature = "std")]
    pub watcher: Option<(Watcher, Readiness)>,
}

pub enum Owner {
    /// The handshake is not over.
    Listener {
        backlog: Arc<Backlog>,
        until: Instant,
    },
    Program,
    Nobody(Orphan),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    Refused,
    Reset,
    Silence,
    NoHost,
    NoNetwork,
    TooLarge,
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
        Self {
            interface,
            sockets,
            owner: Owner::Program,
            ending: None,
            trouble: None,
            written: 0,
            unanswered: 0,
            is_deaf: false,
            reminder,
            readers: WaitQueue::new(),
            writers: WaitQueue::new(),
            #[cfg(feature = "std")]
            watcher: None,
        }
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

    #[cfg(feature = "std")]
    pub fn readiness(&mut self) -> Readiness {
        use smoltcp::socket::tcp::State::{Established, FinWait1, FinWait2};
        Readiness {
            can_read: self.is_ready(Direction::Read),
            can_write: self.is_ready(Direction::Write),
            has_ended: self.is_deaf
                || !matches!(self.socket().state(), Established | FinWait1 | FinWait2),
        }
    }

    /// Tells the watcher if something has become possible that was not.
    #[cfg(feature = "std")]
    pub fn tell_watcher(&mut self) {
        let now = self.watcher.is_some().then(|| self.readiness());
        if let Some(((watcher, known), now)) = self.watcher.as_mut().zip(now) {
            let was = core::mem::replace(known, now);
            if now.can_read && !was.can_read
                || now.can_write && !was.can_write
                || now.has_ended && !was.has_ended
            {
                watcher();
            }
        }
    }

    /// Throws away input that nobody will read, and aborts the connection if it has outstayed its
    /// use. Returns when to look again. `is_held` says that the peer is behind the command's QEMU.
    pub fn enforce_limits(&mut self, ends: Ends, is_held: bool, now: Instant) -> Option<Instant> {
        let mut has_discarded_input = false;
        if self.is_deaf || matches!(self.owner, Owner::Nobody(_)) {
            while self.socket().recv(|bytes| (bytes.len(), !bytes.is_empty())) == Ok(true) {
                has_discarded_input = true;
            }
        }
        let unacknowledged = self.socket().send_queue();
        let until = match &mut self.owner {
            Owner::Program => return None,
            Owner::Listener { until, .. } => *until,
            Owner::Nobody(orphan) => {
                let is_held_up = is_held && self.written >= SMALLEST_HOST_BUFFER;
                orphan.deadline(
                    Situation { ends, unacknowledged, has_discarded_input, is_held_up },
                    now,
                )
            }
        };
        if now >= until {
            self.socket().abort();
        }
        Some(until)
    }

    /// Whether so much has been sent since the peer last spoke that a proxy may still have some.
    pub fn may_be_in_a_proxy(&self) -> bool {
        self.unanswered >= SMALLEST_HOST_BUFFER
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
            Ok(count) => {
                self.unanswered = 0;
                Some(Ok(count))
            }
            Err(RecvError::Finished) => Some(Ok(0)),
            Err(RecvError::InvalidState) => Some(Err(self.why_closed())),
        }
    }

    /// `None` if it would have to wait.
    pub fn write(&mut self, bytes: &[u8]) -> Option<Result<usize>> {
        match self.socket().send_slice(bytes) {
            Ok(0) if !bytes.is_empty() => None,
            Ok(count) => {
                self.written += count;
                self.unanswered += count;
                Some(Ok(count))
            }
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
            Failure::NoHost => Self::new(ErrorKind::HostUnreachable, "the host cannot be reached"),
            Failure::NoNetwork => {
                Self::new(ErrorKind::NetworkUnreachable, "its network cannot be reached")
            }
            Failure::TooLarge => {
                Self::new(ErrorKind::InvalidInput, "a packet is too large for the way there")
            }
        }
    }
}
