//! Starting and stopping Ms, as the [idle protocol](crate::sched::model::idle) directs.
#![deny(unsafe_code)]

use super::{cores, explore::turns, schedule, steal};
use crate::machine::PreemptGuard;
use crate::sched::model::proc::{self, Proc};
use crate::sched::model::{
    IDLE, M, counters, custom, global, idle::Spinner, pool, thread::Assignment, trace,
};
use burrow_abi::trace::{Event, Release};

/// Call this after putting a goroutine in a queue. Go: `wakep`.
#[inline(always)]
pub fn work_added(guard: &PreemptGuard) {
    global::set_owes_wake_up(false);
    start_spinner(guard, IDLE.work_added());
}

#[inline(always)]
pub fn start_spinner(guard: &PreemptGuard, spinner: Option<Spinner>) {
    if let Some(Spinner(p)) = spinner {
        start_thread(guard, Assignment { proc: proc::get(p), spinning: true });
    }
}

/// Gives a P to an M from the pool, or to a new one. Go: `startm`.
#[cold]
pub fn start_thread(guard: &PreemptGuard, assignment: Assignment) {
    let m = pool::take().unwrap_or_else(|| {
        counters::here(guard).threads_created.add(1);
        pool::create(schedule::thread_main)
    });
    m.assignment.set(Some(assignment));
    counters::here(guard).wakeups.add(1);
    trace::emit(|| Event::Wake { m: m.id, p: assignment.proc.id });
    cores::wake(guard, m);
    turns::restart(guard);
}

/// Whether any queue holds a goroutine.
pub fn any_work() -> bool {
    global::len() + custom::len() > 0 || proc::in_service().any(|p| !p.queue.is_empty())
}

/// Lets `p`, whose queue is empty, go idle, and then looks in every queue one last time.
pub fn give_up(guard: &PreemptGuard, p: Option<&Proc>, was_spinning: bool) {
    debug_assert!(p.is_none_or(|p| p.queue.is_empty()), "a P with work goes idle");
    start_spinner(guard, IDLE.give_up(p.map(|p| p.id), was_spinning, any_work));
}

/// Sleeps in the pool until someone has a P for this M. Go: `stopm`.
pub fn sleep_until_needed(guard: &mut PreemptGuard, m: M) {
    let (p, was_spinning) = (proc::release(m, Release::Idle), m.spinning.take().is_some());
    // `give_up` looks for work one last time. With this M in the pool first, it is the one woken then.
    pool::join(m);
    give_up(guard, p, was_spinning);
    cores::sleep(guard, m);
    take_assignment(guard, m);
}

/// Takes the P that `m` was woken for, unless `gomaxprocs` has removed that P since.
pub fn take_assignment(guard: &PreemptGuard, m: M) {
    if let Some(Assignment { proc, spinning }) = m.assignment.take() {
        proc::acquire(guard, m, proc);
        m.spinning.set(spinning.then(steal::spin_deadline));
    }
}
