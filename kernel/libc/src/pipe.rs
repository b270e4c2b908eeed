//! Files that only pass data between the program's own threads: pipes, pairs of sockets and `eventfd`.

use crate::descriptor::{self, File, Status};
use crate::errno::{Errno, Result, c};
use crate::watch::{Bell, Observers};
use burrow::sync::Mutex;
use libc::{c_int, c_uint};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// As on Linux.
const CAPACITY: usize = 64 << 10;

/// Something that two sides change, and wait on.
#[derive(Default)]
struct Shared<T> {
    value: Mutex<T>,
    bell: Bell,
    observers: Arc<Observers>,
}

impl<T> Shared<T> {
    fn status(&self, flags: c_int) -> Status {
        let is_nonblocking = AtomicBool::new(flags & libc::O_NONBLOCK != 0);
        Status { observers: self.observers.clone(), is_nonblocking, is_network: false }
    }

    /// Repeats `attempt` until it has an outcome, if the file blocks.
    fn change<R>(
        &self,
        status: &Status,
        mut attempt: impl FnMut(&mut T) -> Option<R>,
    ) -> Result<R> {
        let deadline = status.is_nonblocking.load(Relaxed).then(burrow::for_libc::boot);
        let outcome = self.bell.wait_until(deadline, || false, || attempt(&mut self.value.lock()));
        outcome.inspect(|_| self.announce()).ok_or(Errno(libc::EAGAIN))
    }

    fn announce(&self) {
        self.bell.ring();
        self.observers.tell();
    }
}

/// One direction of a pipe.
#[derive(Default)]
struct Lane {
    bytes: VecDeque<u8>,
    is_closed: bool,
}

/// An end that writes to one lane, and reads from the other.
pub struct End {
    lanes: Arc<Shared<[Lane; 2]>>,
    side: usize,
    status: Status,
}

impl End {
    pub fn shut_down(&self, reading: bool, writing: bool) {
        let mut lanes = self.lanes.value.lock();
        lanes[1 - self.side].is_closed |= reading;
        lanes[self.side].is_closed |= writing;
        drop(lanes);
        self.lanes.announce();
    }
}

impl File for End {
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        self.lanes.change(&self.status, |lanes| {
            let Lane { bytes, is_closed } = &mut lanes[1 - self.side];
            let count = buffer.len().min(bytes.len());
            std::io::Read::read_exact(bytes, &mut buffer[..count]).expect("it has so many");
            (count > 0 || *is_closed || buffer.is_empty()).then_some(count)
        })
    }

    fn write(&self, new: &[u8]) -> Result<usize> {
        self.lanes.change(&self.status, |lanes| {
            let Lane { bytes, is_closed } = &mut lanes[self.side];
            if *is_closed {
                return Some(Err(Errno(libc::EPIPE)));
            }
            // A small write is never split.
            let count = new.len().min(CAPACITY - bytes.len());
            (count >= new.len().min(libc::PIPE_BUF)).then(|| {
                bytes.extend(&new[..count]);
                Ok(count)
            })
        })?
    }

    fn status(&self) -> Option<&Status> {
        Some(&self.status)
    }

    fn events(&self) -> c_int {
        let lanes = self.lanes.value.lock();
        let (incoming, outgoing) = (&lanes[1 - self.side], &lanes[self.side]);
        descriptor::events([
            (!incoming.bytes.is_empty() || incoming.is_closed, libc::EPOLLIN),
            (incoming.is_closed, libc::EPOLLRDHUP),
            (
                outgoing.bytes.len() + libc::PIPE_BUF <= CAPACITY || outgoing.is_closed,
                libc::EPOLLOUT,
            ),
            (incoming.is_closed && outgoing.is_closed, libc::EPOLLHUP),
        ])
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.shut_down(true, true);
    }
}

fn pair(flags: c_int) -> [Arc<End>; 2] {
    let lanes = Arc::new(Shared::default());
    [0, 1].map(|side| Arc::new(End { lanes: lanes.clone(), side, status: lanes.status(flags) }))
}

/// An `eventfd`.
struct Counter(Shared<u64>, Status);

impl File for Counter {
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        let buffer = buffer.first_chunk_mut().ok_or(Errno(libc::EINVAL))?;
        *buffer = self
            .0
            .change(&self.1, |count| (*count > 0).then(|| std::mem::take(count)))?
            .to_ne_bytes();
        Ok(buffer.len())
    }

    fn write(&self, bytes: &[u8]) -> Result<usize> {
        let amount = u64::from_ne_bytes(*bytes.first_chunk().ok_or(Errno(libc::EINVAL))?);
        self.0.change(&self.1, |count| count.checked_add(amount).map(|sum| *count = sum))?;
        Ok(size_of::<u64>())
    }

    fn status(&self) -> Option<&Status> {
        Some(&self.1)
    }

    fn events(&self) -> c_int {
        descriptor::events([(*self.0.value.lock() > 0, libc::EPOLLIN), (true, libc::EPOLLOUT)])
    }
}

export! {
    fn pipe2(descriptors: &mut [c_int; 2], flags: c_int) -> c_int {
        let [reader, writer] = pair(flags);
        reader.shut_down(false, true);
        *descriptors = [descriptor::open(reader), descriptor::open(writer)];
        0
    }

    fn pipe(descriptors: &mut [c_int; 2]) -> c_int {
        pipe2(descriptors, 0)
    }

    fn socketpair(family: c_int, kind: c_int, _: c_int, descriptors: &mut [c_int; 2]) -> c_int {
        if (family, kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)) != (libc::AF_UNIX, libc::SOCK_STREAM) {
            return c(Err(Errno(libc::ENOSYS)));
        }
        *descriptors = pair(kind).map(|end| descriptor::open(end));
        0
    }

    fn eventfd(count: c_uint, flags: c_int) -> c_int {
        if flags & libc::EFD_SEMAPHORE != 0 {
            return c(Err(Errno(libc::ENOSYS)));
        }
        let shared = Shared { value: Mutex::new(count.into()), ..Shared::default() };
        let status = shared.status(flags);
        descriptor::open(Arc::new(Counter(shared, status)))
    }
}
