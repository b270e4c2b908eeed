//! Asking and telling the scheduler. Go: package `runtime`.
#![deny(unsafe_code)]

use crate::machine::cpu;
use crate::memory::frames;
use crate::policy::{self, Policy};
use crate::sched::{
    counters, dump, goroutine, handoff, proc, resize, scavenge, schedule, stats, times, unwind,
};
use crate::time::Duration;

pub use crate::memory::frames::MemStats;
pub use crate::sched::{stats::Stats, times::Times};

/// Lets other goroutines run. The caller goes to the back of the global queue.
#[inline]
pub fn gosched() {
    schedule::yield_now();
}

/// Sets how many goroutines may run at once, and returns the old number. 0 only asks.
///
/// A change stops the world. The number may be above that of the cores. One above 256 counts as
/// 256, with a warning.
pub fn gomaxprocs(n: usize) -> usize {
    if n == 0 { proc::count() } else { resize::resize(n) }
}

/// Has `policy` schedule all goroutines from now on, and drops the policy that did. It stops the world,
/// for a time in proportion to the number of goroutines.
#[track_caller]
pub fn set_policy(policy: impl Policy) {
    policy::switch::to(Some(alloc::boxed::Box::new(policy)));
}

/// Goes back to Go's policy.
#[track_caller]
pub fn reset_policy() {
    policy::switch::to(None);
}

/// The caller's priority, or a higher one that it has inherited from a goroutine that waits for it.
pub fn priority() -> i8 {
    policy::driver::priority_of(&goroutine::current())
}

/// Changes the caller's own priority, and lets the policy pick again. It is how `main` and the threads
/// of `std` get [one](crate::Builder::priority).
pub fn set_priority(priority: i8) {
    goroutine::current().priority.set(priority);
    crate::sched::custom::note_priority(goroutine_id(), priority);
    schedule::yield_locally();
}

/// How many cores the machine has.
pub fn num_cpu() -> usize {
    cpu::count()
}

/// How many goroutines exist, `main` included.
pub fn num_goroutine() -> usize {
    counters::goroutines()
}

/// The core that the caller is on, from 0. It may have moved by the time that this returns.
#[inline]
pub fn current_cpu() -> usize {
    cpu::index()
}

/// The caller's id, as dumps and traces show it. `main` is 1, and no id is used twice.
#[inline]
pub fn goroutine_id() -> u64 {
    goroutine::current().id()
}

/// The name that [`Builder::name`](crate::Builder::name) gave the caller.
pub fn goroutine_name() -> Option<alloc::string::String> {
    goroutine::current().identity.name.as_deref().map(Into::into)
}

/// How long the caller has been on a core.
pub fn cpu_time() -> Duration {
    Duration::from_nanos(schedule::cpu_time())
}

/// Ends the calling goroutine, after its destructors and `defer!`s have run.
/// [`recover`](crate::recover) does not stop it. If `main` calls it, the other goroutines go on.
pub fn goexit() -> ! {
    unwind::goexit()
}

/// Runs `f` as a blocking call: if it takes long, or sleeps, other goroutines get this P.
///
/// Inside `f`, [`time::sleep`](crate::time::sleep) and device waits put the whole M to sleep.
/// All else works as it does outside. A channel or a lock that blocks frees the M, and `f` goes
/// on later as a blocking call on whichever M picks it up.
///
/// ```
/// use burrow::{runtime, time};
///
/// let handoffs = runtime::stats().handoffs;
/// runtime::syscall(|| time::sleep(time::Duration::from_millis(10)));
/// assert!(runtime::stats().handoffs > handoffs);
/// ```
#[inline]
pub fn syscall<T>(f: impl FnOnce() -> T) -> T {
    handoff::syscall(f)
}

/// Runs the scavenger now: it gives back cached stacks, the unused pages of stacks, free heap
/// spans and surplus Ms. It stops the world, for a time in proportion to the number of goroutines.
pub fn gc() {
    scavenge::run_now();
}

/// Shows every goroutine on standard error, as a deadlock's report does, and returns. It stops the world
/// meanwhile. Go: `runtime.Stack`, for all goroutines.
pub fn dump() {
    dump::show();
}

/// Counts and times of what the scheduler has done. A program that has this call anywhere pays a few
/// percent at each switch, to keep the times.
pub fn stats() -> Stats {
    stats::read(times::read)
}

/// What physical memory is used for.
pub fn mem_stats() -> MemStats {
    frames::with(|memory| memory.frames.stats())
}
