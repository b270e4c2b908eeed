//! M: a kernel thread. There is one for each core, and more when some are in blocking calls or
//! GOMAXPROCS is above the number of cores.

use super::goroutine::{Flag, Goroutine};
use super::proc::{Proc, ProcId};
use crate::machine::{PreemptGuard, clock::Nanos, context::Context, cpu};
use crate::memory::stack::Stack;
use crate::support::list::{Linked, Links};
use crate::support::reference::Ref;
use core::{cell::Cell, ptr::NonNull};

/// Valid until the scavenger finds the thread long asleep in the pool.
pub type M = Ref<Thread>;

/// What a waker gives an M that it takes from the pool.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub proc: &'static Proc,
    pub spinning: bool,
}

pub struct Thread {
    pub id: u32,
    /// `None` for m0, whose g0 is the stack that the machine booted on.
    pub(super) g0: Option<Stack>,

    // For the thread itself, and for whoever has stopped the world.
    pub g0_top: Cell<usize>,
    /// Null unless it runs one, or has [stopped](super::rights::Stopped) it.
    pub(super) goroutine: Cell<*const Goroutine>,
    pub proc: Cell<Option<&'static Proc>>,
    pub last_proc: Cell<ProcId>,
    /// While the M looks for work to steal: the time at which it may give up.
    pub spinning: Cell<Option<Nanos>>,
    /// The time up to which its goroutine's CPU time has been counted.
    pub charged_until: Cell<Nanos>,
    pub call_began: Cell<Nanos>,
    pub on_core_since: Cell<Nanos>,
    /// Where it left off, while it has no core.
    pub context: Context,

    // For whoever took it from the pool, until it wakes.
    pub assignment: Cell<Option<Assignment>>,
    /// The scavenger has seen it in the pool, and it has not been needed since.
    pub(super) unneeded: Cell<bool>,

    // Under the lock of the cores.
    pub asleep: Cell<bool>,
    /// It was woken before it fell asleep.
    pub woken_early: Cell<bool>,

    /// In the pool, or in line for a core.
    links: Links<Thread>,
}

// SAFETY: the comments on the fields say who may touch each.
unsafe impl Sync for Thread {}

impl Linked for Thread {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

static M0: Thread = Thread::new(0, None);
impl Thread {
    pub(super) const fn new(id: u32, g0: Option<Stack>) -> Self {
        Self {
            id,
            g0,
            g0_top: Cell::new(0),
            goroutine: Cell::new(core::ptr::null()),
            proc: Cell::new(None),
            last_proc: Cell::new(0),
            spinning: Cell::new(None),
            charged_until: Cell::new(0),
            call_began: Cell::new(0),
            on_core_since: Cell::new(0),
            context: Context::new(),
            assignment: Cell::new(None),
            unneeded: Cell::new(false),
            asleep: Cell::new(g0.is_some()),
            woken_early: Cell::new(false),
            links: Links::new(),
        }
    }

    #[inline(always)]
    pub fn goroutine(&self) -> Option<&Goroutine> {
        // SAFETY: the M forgets a goroutine before anyone else can have it.
        unsafe { self.goroutine.get().as_ref() }
    }

    #[inline]
    pub fn goroutine_id(&self) -> Option<u64> {
        self.goroutine().map(Goroutine::id)
    }

    pub fn is_in_call(&self) -> bool {
        self.goroutine().is_some_and(|g| g.has(Flag::InCall))
    }

    /// Adds the time up to `now` to its goroutine's CPU time.
    #[inline]
    pub fn charge(&self, now: Nanos) {
        let since = self.charged_until.replace(now);
        if let Some(g) = self.goroutine() {
            g.cpu_time.update(|time| time + now.saturating_sub(since));
        }
    }
}

pub(super) fn m0() -> M {
    // SAFETY: it is static.
    unsafe { Ref::new(NonNull::from(&M0)) }
}

/// Makes the code that is booting m0, and its stack g0.
pub fn become_m0(guard: &PreemptGuard, stack_top: usize) -> M {
    M0.g0_top.set(stack_top);
    set_current(guard, Some(m0()));
    m0()
}

/// The M on this core. An idle core has none.
#[inline(always)]
pub fn try_current(_: &PreemptGuard) -> Option<M> {
    // SAFETY: only `set_current` writes this, and an M on a core is not in the pool.
    unsafe { Ref::from_raw(cpu::thread().cast()) }
}

#[inline(always)]
pub fn current(guard: &PreemptGuard) -> M {
    try_current(guard).expect("only an M gets here")
}

pub fn set_current(guard: &PreemptGuard, m: Option<M>) {
    guard.core().thread.store(Ref::into_raw(m).cast(), core::sync::atomic::Ordering::Relaxed);
}

/// The means to wake an M that sleeps inside a blocking call.
#[must_use]
pub struct Blocked(pub(crate) M);
