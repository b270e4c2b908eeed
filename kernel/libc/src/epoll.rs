//! Waiting for any of several files: `epoll` and `poll`.

use crate::descriptor::{self, File, Status};
use crate::errno::{Errno, Result, try_c};
use crate::watch::{Bell, Observer};
use burrow::for_libc::ShortLock;
use burrow::sync::Mutex;
use burrow::time::{Duration, Instant};
use libc::{c_int, c_short, epoll_event, nfds_t, pollfd};
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// These are reported unasked.
const ALWAYS: c_int = libc::EPOLLERR | libc::EPOLLHUP;

struct Epoll {
    /// By descriptor.
    interests: Mutex<BTreeMap<c_int, Arc<Interest>>>,
    news: Arc<News>,
    has_network: AtomicBool,
}

/// The interests whose files may have become ready.
struct News {
    queue: ShortLock<VecDeque<Weak<Interest>>>,
    bell: Bell,
}

struct Interest {
    file: Weak<dyn File>,
    events: c_int,
    data: u64,
    is_queued: AtomicBool,
    news: Arc<News>,
}

impl File for Epoll {}

impl Observer for Interest {
    fn notice(self: Arc<Self>) {
        if !self.is_queued.swap(true, SeqCst) {
            // SAFETY: this does not park.
            unsafe { self.news.queue.with(|queue| queue.push_back(Arc::downgrade(&self))) };
            self.news.bell.ring();
        }
    }
}

impl Epoll {
    fn control(
        &self,
        operation: c_int,
        descriptor: c_int,
        event: Option<epoll_event>,
    ) -> Result<()> {
        let file = descriptor::get(descriptor)?;
        let Status { observers, is_network, .. } = file.status().ok_or(Errno(libc::ENOSYS))?;
        let mut interests = self.interests.lock();
        // An interest in a file that has been closed is only left over.
        let exists =
            interests.get(&descriptor).is_some_and(|it| it.file.ptr_eq(&Arc::downgrade(&file)));
        match (operation, exists, event) {
            (libc::EPOLL_CTL_ADD, true, _) => Err(Errno(libc::EEXIST)),
            (libc::EPOLL_CTL_DEL | libc::EPOLL_CTL_MOD, false, _) => Err(Errno(libc::ENOENT)),
            (libc::EPOLL_CTL_DEL, ..) => {
                interests.remove(&descriptor);
                Ok(())
            }
            (libc::EPOLL_CTL_ADD | libc::EPOLL_CTL_MOD, _, Some(event)) => {
                let (events, data, news) = (event.events as c_int, event.u64, self.news.clone());
                let (file, is_queued) = (Arc::downgrade(&file), AtomicBool::new(false));
                let interest = Arc::new(Interest { file, events, data, is_queued, news });
                observers.add(Arc::downgrade(&interest) as _);
                self.has_network.fetch_or(*is_network, SeqCst);
                interests.insert(descriptor, interest.clone());
                interest.notice();
                Ok(())
            }
            _ => Err(Errno(libc::EINVAL)),
        }
    }

    /// Passes up to `limit` events to `report`, and returns how many.
    fn collect(&self, limit: usize, mut report: impl FnMut(usize, epoll_event)) -> usize {
        let (mut count, mut still_ready) = (0, Vec::new());
        while count < limit
            // SAFETY: this does not park.
            && let Some(next) = unsafe { self.news.queue.with(VecDeque::pop_front) }
        {
            let Some(interest) = next.upgrade() else { continue };
            // This comes first, so that a change after the look queues it again.
            interest.is_queued.store(false, SeqCst);
            let events = interest.file.upgrade().map_or(0, |file| file.events())
                & (interest.events | ALWAYS);
            if events != 0 {
                report(count, epoll_event { events: events as u32, u64: interest.data });
                count += 1;
                if interest.events & libc::EPOLLONESHOT != 0 {
                    // It is never queued again. To rearm it makes a new one.
                    interest.is_queued.store(true, SeqCst);
                } else if interest.events & libc::EPOLLET == 0 {
                    still_ready.push(interest);
                }
            }
        }
        still_ready.into_iter().for_each(Observer::notice);
        count
    }
}

/// A negative time means none.
fn deadline(milliseconds: c_int) -> Option<Instant> {
    Some(Instant::now() + Duration::from_millis(milliseconds.try_into().ok()?))
}

export! {
    fn epoll_create1(_: c_int) -> c_int {
        let news = Arc::new(News { queue: ShortLock::new(VecDeque::new()), bell: Bell::default() });
        descriptor::open(Arc::new(Epoll { interests: Mutex::default(), news, has_network: AtomicBool::new(false) }))
    }

    fn epoll_ctl(epoll: c_int, operation: c_int, descriptor: c_int, event: *const epoll_event) -> c_int {
        try_c(|| descriptor::get_as::<Epoll>(epoll, libc::EINVAL)?.control(operation, descriptor, event.as_ref().copied()).map(|()| 0))
    }

    fn epoll_wait(epoll: c_int, events: *mut epoll_event, limit: c_int, milliseconds: c_int) -> c_int {
        try_c(|| {
            let epoll = descriptor::get_as::<Epoll>(epoll, libc::EINVAL)?;
            let limit = usize::try_from(limit).ok().filter(|&it| it > 0).ok_or(Errno(libc::EINVAL))?;
            let collect = || Some(epoll.collect(limit, |at, event| events.add(at).write(event))).filter(|&count| count > 0);
            let has_network = || epoll.has_network.load(SeqCst);
            Ok(epoll.news.bell.wait_until(deadline(milliseconds), has_network, collect).unwrap_or(0) as c_int)
        })
    }

    /// Its events have the numbers of `epoll`'s.
    fn poll(entries: *mut pollfd, count: nfds_t, milliseconds: c_int) -> c_int {
        let entries = if count == 0 { &mut [] } else { std::slice::from_raw_parts_mut(entries, count as usize) };
        let files: Vec<_> = entries.iter().map(|entry| descriptor::get(entry.fd)).collect();
        let (bell, mut has_network) = (Arc::new(Bell::default()), false);
        try_c(|| {
            for (entry, file) in entries.iter().zip(&files) {
                if let (Ok(file), 1..) = (file, entry.events) {
                    let status = file.status().ok_or(Errno(libc::ENOSYS))?;
                    status.observers.add(Arc::downgrade(&bell) as _);
                    has_network |= status.is_network;
                }
            }
            let look = || {
                for (entry, file) in entries.iter_mut().zip(&files) {
                    entry.revents = match file {
                        Ok(file) => (file.events() & (c_int::from(entry.events) | ALWAYS)) as c_short,
                        Err(_) if entry.fd < 0 => 0,
                        Err(_) => libc::POLLNVAL,
                    };
                }
                Some(entries.iter().filter(|entry| entry.revents != 0).count()).filter(|&count| count > 0)
            };
            Ok(bell.wait_until(deadline(milliseconds), || has_network, look).unwrap_or(0) as c_int)
        })
    }
}
