//! The right to run a goroutine. There is one for each goroutine, and it cannot be copied. So code
//! with no `unsafe` cannot queue a goroutine twice, wake it twice, or touch it after giving it away.
//!
//! ```text
//!  spawn ──▶ Runnable ── start ──▶ Stopped ── resume ──▶ (it runs)
//!             ▲   ▲                 │  │ ▲                   │
//!             │   └─ into_runnable ─┘  │ └──── a switch ─────┘
//!             │                      park                    │ before it parks
//!             └── into_runnable ── Claim ◀── claim ── Waker ◀┘
//! ```
//!
//! To drop a right loses the goroutine. The compiler warns of that, and a checked build reports it.

use super::goroutine::{self, Flag, Goroutine, State};
use super::{thread::M, trace};
use crate::machine::{PreemptGuard, clock::Nanos, context::Resume};
use crate::support::reference::{Owned, Ref};
use burrow_abi::trace::Event;
use core::{mem::ManuallyDrop, ops::Deref, ptr, sync::atomic::Ordering::Relaxed};

/// A goroutine that is ready to run. Queues hold these.
pub type Runnable = Owned<Goroutine>;

/// A goroutine that an M holds, but is not running at this moment: the M is on its g0.
#[must_use]
pub struct Stopped {
    g: Owned<Goroutine>,
    m: M,
}

#[inline(always)]
fn current() -> Ref<Goroutine> {
    // SAFETY: each caller says why the goroutine outlives the result.
    unsafe { Ref::new(goroutine::current().0) }
}

impl Stopped {
    /// Takes back the goroutine that `m` was running.
    ///
    /// # Safety
    /// That goroutine must have just switched to g0.
    #[inline(always)]
    pub unsafe fn after_switch(guard: &PreemptGuard, m: M) -> Self {
        // SAFETY: its right went into `resume`.
        let g = unsafe { Owned::new(current()) };
        guard.set_goroutine(ptr::null_mut());
        Self { g, m }
    }

    /// Has `m` take `g`, whose CPU time counts from `now`.
    #[inline(always)]
    pub fn start(guard: &PreemptGuard, m: M, g: Runnable, now: Nanos) -> Self {
        debug_assert!(g.state() == State::Runnable, "goroutine {} is run twice", g.id());
        g.set_state(State::Running);
        if g.has_flags() {
            if g.has(Flag::Timed) {
                g.stamps.note_start(guard, g.is_new(), now);
            }
            g.prepare_stack(guard);
        }
        m.goroutine.set(&*g);
        m.charged_until.set(now);
        Self { g, m }
    }

    /// The context to jump to, for the goroutine to go on.
    #[inline(always)]
    pub fn resume(self, guard: &PreemptGuard) -> Resume {
        // SAFETY: the context has been prepared or saved, and this uses up the right to resume it.
        let context = unsafe { self.g.context.resume() };
        guard.set_goroutine(self.g.into_raw().cast());
        context
    }

    #[inline(always)]
    pub fn into_runnable(self) -> Runnable {
        self.m.goroutine.set(ptr::null());
        self.g.become_runnable();
        self.g
    }

    /// Leaves the goroutine to whoever claims its waker.
    #[inline(always)]
    pub fn park(self) {
        self.m.goroutine.set(ptr::null());
        self.g.set_state(State::Waiting);
        self.g.into_raw();
    }

    /// Gives up a goroutine that has ended, for the caller to free.
    #[inline(always)]
    pub fn into_ended(self) -> *mut Goroutine {
        self.m.goroutine.set(ptr::null());
        self.g.into_raw()
    }
}

impl Deref for Stopped {
    type Target = Goroutine;

    #[inline(always)]
    fn deref(&self) -> &Goroutine {
        &self.g
    }
}

/// The means to wake one goroutine from one wait.
pub struct Waker {
    pub(super) g: Ref<Goroutine>,
    is_contested: bool,
}

impl Waker {
    /// For a wait that only one party can end.
    ///
    /// # Safety
    /// The caller must park next, and make no other waker for that wait.
    #[inline(always)]
    pub unsafe fn sole() -> Self {
        Self { g: current(), is_contested: false }
    }

    /// Begins a wait that several parties race to end: the cases of a `select!`, or a timeout.
    #[inline]
    pub fn begin_contest() {
        goroutine::current().claimed.store(false, Relaxed);
    }

    /// For one party to such a wait.
    ///
    /// # Safety
    /// The caller must park next. Once woken, it must take back each waker that has not been claimed.
    #[inline]
    pub unsafe fn contested() -> Self {
        Self { g: current(), is_contested: true }
    }

    /// `None` if another party has won. Call it under the lock of the place where the waker was left.
    #[inline(always)]
    pub fn claim(self) -> Option<Claim> {
        let has_lost = self.is_contested && self.g.claimed.swap(true, Relaxed);
        if has_lost { None } else { Some(Claim(self.g)) }
    }
}

/// The right, and the duty, to wake a goroutine.
#[must_use]
pub struct Claim(Ref<Goroutine>);

impl Claim {
    #[inline(always)]
    pub fn into_runnable(self) -> Runnable {
        let g = ManuallyDrop::new(self).0;
        // The goroutine may not have left its stack yet, and two cores must never be on one stack.
        // It has preemption off, and is a few instructions from leaving.
        while g.state() != State::Waiting {
            core::hint::spin_loop();
        }
        let by = || goroutine::try_current().map_or(0, |by| by.id());
        trace::emit(move || Event::Ready { g: g.id(), by: by() });
        g.become_runnable();
        // SAFETY: `Stopped::park` has given up the right, and a wait has one claim.
        unsafe { Owned::new(g) }
    }
}

#[cfg(debug_assertions)]
impl Drop for Claim {
    fn drop(&mut self) {
        panic!("goroutine {} is lost: its `Claim` was dropped, so nobody can wake it", self.0.id())
    }
}
