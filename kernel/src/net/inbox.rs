//! Waiting for the network, and a queue that the poller fills for goroutines to wait on.

use crate::io::{Error, ErrorKind, Result};
use crate::machine::clock::Nanos;
use crate::machine::{SpinGuard, SpinLock};
use crate::sched::{WaitReason, devices};
use crate::sync::wait_queue::{End, Wait, WaitQueue, Waiter};
use alloc::collections::VecDeque;

/// Parks the goroutine in `queue` until the poller wakes it. Go: `netpollblock`.
pub fn park<S>(
    guard: SpinGuard<S>,
    queue: impl Fn(&mut S) -> &mut WaitQueue<()>,
    deadline: Option<Nanos>,
) -> Result<()> {
    let wait = Wait::on(WaitReason::Io).until(deadline);
    match devices::awaiting(|| wait.park(guard, queue, &Waiter::new(()))) {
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
    waiters: WaitQueue<()>,
}

impl<T> Inbox<T> {
    pub fn new() -> Self {
        let (items, waiters) = (VecDeque::new(), WaitQueue::new());
        Self(SpinLock::new(Contents { items, is_closed: false, waiters }))
    }

    pub fn len(&self) -> usize {
        self.0.lock().items.len()
    }

    /// Gives the item back if the inbox is closed.
    pub fn push(&self, item: T) -> Result<(), T> {
        let mut contents = self.0.lock();
        if contents.is_closed {
            return Err(item);
        }
        contents.items.push_back(item);
        let waiter = contents.waiters.choose(End::Front);
        drop(contents);
        waiter.into_iter().for_each(|waiter| waiter.wake());
        Ok(())
    }

    pub fn pop(&self, deadline: Option<Nanos>) -> Result<T> {
        loop {
            let mut contents = self.0.lock();
            match contents.items.pop_front() {
                Some(item) => return Ok(item),
                None => park(contents, |contents| &mut contents.waiters, deadline)?,
            }
        }
    }

    /// Returns what is left. Only the socket's last owner closes it, so nobody waits.
    pub fn close(&self) -> VecDeque<T> {
        let mut contents = self.0.lock();
        contents.is_closed = true;
        core::mem::take(&mut contents.items)
    }
}
