//! Starting and stopping Ms, as the [idle protocol](super::idle) directs.
#![deny(unsafe_code)]

use super::idle::{Idle, Spinner};
use super::proc::{self, Proc};
use super::thread::{self, Assignment, M};
use super::{cores, explore, global, schedule, stats, steal, trace};
use crate::machine::Pinned;
use burrow_abi::trace::{Event, Release};

pub static IDLE: Idle = Idle::new();

/// Call this after putting a goroutine in a queue. Go: `wakep`.
#[inline(always)]
pub fn work_added(pin: &Pinned) {
    start_spinner(pin, IDLE.work_added());
}

#[inline(always)]
pub fn start_spinner(pin: &Pinned, spinner: Option<Spinner>) {
    if let Some(Spinner(p)) = spinner {
        start_thread(pin, Assignment { proc: proc::get(p), spinning: true });
    }
}

/// Gives a P to an M from the pool, or to a new one. Go: `startm`.
#[cold]
pub fn start_thread(pin: &Pinned, assignment: Assignment) {
    let m = thread::take_from_pool().unwrap_or_else(|| {
        stats::here(pin).threads_created.add(1);
        thread::create(schedule::thread_main)
    });
    m.assignment.set(Some(assignment));
    stats::here(pin).wakeups.add(1);
    trace::emit(|| Event::Wake { m: m.id, p: assignment.proc.id });
    cores::wake(pin, m);
    explore::restart(pin);
}

/// Whether any queue holds a goroutine.
pub fn any_work() -> bool {
    global::len() > 0 || proc::in_service().any(|p| !p.queue.is_empty())
}

/// Lets `p`, whose queue is empty, go idle.
pub fn give_up(pin: &Pinned, p: Option<&Proc>, was_spinning: bool) {
    debug_assert!(p.is_none_or(|p| p.queue.is_empty()), "a P with work goes idle");
    start_spinner(pin, IDLE.give_up(p.map(|p| p.id), was_spinning, any_work));
}

/// Sleeps in the pool until someone has a P for this M. Go: `stopm`.
pub fn sleep_until_needed(pin: &mut Pinned, m: M) {
    let (p, was_spinning) = (proc::release(m, Release::Idle), m.spinning.take().is_some());
    // Join first: if the last look finds work, this M is the one that gets woken for it.
    thread::join_pool(m);
    give_up(pin, p, was_spinning);
    cores::sleep(pin, m);
    take_assignment(pin, m);
}

/// Takes up what the waker left. That is nothing if `gomaxprocs` has removed the P since.
pub fn take_assignment(pin: &Pinned, m: M) {
    if let Some(Assignment { proc, spinning }) = m.assignment.take() {
        proc::acquire(pin, m, proc);
        m.spinning.set(spinning.then(steal::patience));
    }
}
