//! This process's own standard streams, as a guest uses them.

use std::{
    io,
    os::fd::AsFd,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use rustix::{
    event::PollFlags,
    io::{Errno, retry_on_intr},
};

use super::keyboard::Keyboard;
use crate::{poll::is_ready, signals::WATCH_INTERVAL};

/// A pipe that is ready takes this much without blocking.
const PIECE: usize = libc::PIPE_BUF;
/// Once the time is up, how many [`WATCH_INTERVAL`]s in all the reader of a stream may stall for.
const LAST_WAITS: u32 = 50;

/// A reader that stalls holds up the guest, but not its timeout.
pub struct Terminal {
    pub keyboard: Keyboard,
    deadline: Option<Instant>,
    /// For standard output and standard error: how often it has stalled since the deadline.
    late_waits: [AtomicU32; 2],
}

impl Terminal {
    pub fn new(timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { keyboard: Keyboard::default(), deadline, late_waits: Default::default() }
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.keyboard.read(buffer, |buffer| {
            loop {
                match retry_on_intr(|| rustix::io::read(io::stdin(), &mut *buffer)) {
                    // Another program on the same terminal or pipe has made it non-blocking.
                    Err(Errno::AGAIN) => _ = is_ready(io::stdin(), PollFlags::IN, WATCH_INTERVAL)?,
                    count => return Ok(count?),
                }
            }
        })
    }

    pub fn print(&self, text: &[u8]) -> io::Result<()> {
        self.write(io::stdout(), &self.late_waits[0], text)
    }

    pub fn eprint(&self, text: &[u8]) -> io::Result<()> {
        self.write(io::stderr(), &self.late_waits[1], text)
    }

    pub fn has_dropped_output(&self) -> bool {
        self.late_waits.iter().any(|waits| waits.load(Relaxed) >= LAST_WAITS)
    }

    fn write(&self, stream: impl AsFd, late_waits: &AtomicU32, mut text: &[u8]) -> io::Result<()> {
        while !text.is_empty() && late_waits.load(Relaxed) < LAST_WAITS {
            if is_ready(&stream, PollFlags::OUT, WATCH_INTERVAL)? {
                match rustix::io::write(&stream, &text[..text.len().min(PIECE)]) {
                    Err(Errno::AGAIN | Errno::INTR) => {}
                    count => text = &text[count?..],
                }
            } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                late_waits.fetch_add(1, Relaxed);
            }
        }
        Ok(())
    }
}
