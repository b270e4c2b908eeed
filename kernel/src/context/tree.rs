//! The tree of contexts that can end, and how an ending spreads down it.

use super::{Cause, Error};
use crate::chan::Receiver;
use crate::chan::trigger::{self, Trigger};
use crate::machine::{SpinGuard, SpinLock};
use crate::sched::site::Site;
use crate::sched::spawn::{self, Options};
use crate::sched::timer::Timer;
use crate::sync::Mutex;
use crate::time::Instant;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::mem;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use slab::Slab;
use spin::Once;

const NOT_ADOPTED: usize = usize::MAX;

/// How a context ended. Its descendants get the same.
#[derive(Clone)]
pub struct Ending {
    pub error: Error,
    pub cause: Option<Cause>,
}

pub struct Node {
    parent: Option<Arc<Node>>,
    /// Its place among its parent's children.
    key: AtomicUsize,
    pub deadline: Option<Instant>,
    done: Trigger<()>,
    /// One for the whole tree, held while a part is being cancelled. So a context that is found
    /// done under it has no descendant that is not. A context gets it with its first child, so that
    /// the many that have none do not wait for each other.
    cancelling: Once<Arc<Mutex<()>>>,
    state: SpinLock<Result<Live, Ending>>,
}

#[derive(Default)]
struct Live {
    children: Slab<Weak<Node>>,
    timer: Option<Timer>,
    /// For when the deadline comes.
    cause: Option<Cause>,
}

impl Node {
    /// Returns it with the channel that closes when it ends.
    pub fn new(parent: Option<&Arc<Self>>, deadline: Option<Instant>) -> (Arc<Self>, Receiver<()>) {
        let (node, done) = trigger::channel(0, |done| Self {
            parent: parent.cloned(),
            key: AtomicUsize::new(NOT_ADOPTED),
            deadline,
            done,
            cancelling: Once::new(),
            state: SpinLock::new(Ok(Live::default())),
        });
        if let Some(Err(ending)) = parent.map(|parent| parent.adopt(&node)) {
            node.finish(&ending);
        }
        (node, done)
    }

    fn adopt(&self, child: &Arc<Self>) -> Result<(), Ending> {
        let mut state = self.state.lock();
        let live = state.as_mut().map_err(|ending| ending.clone())?;
        let inherited = || self.parent.as_ref()?.cancelling.get().cloned();
        self.cancelling.call_once(|| inherited().unwrap_or_default());
        child.key.store(live.children.insert(Arc::downgrade(child)), Relaxed);
        Ok(())
    }

    /// Has it end at `deadline`, in a goroutine that `site` is said to have started.
    pub fn set_timer(self: &Arc<Self>, deadline: Instant, cause: Option<Cause>, site: Site) {
        if deadline <= Instant::now() {
            return self.finish(&Ending { error: Error::DeadlineExceeded, cause });
        }
        let this = Arc::downgrade(self);
        let mut timer = Timer::new(move || {
            let this = this.clone();
            let expire = move || this.upgrade().and_then(|this| this.expire());
            spawn::spawn(Options { site, ..Options::here() }, expire, drop);
        });
        if let Ok(live) = &mut *self.state.lock() {
            timer.start(deadline.nanos());
            (live.timer, live.cause) = (Some(timer), cause);
        }
    }

    fn expire(&self) -> Option<()> {
        let cause = self.state.lock().as_mut().ok()?.cause.take();
        self.finish(&Ending { error: Error::DeadlineExceeded, cause });
        Some(())
    }

    pub fn ending(&self) -> Option<Ending> {
        self.state.lock().as_ref().err().cloned()
    }

    /// Ends it and all its descendants, apart from those that have ended before.
    pub fn finish(&self, ending: &Ending) {
        let mut state = self.state.lock();
        let mut turn = None;
        if let Some(cancelling) = self.cancelling.get() {
            drop(state);
            turn = Some(cancelling.lock());
            state = self.state.lock();
        }
        // Not by recursion: a chain can be deeper than a stack.
        let mut pending = Vec::new();
        self.end(state, ending, &mut pending);
        while let Some(next) = pending.pop() {
            next.upgrade().inspect(|node| node.end(node.state.lock(), ending, &mut pending));
        }
        drop(turn);
        // Only now, so that an ancestor that is being cancelled sees to it that this one is done.
        self.leave_parent();
    }

    /// Ends this one alone, and adds its children to `pending`.
    fn end(
        &self,
        mut state: SpinGuard<Result<Live, Ending>>,
        ending: &Ending,
        pending: &mut Vec<Weak<Self>>,
    ) {
        let live = state.is_ok().then(|| mem::replace(&mut *state, Err(ending.clone())));
        drop(state);
        self.done.close();
        if let Some(Ok(mut live)) = live {
            pending.extend(live.children.drain());
        }
    }

    fn leave_parent(&self) {
        if let key @ ..NOT_ADOPTED = self.key.swap(NOT_ADOPTED, Relaxed)
            && let Some(parent) = &self.parent
            && let Ok(live) = &mut *parent.state.lock()
        {
            live.children.remove(key);
            // A crowd that has gone leaves no large table behind.
            if live.children.is_empty() && live.children.capacity() > 64 {
                live.children = Slab::new();
            }
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.leave_parent();
        // Each ancestor that goes too is first cut from its own parent, or this would recurse.
        let mut parent = self.parent.take();
        while let Some(mut ancestor) = parent.and_then(Arc::into_inner) {
            ancestor.leave_parent();
            parent = ancestor.parent.take();
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.timer.iter_mut().for_each(Timer::stop);
    }
}
