//! Blocking calls. A goroutine in one keeps its M, which is of no use to others until the call
//! returns. So the P goes to another M. This is why P exists.
//!
//! ```text
//! enter ──┬─ the call is short ──────────────────────── the M still has its P
//!         ├─ it is long: sysmon retakes the P ──┬────── the M takes its old P,
//!         └─ it sleeps: the M gives up the P ───┘       or an idle one,
//!                                                       or queues the goroutine and sleeps
//! ```
#![deny(unsafe_code)]

use super::policy::{self, Cause};
use super::{cores, preempt, schedule, wake};
use crate::machine::clock::{self, MICROSECOND, Nanos};
use crate::machine::{PreemptGuard, alarm};
use crate::sched::model::goroutine::{self, Flag, Goroutine};
use crate::sched::model::thread::{self, Assignment, Blocked};
use crate::sched::model::{Held, IDLE, M, counters, custom, global, proc, timer, trace};
use burrow_abi::trace::{Event, Release, Return};

/// A call that takes longer than this loses its P.
const LONG_CALL: Nanos = 500 * MICROSECOND;

/// Runs `call` with the M marked as blocked.
#[inline]
pub fn syscall<T>(call: impl FnOnce() -> T) -> T {
    struct Exit;
    impl Drop for Exit {
        #[inline]
        fn drop(&mut self) {
            exit();
        }
    }
    // A call inside a call is part of the outer one.
    let _exit = (!in_call()).then(|| {
        enter();
        Exit
    });
    call()
}

#[inline]
pub fn in_call() -> bool {
    goroutine::current().has(Flag::InCall)
}

/// Go: `entersyscall`.
fn enter() {
    let guard = PreemptGuard::new();
    let Some(p) = proc::held(&guard) else { custom::report_blocking() };
    let g = goroutine::current();
    g.mark(Flag::InCall, true);
    counters::here(&guard).syscalls.add(1);
    p.calls.add(1);
    begin_call(p, thread::current(&guard), &g);
}

/// Marks the M as blocked. A goroutine that parks inside its call leaves the M like any other,
/// and comes through here again on the M that next runs it.
#[inline]
pub(super) fn begin_call(p: Held, m: M, g: &Goroutine) {
    trace::about(g, |g| Event::SyscallEnter { g });
    g.set_syscall(true);
    let now = clock::now();
    m.call_began.set(now);
    alarm::no_later_than(p.guard, now + LONG_CALL);
}

/// sysmon's check on an M that it has interrupted in a call. Go: `retake`.
pub(super) fn retake_if_long(guard: &PreemptGuard, m: M, now: Nanos) {
    if let Some(p) = proc::held(guard) {
        // Calls in quick succession must not keep a P beyond its slice.
        let deadline = (m.call_began.get() + LONG_CALL).min(p.slice().ends.get());
        if now >= deadline {
            hand_off(guard, m, Release::Retaken);
        } else {
            alarm::no_later_than(guard, deadline);
        }
    }
}

/// Passes `m`'s P to another M if it has work, and else lets it idle. Go: `handoffp`.
fn hand_off(guard: &PreemptGuard, m: M, why: Release) {
    let Some(p) = proc::release(m, why) else { return };
    counters::here(guard).handoffs.add(1);
    if !p.queue.is_empty() || global::len() > 0 {
        wake::start_thread(guard, Assignment { proc: p, spinning: false });
    } else {
        wake::give_up(guard, Some(p), false);
    }
}

/// Ends the call. Its goroutine goes on only once it has a P. Go: `exitsyscall`.
fn exit() {
    let mut guard = PreemptGuard::new();
    let (m, g) = (thread::current(&guard), goroutine::current());
    g.mark(Flag::InCall, false);
    let how = if m.proc.get().is_some() { Return::Kept } else { regain_proc(&guard, m) };
    trace::about(&g, move |g| Event::SyscallExit { g, how });
    if how != Return::Queued {
        return g.set_syscall(false);
    }
    schedule::leave(&mut guard, |guard, g| {
        policy::enqueue(guard, g.into_runnable(), Cause::Readied)
    });
}

/// Takes an idle P for `m` if there is one, and its old one if it can.
#[cold]
fn regain_proc(guard: &PreemptGuard, m: M) -> Return {
    let counts = counters::here(guard);
    let (p, how, count) = if let Some(old) = IDLE.take(m.last_proc.get()) {
        (old, Return::OldProc, &counts.returns_to_old_proc)
    } else if let Some(idle) = IDLE.take_any() {
        (idle, Return::IdleProc, &counts.returns_to_idle_proc)
    } else {
        counts.returns_to_queue.add(1);
        return Return::Queued;
    };
    count.add(1);
    alarm::no_later_than(guard, proc::acquire(guard, m, proc::get(p)).slice().ends.get());
    how
}

impl Blocked {
    /// Leave this where the waker will find it, and keep `guard` until [`block`].
    pub fn current(guard: &PreemptGuard) -> Self {
        Self(thread::current(guard))
    }

    pub fn wake(self, guard: &PreemptGuard) {
        cores::wake(guard, self.0);
    }
}

/// Puts the M to sleep inside a call, and frees its P and its core. Go: `entersyscallblock`.
pub fn block(mut guard: PreemptGuard) {
    assert!(in_call(), "only a blocking call may put its M to sleep");
    preempt::step_aside(&mut guard, |guard, m| {
        hand_off(guard, m, Release::Blocked);
        cores::sleep(guard, m);
    });
}

/// Blocks the M until `deadline`.
pub fn sleep_until(deadline: Nanos) {
    let guard = PreemptGuard::new();
    timer::add(&guard, deadline, timer::Target::Thread(Blocked::current(&guard)));
    block(guard);
}
