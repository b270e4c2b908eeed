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

use super::goroutine::{self, G, State};
use super::proc::{self, Held};
use super::thread::{self, Assignment, M};
use super::wake::{self, IDLE};
use super::{cores, global, preempt, schedule, stats, timers, trace};
use crate::machine::clock::{self, MICROSECOND, Nanos};
use crate::machine::{Pinned, alarm};
use burrow_abi::trace::{Event, Release, Return};

/// A call that takes longer loses its P. This is also how often a stream of short calls is
/// interrupted to check.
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
    goroutine::current().in_call.get()
}

/// Go: `entersyscall`.
fn enter() {
    let pin = Pinned::new();
    let g = goroutine::current();
    g.in_call.set(true);
    stats::here(&pin).syscalls.add(1);
    begin_call(proc::held(&pin).expect("a running goroutine has a P"), thread::current(&pin), g);
}

/// Marks the M as blocked. A goroutine that parks inside its call leaves the M like any other,
/// and comes through here again on the M that next runs it.
#[inline]
pub(super) fn begin_call(p: Held, m: M, g: G) {
    trace::emit(move || Event::SyscallEnter { g: g.id() });
    g.set_state(State::Syscall);
    g.needs_care.set(true);
    p.calls.add(1);
    let now = clock::now();
    m.call_began.set(now);
    alarm::no_later_than(p.pin, now + LONG_CALL);
}

/// sysmon's check on an M that it has interrupted in a call. Go: `retake`.
pub(super) fn retake_if_long(pin: &Pinned, m: M, now: Nanos) {
    if let Some(p) = proc::held(pin) {
        // Calls in quick succession must not keep a P beyond its slice.
        let deadline = (m.call_began.get() + LONG_CALL).min(p.slice().ends());
        if now >= deadline {
            hand_off(pin, m, Release::Retaken);
        } else {
            alarm::no_later_than(pin, deadline);
        }
    }
}

/// Passes `m`'s P to another M if it has work, and else lets it idle. Go: `handoffp`.
fn hand_off(pin: &Pinned, m: M, why: Release) {
    let Some(p) = proc::release(m, why) else { return };
    stats::here(pin).handoffs.add(1);
    if !p.queue.is_empty() || global::len() > 0 {
        wake::start_thread(pin, Assignment { proc: p, spinning: false });
    } else {
        wake::give_up(pin, Some(p), false);
    }
}

/// Ends the call. Its goroutine goes on only once it has a P. Go: `exitsyscall`.
fn exit() {
    let mut pin = Pinned::new();
    let (m, g) = (thread::current(&pin), goroutine::current());
    g.in_call.set(false);
    let how = if m.proc.get().is_some() { Return::Kept } else { regain_proc(&pin, m) };
    trace::emit(move || Event::SyscallExit { g: g.id(), how });
    if how != Return::Queued {
        return g.set_state(State::Running);
    }
    schedule::leave(&mut pin, |pin, g| {
        g.set_state(State::Runnable);
        // It has waited for its call as a sleeper does for its timer, and may cut in likewise.
        preempt::enqueue_from_event(pin, [g].into_iter());
        wake::work_added(pin);
    });
}

/// Takes an idle P for `m` if there is one, and its old one for choice.
#[cold]
fn regain_proc(pin: &Pinned, m: M) -> Return {
    let counts = stats::here(pin);
    let (p, how, count) = if let Some(old) = IDLE.take(m.last_proc.get()) {
        (old, Return::OldProc, &counts.returns_to_old_proc)
    } else if let Some(idle) = IDLE.take_any() {
        (idle, Return::IdleProc, &counts.returns_to_idle_proc)
    } else {
        counts.returns_to_queue.add(1);
        return Return::Queued;
    };
    count.add(1);
    alarm::no_later_than(pin, proc::acquire(pin, m, proc::get(p)).slice().ends());
    how
}

/// The means to wake an M from [`block`].
#[must_use]
pub struct Blocked(M);

impl Blocked {
    /// Leave this where the waker will find it, and keep `pin` until [`block`].
    pub fn current(pin: &Pinned) -> Self {
        Self(thread::current(pin))
    }

    pub fn wake(self, pin: &Pinned) {
        cores::wake(pin, self.0);
    }
}

/// Puts the M to sleep inside a call, and frees its P and its core. Go: `entersyscallblock`.
pub fn block(mut pin: Pinned) {
    assert!(in_call(), "only a blocking call may put its M to sleep");
    preempt::step_aside(&mut pin, |pin, m| {
        hand_off(pin, m, Release::Blocked);
        cores::sleep(pin, m);
    });
}

/// Blocks the M until `deadline`.
pub fn sleep_until(deadline: Nanos) {
    let pin = Pinned::new();
    timers::add(&pin, deadline, timers::Target::Thread(Blocked::current(&pin)));
    block(pin);
}
