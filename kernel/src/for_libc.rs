//! What the crate `burrow-libc` needs beyond the public API. It may change at any time.

use crate::machine::{PreemptGuard, SpinLock, cpu, crash};
use crate::sched::goroutine::{self, Goroutine};
use crate::sched::site::{self, Site};
use crate::sched::{devices, trace};
use crate::sync::{LazyLock, Mutex};
use crate::time::{Duration, Instant};
use crate::{Builder, JoinHandle, SpawnError, drivers::host_files, env};
use burrow_abi::boot::Entry;
use burrow_abi::files::{Reply, Request};
use burrow_abi::trace::Event;

pub use crate::io::print::write_bytes;
pub use crate::machine::console::Stream;
pub use crate::memory::heap::HEAP;
pub use crate::net::readiness::{Pollable, Readiness, Watcher};
pub use crate::sched::unwind::handler::install_hook;
pub use crate::sync::futex::{Woken, wait as futex_wait, wake as futex_wake};

/// A lock that a [`Watcher`] may take.
pub struct ShortLock<T>(SpinLock<T>);

impl<T> ShortLock<T> {
    /// It guards `value`.
    pub const fn new(value: T) -> Self {
        Self(SpinLock::new(value))
    }

    /// # Safety
    /// `f` must not park, since preemption is off.
    #[inline]
    pub unsafe fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.0.lock())
    }
}

/// Runs `wait`, which the network may end, so that no deadlock is reported meanwhile.
pub fn await_network<R>(wait: impl FnOnce() -> R) -> R {
    let _awaited = devices::Awaited::begin();
    wait()
}

/// Where the folders of the host appear, by their numbers.
pub fn host_folders() -> impl Iterator<Item = &'static str> {
    env::entries()
        .filter_map(|entry| if let Entry::Folder(path) = entry { Some(path) } else { None })
}

/// Makes a call on one of them. `data` goes with a write, and what it gives comes back in `answer`.
pub fn call_host(folder: usize, request: Request, data: &[u8], answer: &mut [u8]) -> Reply {
    static IS_SEEDED: LazyLock<bool> = LazyLock::new(|| env::seed().is_some());
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    // SAFETY: the lock lets one call at a time through.
    unsafe { host_files::call(folder, request, data, answer, *IS_SEEDED) }
}

/// Whether the `burrow` command runs the program.
pub fn is_hosted() -> bool {
    env::has(Entry::Hosted)
}

/// The moment from which the monotonic clock counts.
pub fn boot() -> Instant {
    Instant::from_nanos(0)
}

/// The calling goroutine's pointer to its thread-locals, which is null at first. `None` in the
/// scheduler, where only a panic asks.
#[inline(always)]
pub fn locals() -> Option<*const ()> {
    goroutine::try_current().map(|g| g.locals.get())
}

/// Unless that pointer is null when the goroutine ends, `burrow_drop_locals` is then called.
pub fn set_locals(locals: *const ()) {
    goroutine::current().locals.set(locals);
}

pub(crate) fn drop_locals() {
    unsafe extern "Rust" {
        safe fn burrow_drop_locals();
    }
    if !goroutine::current().locals.get().is_null() {
        burrow_drop_locals();
    }
}

/// Makes the calling goroutine's panics follow Rust.
pub fn become_thread() {
    goroutine::current().unwinding.is_thread.set(true);
}

/// Starts such a goroutine.
#[inline(always)]
pub fn start_thread<T: Send + 'static>(
    builder: Builder,
    f: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, SpawnError> {
    let site = Site { callers: site::own_frames(&goroutine::current()).collect(), ..Site::here() };
    builder.go_from(site, || {
        become_thread();
        f()
    })
}

/// Names the calling goroutine in dumps and traces.
pub fn set_name(name: &str) {
    trace::about(&goroutine::current(), |g| Event::Name { g, name });
    let (name, guard) = (Some(name.into()), PreemptGuard::new());
    // SAFETY: a running goroutine's name is read only by itself, or while it is stopped.
    let old =
        unsafe { (&raw mut (*cpu::goroutine().cast::<Goroutine>()).identity.name).replace(name) };
    drop((guard, old));
}

/// Ends the program with a report of the calling goroutine.
pub fn fatal(message: &str) -> ! {
    crash::fatal!("{message}")
}

/// The time since [`boot`].
#[inline]
pub fn uptime() -> Duration {
    boot().elapsed()
}
