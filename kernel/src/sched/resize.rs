//! Setting the number of Ps. Go: `procresize`.

use super::proc::{self, Proc, ProcId};
use super::thread::{self, M};
use super::wake::{self, IDLE};
use super::{global, preempt, trace};
use crate::machine::Pinned;
use crate::machine::console::note;
use crate::machine::pause::{self, Paused};
use burrow_abi::MAX_PROCS;
use burrow_abi::trace::{Event, Release};

/// Makes the first Ps, and gives P0 to m0.
pub fn init(pin: &Pinned, m0: M, count: usize) {
    add_procs(within_limit(count));
    if let Some(p0) = IDLE.take(0) {
        proc::acquire(pin, m0, proc::get(p0));
        // It is about to look for work, so creating goroutine 1 need wake nobody else.
        m0.spinning.set(IDLE.start_spinning(proc::count()).then_some(0));
    }
}

/// Stops the world, changes the number of Ps, and returns what it was.
pub fn resize(count: usize) -> usize {
    let count = within_limit(count);
    let mut old = count;
    if count != proc::count() {
        preempt::step_aside(&mut Pinned::new(), |pin, _| {
            let spinners_lost = pause::others(pin, |paused| {
                old = proc::count();
                let spinners_lost = remove_procs(paused, count);
                add_procs(count);
                spinners_lost
            });
            // The last look also finds work for new Ps, and for what the removed ones left.
            (0..=spinners_lost).for_each(|spinner| wake::give_up(pin, None, spinner > 0));
        });
    }
    old
}

fn within_limit(count: usize) -> usize {
    if count > MAX_PROCS {
        note!("runtime: GOMAXPROCS={count} is above the limit; using {MAX_PROCS}");
    }
    count.min(MAX_PROCS)
}

fn add_procs(count: usize) {
    let old = proc::count();
    proc::set_count(count);
    trace::emit(|| Event::Procs { count: count as u16 });
    (old..count).for_each(|id| IDLE.put(id as ProcId));
}

/// Takes the Ps from `count` on out of service, and returns how many were held by spinners. An M
/// that finds its P gone queues its goroutine and goes to the pool.
fn remove_procs(paused: &Paused, count: usize) -> usize {
    let is_removed = |p: &Proc| usize::from(p.id) >= count;
    let mut spinners = 0;
    for m in thread::all(paused) {
        if let Some(assignment) =
            m.assignment.get().filter(|assignment| is_removed(assignment.proc))
        {
            m.assignment.set(None);
            trace::emit(|| Event::ProcStop {
                p: assignment.proc.id,
                m: m.id,
                why: Release::Removed,
            });
            spinners += usize::from(assignment.spinning);
        } else if m.proc.get().is_some_and(is_removed) {
            proc::release(m, Release::Removed);
            spinners += usize::from(m.spinning.take().is_some());
        }
    }
    for p in proc::in_service().skip(count) {
        IDLE.take(p.id);
        // These have waited already, so they go to the front, in their order.
        p.queue.peek().rev().for_each(global::push_front);
        p.queue.take_next();
        // SAFETY: nobody holds the P now.
        while unsafe { p.queue.owner() }.pop().is_some() {}
    }
    spinners
}
