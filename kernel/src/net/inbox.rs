//! Waiting for the network, and a queue that the poller fills for goroutines to wait on.

#[cfg(feature = "std")]
use super::readiness::{Readiness, Watcher};
use super::timeout::AT_ONCE;
use crate::io::{Error, ErrorKind, Result};
use crate::machine::clock::Nanos;
use crate::machine::{SpinGuard, SpinLock};
use crate::sched::{WaitReason, devices};
use crate::sync::wait_queue::{self, End, Wait, WaitQueue, Waiter};
use alloc::collections::VecDeque;
use core::mem;

/// Parks the goroutine in `queue` until the poller wakes it. Go: `netpollblock`.
pub fn park<S>(
    guard: SpinGuard<S>,
    queue: impl Fn(&mut S) -> &mut WaitQueue<()>,
    deadline: Option<Nanos>,
) -> Result<()> {
    if deadline == Some(AT_ONCE) {
        return Err(timed_out());
    }
    let _awaited = devices::Awaited::begin();
    match Wait::on(WaitReason::Io).until(deadline).park(guard, queue, &Waiter::new(())) {
        true => Ok(()),
        false => Err(timed_out()),
    }
}

pub fn timed_out() -> Error {
    Error::new(ErrorKind::TimedOut, "the time ran out")
}

/// New connections for a listener, or datagrams for a UDP socket.
pub struct Inbox<T>(SpinLock<Contents<T>>);

struct Contents<T> {
    items: VecDeque<T>,
    is_closed: bool,
    /// An error for the next call on the socket.
    error: Option<Error>,
    waiters: WaitQueue<()>,
    #[cfg(feature = "std")]
    watcher: Option<Watcher>,
}

impl<T> Inbox<T> {
    pub fn new() -> Self {
        let (items, waiters) = (VecDeque::new(), WaitQueue::new());
        Self(SpinLock::new(Contents {
            items,
            is_closed: false,
            error: None,
            waiters,
            #[cfg(feature = "std")]
            watcher: None,
        }))
    }

    pub fn len(&self) -> usize {
        self.0.lock().items.len()
    }

    #[cfg(feature = "std")]
    pub fn readiness(&self) -> Readiness {
        let contents = self.0.lock();
        Readiness {
            can_read: !contents.items.is_empty() || contents.error.is_some(),
            ..Readiness::default()
        }
    }

    #[cfg(feature = "std")]
    pub fn watch(&self, watcher: Watcher) {
        self.0.lock().watcher = Some(watcher);
    }

    /// Gives the item back if the inbox is closed.
    pub fn push(&self, item: T) -> Result<(), T> {
        let mut contents = self.0.lock();
        if contents.is_closed {
            return Err(item);
        }
        contents.items.push_back(item);
        wake_one(contents);
        Ok(())
    }

    /// Makes the next call on the socket fail.
    pub fn fail(&self, error: Error) {
        let mut contents = self.0.lock();
        contents.error = Some(error);
        wake_one(contents);
    }

    /// Fails if the inbox is closed, or if an error waits.
    pub fn check(&self) -> Result<()> {
        self.0.lock().check()
    }

    pub fn pop(&self, deadline: Option<Nanos>) -> Result<T> {
        loop {
            let mut contents = self.0.lock();
            contents.check()?;
            match contents.items.pop_front() {
                Some(item) => return Ok(item),
                None => park(contents, |contents| &mut contents.waiters, deadline)?,
            }
        }
    }

    /// Wakes all who wait, and returns what is left.
    pub fn close(&self) -> VecDeque<T> {
        let mut contents = self.0.lock();
        contents.is_closed = true;
        let left = mem::take(&mut contents.items);
        wait_queue::wake_all(contents, |contents| &mut contents.waiters, End::Front);
        left
    }
}

impl<T> Contents<T> {
    fn check(&mut self) -> Result<()> {
        if self.is_closed {
            return Err(Error::new(ErrorKind::Closed, "the socket has been closed"));
        }
        self.error.take().map_or(Ok(()), Err)
    }
}

fn wake_one<T>(mut contents: SpinGuard<Contents<T>>) {
    #[cfg(feature = "std")]
    contents.watcher.iter().for_each(|watcher| watcher());
    let waiter = contents.waiters.choose(End::Front);
    drop(contents);
    waiter.into_iter().for_each(|waiter| waiter.wake());
}
