//! G: a goroutine.

use super::timers::Place;
use super::unwind::Unwinding;
use super::{WaitReason, global, proc};
use crate::machine::clock::Nanos;
use crate::machine::context::Context;
use crate::machine::{Pinned, cpu};
use crate::memory::stack::Stack;
use crate::memory::stack_pool;
use crate::support::reference::Ref;
use alloc::sync::Arc;
use core::cell::Cell;
use core::panic::Location;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

/// Valid from spawning until the goroutine ends.
pub type G = Ref<Goroutine>;

/// The numbers are Go's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// In a queue.
    Runnable = 1,
    /// On an M that has a P.
    Running = 2,
    /// On an M, inside `runtime::syscall`.
    Syscall = 3,
    /// Parked.
    Waiting = 4,
}

/// Who a goroutine is. It never changes.
#[derive(Clone)]
pub struct Identity {
    pub id: u64,
    /// The id of its creator, or 0.
    pub parent: u64,
    pub name: Option<Arc<str>>,
    pub site: &'static Location<'static>,
}

/// What every switch touches comes first, so that it shares a cache line.
#[repr(C)]
pub struct Goroutine {
    // For anyone.
    state: AtomicU8,
    /// Of all who could wake it from this wait, one has won the right. Go: `selectDone`.
    pub(super) claimed: AtomicBool,

    // For its holder: the M that runs it, the queue that it is in, or the one who wakes it.
    pub(super) reason: Cell<WaitReason>,
    /// It must be [prepared](super::schedule) before it runs again.
    pub(super) needs_care: Cell<bool>,
    pub(super) has_started: Cell<bool>,
    /// It is inside `runtime::syscall`, even if it is parked there.
    pub(super) in_call: Cell<bool>,
    pub(super) context: Context,
    pub(super) cpu_time: Cell<Nanos>,
    /// `None` until it first runs.
    pub(super) stack: Cell<Option<Stack>>,
    /// While it waits for a mutex: where that mutex keeps its holder's id.
    pub waits_for: Cell<*const AtomicU64>,
    pub(super) unwinding: Unwinding,

    // Under the lock of a timer heap.
    pub(super) timeout: Place,

    // These never change.
    pub(super) entry: extern "C" fn() -> !,
    pub identity: Identity,
}

impl Goroutine {
    #[inline]
    pub(super) fn new(
        identity: Identity,
        entry: extern "C" fn() -> !,
        stack: Option<Stack>,
    ) -> Self {
        Self {
            context: Context::new(),
            stack: Cell::new(stack),
            reason: Cell::new(WaitReason::Sleep),
            needs_care: Cell::new(true),
            has_started: Cell::new(false),
            in_call: Cell::new(false),
            cpu_time: Cell::new(0),
            waits_for: Cell::new(core::ptr::null()),
            unwinding: Unwinding::new(),
            state: AtomicU8::new(State::Runnable as u8),
            claimed: AtomicBool::new(false),
            timeout: Place::new(),
            entry,
            identity,
        }
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.identity.id
    }

    /// Acquire pairs with [`Self::set_state`]: who sees `Waiting` sees the saved context.
    #[inline]
    pub(super) fn state(&self) -> State {
        match self.state.load(Acquire) {
            1 => State::Runnable,
            2 => State::Running,
            3 => State::Syscall,
            _ => State::Waiting,
        }
    }

    #[inline]
    pub(super) fn set_state(&self, new: State) {
        use State::{Runnable, Running, Syscall, Waiting};
        debug_assert!(
            matches!(
                (self.state(), new),
                (Runnable | Syscall, Running)
                    | (Running, Syscall)
                    | (Running | Syscall, Waiting)
                    | (Running | Syscall | Waiting, Runnable)
            ),
            "goroutine {} goes from {:?} to {new:?}",
            self.id(),
            self.state(),
        );
        self.state.store(new as u8, Release);
    }
}

/// The goroutine whose code is running. `None` in the scheduler and in interrupt work.
#[inline(always)]
pub fn try_current() -> Option<G> {
    // SAFETY: only `set_current` writes this, and a goroutine outlives its own code.
    unsafe { Ref::from_raw(cpu::goroutine().cast()) }
}

#[inline(always)]
pub fn current() -> G {
    try_current().expect("only a goroutine gets here")
}

#[inline(always)]
pub(super) fn set_current(pin: &Pinned, g: Option<G>) {
    pin.set_goroutine(Ref::into_raw(g).cast());
}

/// The goroutine that `stack` belongs to.
///
/// # Safety
/// No other core may run while the result is in use.
pub(super) unsafe fn owner(stack: Stack) -> Option<G> {
    // SAFETY: a goroutine gives up its stack before it is freed.
    unsafe { Ref::from_raw(stack.owner.load(Relaxed).cast()) }
}

/// Every goroutine. There is no list of them to keep up: each has a stack or is in a queue.
///
/// # Safety
/// No other core may run while the result is in use.
pub(super) unsafe fn all() -> impl Iterator<Item = G> {
    // SAFETY: the caller's promise.
    let (started, global) =
        unsafe { (stack_pool::all().filter_map(|stack| owner(stack)), global::peek()) };
    let queued = proc::all().flat_map(|p| p.queue.peek()).chain(global);
    started.chain(queued.filter(|g| !g.has_started.get()))
}
