//! The runnable goroutines, while a custom policy is set.
//!
//! A goroutine can be readied anywhere, and under any lock, where it would not be safe to call the
//! program's code. So it is only noted here, and the [driver](super::driver) tells the policy from g0.

use super::{Reason, Status, donations::Donations};
use crate::machine::{Rank, SpinLock, clock};
use crate::sched::{Runnable, custom, goroutine::Goroutine, trace};
use crate::support::fifo::Fifo;
use alloc::collections::BTreeMap;
use burrow_abi::trace::{Event, Queue};
use core::sync::atomic::Ordering::Relaxed;

struct Entry {
    g: Runnable,
    /// As the policy has it, or will.
    status: Status,
    is_with_policy: bool,
}

pub struct Waiting {
    /// By id.
    entries: BTreeMap<u64, Entry>,
    /// The goroutines about which the policy may have something to learn.
    news: Fifo<u64>,
    pub donations: Donations,
}

pub enum News {
    Runnable(Status),
    /// The goroutine that the policy knows by this status has another priority now.
    Reprioritised(Status),
}

pub static WAITING: SpinLock<Waiting> = SpinLock::ranked(
    Rank::GlobalQueue,
    Waiting { entries: BTreeMap::new(), news: Fifo::new(), donations: Donations::new() },
);

impl Waiting {
    pub fn add(&mut self, g: Runnable, reason: Reason) {
        trace::about(&g, |g| Event::Enqueue { g, queue: Queue::Policy });
        let (id, cpu_time, (note, picked_at)) = (g.id(), g.cpu_time.get(), g.picked.get());
        let reason = if g.is_new() { Reason::New } else { reason };
        let (since, last_run) = (clock::now(), cpu_time - picked_at);
        let status = Status { id, priority: 0, reason, since, cpu_time, last_run, note };
        self.entries.insert(id, Entry { g, status, is_with_policy: false });
        self.news.push_back(id);
        custom::WAITING.store(self.entries.len(), Relaxed);
    }

    pub fn priorities_may_have_changed(&mut self, ids: impl IntoIterator<Item = u64>) {
        ids.into_iter().for_each(|id| self.news.push_back(id));
    }

    pub fn next_news(&mut self) -> Option<News> {
        loop {
            let id = self.news.with_head(|head| head.pop_front())?;
            let Some(Entry { g, status, is_with_policy }) = self.entries.get_mut(&id) else {
                continue;
            };
            let priority = self.donations.priority(id, g.priority.get());
            if !core::mem::replace(is_with_policy, true) {
                status.priority = priority;
                return Some(News::Runnable(*status));
            } else if status.priority != priority {
                return Some(News::Reprioritised(*status));
            }
        }
    }

    /// The policy has given back the task with this status, and is to get another.
    pub fn offer_again(&mut self, old: Status) {
        let entry = self.entries.get_mut(&old.id).expect("each task has an entry");
        let reason = if old.reason == Reason::New { Reason::New } else { Reason::Moved };
        (entry.status, entry.is_with_policy) = (Status { reason, last_run: 0, ..old }, false);
        self.news.push_back(old.id);
    }

    /// Takes the goroutine whose task the policy has picked.
    pub fn take(&mut self, picked: Status) -> Runnable {
        let Entry { g, .. } = self.entries.remove(&picked.id).expect("each task has an entry");
        custom::WAITING.store(self.entries.len(), Relaxed);
        g.picked.set((picked.note, g.cpu_time.get()));
        g
    }

    /// A goroutine whose task the policy has not returned.
    pub fn any_with_policy(&self) -> Option<u64> {
        self.entries.values().find(|entry| entry.is_with_policy).map(|entry| entry.status.id)
    }

    /// Forgets everything, and returns the goroutines, the longest waiting first.
    pub fn drain(&mut self) -> impl Iterator<Item = Runnable> + use<> {
        let mut entries =
            alloc::vec::Vec::from_iter(core::mem::take(&mut self.entries).into_values());
        entries.sort_by_key(|entry| entry.status.since);
        (self.news, self.donations) = (Fifo::new(), Donations::new());
        custom::WAITING.store(0, Relaxed);
        entries.into_iter().map(|entry| entry.g)
    }
}

/// # Safety
/// See [`custom::Hooks::peek`].
pub unsafe fn peek(after: u64) -> Option<&'static Goroutine> {
    // SAFETY: nothing else runs, and no core was stopped in the middle of a change.
    let waiting = WAITING.try_lock().map(|_| unsafe { &*WAITING.value() })?;
    waiting.entries.range(after + 1..).next().map(|(_, entry)| &*entry.g)
}
