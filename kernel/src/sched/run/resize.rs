//! Setting the number of Ps. Go: `procresize`.
#![deny(unsafe_code)]

use super::{preempt, wake};
use crate::machine::world::{WORLD, WorldStopped};
use crate::machine::{PreemptGuard, console::note};
use crate::sched::model::proc::{self, Proc, ProcId, QUEUE_CAPACITY};
use crate::sched::model::{IDLE, M, global, pool, thread::Assignment, trace};
use burrow_abi::MAX_PROCS;
use burrow_abi::trace::{Event, Release};
use smallvec::SmallVec;

/// Makes the first Ps, and gives P0 to m0.
pub fn init(guard: &PreemptGuard, m0: M, count: usize) {
    global::init();
    add_procs(within_limit(count));
    if let Some(p0) = IDLE.take(0) {
        proc::acquire(guard, m0, proc::get(p0));
        // It is about to look for work, so creating goroutine 1 need wake nobody else.
        m0.spinning.set(IDLE.start_spinning(proc::count()).then_some(0));
    }
}

/// Stops the world, changes the number of Ps, and returns what it was.
pub fn resize(count: usize) -> usize {
    let count = within_limit(count);
    let mut old = count;
    if count != proc::count() {
        preempt::step_aside(&mut PreemptGuard::new(), |guard, _| {
            let spinners_lost = WORLD.stop(guard, |stopped| {
                old = proc::count();
                let spinners_lost = remove_procs(stopped, count);
                add_procs(count);
                spinners_lost
            });
            // Each call also looks for work, which may be for a new P, or left by a removed one.
            (0..=spinners_lost).for_each(|spinner| wake::give_up(guard, None, spinner > 0));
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
fn remove_procs(stopped: &WorldStopped, count: usize) -> usize {
    let is_removed = |p: &Proc| usize::from(p.id) >= count;
    let mut spinners = 0;
    for m in pool::all(stopped) {
        if let Some(Assignment { proc, spinning }) = m.assignment.get()
            && is_removed(proc)
        {
            m.assignment.set(None);
            trace::emit(|| Event::ProcStop { p: proc.id, m: m.id, why: Release::Removed });
            spinners += usize::from(spinning);
        } else if m.proc.get().is_some_and(is_removed) {
            proc::release(m, Release::Removed);
            spinners += usize::from(m.spinning.take().is_some());
        }
    }
    for p in proc::in_service().skip(count) {
        IDLE.take(p.id);
        let mut queued: SmallVec<[_; QUEUE_CAPACITY + 1]> = p.drain(stopped).collect();
        // These have waited already, so they go to the front, in their order.
        queued.drain(..).rev().for_each(global::push_front);
    }
    spinners
}
