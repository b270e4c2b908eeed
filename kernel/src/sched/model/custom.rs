//! The seam for a policy that the program has set. `policy/driver.rs` is on its other side. The rest of the
//! scheduler can be read as if [`get`] were always `None`.

use super::{Held, M, Runnable, goroutine, goroutine::Goroutine, thread};
use crate::machine::clock::Nanos;
use crate::machine::{PreemptGuard, console::note, crash::fatal, world::WorldStopped};
use crate::support::reference::{AtomicRef, Ref};
use burrow_abi::trace::Stop;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// A program that sets no policy links none of these.
pub struct Hooks {
    /// Takes a goroutine that has stopped for this reason, or else has been readied.
    pub enqueue: fn(&PreemptGuard, Runnable, Option<Stop>),
    /// Also sets the length of the P's next slice.
    pub pick: fn(Held, M) -> Option<Runnable>,
    /// Runs on g0 at each interrupt of a goroutine, and may end its slice.
    pub interrupted: fn(&PreemptGuard),
    /// The caller is about to park on a mutex, which has this address and holder, and which it has
    /// wanted since this time.
    pub waits_for_mutex: fn(usize, u64, Nanos),
    /// The caller unlocks the mutex at this address.
    pub choose_heir: fn(usize) -> Option<Heir>,
    /// The goroutine with the lowest id above this one, of those that the policy holds. No other core may
    /// run while the result is in use.
    pub peek: unsafe fn(u64) -> Option<&'static Goroutine>,
}

/// The waiter that is next for a mutex.
#[derive(Clone, Copy)]
pub struct Heir {
    pub id: u64,
    /// Its priority is above that of the goroutine that unlocks.
    pub is_urgent: bool,
}

static HOOKS: AtomicRef<Hooks> = AtomicRef::none();
/// How many goroutines wait for the policy to pick them.
pub static WAITING: AtomicUsize = AtomicUsize::new(0);
static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// The answer holds until the caller's next safepoint.
#[inline(always)]
pub fn get() -> Option<Ref<Hooks>> {
    HOOKS.load(Relaxed).inspect(|_| core::hint::cold_path())
}

pub fn set(_: &WorldStopped, hooks: Option<&'static Hooks>) {
    // SAFETY: they are static, and never change.
    HOOKS.store(hooks.map(|hooks| unsafe { Ref::new(hooks.into()) }), Relaxed);
    HAS_WARNED.store(false, Relaxed);
}

pub fn len() -> usize {
    WAITING.load(Relaxed)
}

/// Whether the caller is the policy's own code, which alone runs as a goroutine that has no M.
pub fn is_caller() -> bool {
    goroutine::try_current().is_some() && thread::try_current(&PreemptGuard::new()).is_none()
}

/// Whose fault a panic is, if preemption is off.
pub fn culprit() -> &'static str {
    if is_caller() { "the scheduling policy" } else { "the runtime" }
}

/// For a caller that needs an M and a P, and finds none. Only a policy's code rightly runs so.
#[cold]
pub extern "rust-cold" fn report_blocking() -> ! {
    assert!(is_caller(), "a goroutine runs without a P");
    fatal!("the scheduling policy blocks or yields, and nothing can run until it returns")
}

/// Says, once for each policy, that `policy` takes no notice of a priority that is not 0.
pub fn warn_of_priority(policy: &str, id: u64, priority: i8) {
    if priority != 0 && !HAS_WARNED.swap(true, Relaxed) {
        note!(
            "runtime: goroutine {id} has priority {priority}, which {policy} ignores: \
             call runtime::set_policy(policy::Priority::default())"
        );
    }
}

/// Call this when a goroutine gets a priority.
pub fn note_priority(id: u64, priority: i8) {
    if get().is_none() {
        warn_of_priority("Go's scheduling policy", id, priority);
    }
}
