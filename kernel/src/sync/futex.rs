//! Futexes: parking on the address of a word. All the locks and channels of `std` are built on them.
#![deny(unsafe_code)]

use super::wait_queue::{Wait, WaitQueue, Waiter};
use crate::machine::{SpinLock, cpu, crash::fatal};
use crate::sched::{WaitReason, custom, observe};
use crate::time::Instant;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const BUCKET_BITS: u32 = 12;

/// Addresses share queues, and each waiter notes its own.
static BUCKETS: [SpinLock<WaitQueue<usize>>; 1 << BUCKET_BITS] =
    [const { SpinLock::new(WaitQueue::new()) }; _];

fn bucket(address: usize) -> &'static SpinLock<WaitQueue<usize>> {
    // To multiply by 2^64 over the golden ratio spreads addresses at any regular distance.
    &BUCKETS[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - BUCKET_BITS)]
}

/// How a wait has ended.
pub enum Woken {
    /// By [`wake`].
    ByWake,
    /// It has not begun, because the word had another value.
    Changed,
    /// By its deadline.
    TimedOut,
}

/// Parks if `word` is `expected`. A waker changes the word before it takes the lock, so none is missed.
pub fn wait(word: &AtomicU32, expected: u32, deadline: Option<Instant>) -> Woken {
    if cpu::guards() > 0 && !custom::is_caller() {
        fatal!("the global allocator has blocked inside the kernel, which shares it");
    }
    let waiter = Waiter::new(word.as_ptr().addr());
    let queue = bucket(waiter.note).lock();
    if word.load(Relaxed) != expected {
        return Woken::Changed;
    }
    let wait = Wait::on(WaitReason::Futex).until(deadline.map(Instant::nanos));
    let was_woken = wait.park(queue, |queue| queue, &waiter);
    observe::point();
    if was_woken { Woken::ByWake } else { Woken::TimedOut }
}

/// Wakes up to `limit` of those who wait at `address` now, and returns how many that was.
pub fn wake(address: usize, limit: usize) -> usize {
    observe::point();
    let mut ticket = None;
    let next = || {
        let mut queue = bucket(address).lock();
        let ticket = *ticket.get_or_insert(queue.next_ticket());
        queue.choose_where(ticket, |&note| note == address)
    };
    core::iter::from_fn(next).take(limit).fold(0, |count, chosen| {
        chosen.wake();
        count + 1
    })
}
