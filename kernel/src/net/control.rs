//! What a connection's lock guards: TCP's control block, and what a read or a write finds there.

use super::ends::Ends;
use super::glue::Reminder;
use super::handshake::Backlog;
use super::orphan::{Orphan, Situation};
#[cfg(feature = "std")]
use super::readiness::{Readiness, Watcher};
use super::socket::Socket;
use crate::io::{Error, ErrorKind, Result};
use crate::sync::wait_queue::WaitQueue;
use alloc::sync::Arc;
use smoltcp::socket::tcp::RecvError;
use smoltcp::time::Instant;

/// A proxy such as QEMU acknowledges bytes, and passes them to a socket of its host. It keeps some
/// back only once that socket is full, which takes at least this many.
const SMALLEST_HOST_BUFFER: usize = 16 << 10;

pub struct Tcp {
    pub socket: Socket,
    pub owner: Owner,
    /// How it ended. From then on it has left the table of ports, and only holds unread data.
    pub ending: Option<Result<(), Failure>>,
    /// The latest error that the network has sent back. It explains a silence.
    pub trouble: Option<Failure>,
    /// How many bytes have been written since the last that was read.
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
    pub fn new(socket: Socket, reminder: Reminder) -> Self {
        Self {
            socket,
            owner: Owner::Program,
            ending: None,
            trouble: None,
            unanswered: 0,
            is_deaf: false,
            reminder,
            readers: WaitQueue::new(),
            writers: WaitQueue::new(),
            #[cfg(feature = "std")]
            watcher: None,
        }
    }

    pub fn waiters(&mut self, direction: Direction) -> &mut WaitQueue<()> {
        match direction {
            Direction::Read => &mut self.readers,
            Direction::Write => &mut self.writers,
        }
    }

    /// Whether a call would return at once.
    pub fn is_ready(&mut self, direction: Direction) -> bool {
        match direction {
            _ if self.socket.is_in_handshake() => false,
            Direction::Read => {
                self.is_deaf || self.socket.inner().can_recv() || !self.socket.inner().may_recv()
            }
            Direction::Write => !self.socket.is_full(),
        }
    }

    #[cfg(feature = "std")]
    pub fn readiness(&mut self) -> Readiness {
        use smoltcp::socket::tcp::State::{Established, FinWait1, FinWait2};
        Readiness {
            can_read: self.is_ready(Direction::Read),
            can_write: self.is_ready(Direction::Write),
            has_ended: self.is_deaf
                || !matches!(self.socket.inner().state(), Established | FinWait1 | FinWait2),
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
        let has_no_reader = self.is_deaf || matches!(self.owner, Owner::Nobody(_));
        let has_discarded_input = has_no_reader && self.socket.discard_input();
        let unacknowledged = self.socket.inner().send_queue();
        let until = match &mut self.owner {
            Owner::Program => return None,
            Owner::Listener { until, .. } => *until,
            Owner::Nobody(orphan) => {
                let is_held_up = is_held && self.socket.written >= SMALLEST_HOST_BUFFER;
                orphan.deadline(
                    Situation { ends, unacknowledged, has_discarded_input, is_held_up },
                    now,
                )
            }
        };
        if now >= until {
            self.socket.inner().abort();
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
        let outcome = match !consume && self.socket.inner().can_recv() {
            true => self.socket.inner().peek_slice(buffer),
            false => self.socket.read(buffer),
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
        match self.socket.write(bytes) {
            Ok(Ok(0)) if !bytes.is_empty() => None,
            Ok(Ok(count)) => {
                self.unanswered += count;
                Some(Ok(count))
            }
            Ok(Err(_)) => Some(Err(self.why_closed())),
            Err(no_memory) => Some(Err(no_memory)),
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
