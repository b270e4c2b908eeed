//! Recording the scheduler's events for `burrow run --trace`. They go to memory that the host
//! shares, so they survive however the run ends.

use super::goroutine::{self, Goroutine};
use super::{custom, site, thread};
use crate::machine::backtrace::Callers;
use crate::machine::paging::Access;
use crate::machine::{PreemptGuard, clock, cpu, pci, tracepoint};
use crate::memory;
use burrow_abi::trace::{BUFFER_BYTES, Event, Origin, Recorder, Stack, WaitReason};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

static WATCHER: spin::Once<fn(&Event)> = spin::Once::new();
static RECORDER: spin::Once<Recorder<'static>> = spin::Once::new();

/// The tracepoints are also on for `--chaos`, and the buffer is also there for `--profile`.
static WANTS_EVENTS: AtomicBool = AtomicBool::new(false);

/// How many frames of a stack an event keeps.
const DEPTH: usize = 32;

/// Starts recording if the host has attached a buffer.
pub fn init(wants_events: bool) {
    if let Some(physical) = pci::shared_memory(BUFFER_BYTES) {
        // SAFETY: the device is plain memory, which only the recorder uses.
        let words = unsafe {
            let start =
                memory::map_device(physical, BUFFER_BYTES, Access::Data).cast::<AtomicU64>();
            core::slice::from_raw_parts(start.as_ptr(), BUFFER_BYTES / size_of::<AtomicU64>())
        };
        RECORDER.call_once(|| Recorder::new(words));
        WANTS_EVENTS.store(wants_events, Relaxed);
    }
}

/// Has `watcher` see every event from now on, in a checked build. The labs' tests use this.
///
/// # Safety
/// It runs inside the scheduler, so it must not block, wake, allocate or print.
pub unsafe fn watch(watcher: fn(&Event)) {
    WATCHER.call_once(|| watcher);
    WANTS_EVENTS.store(true, Relaxed);
}

/// Marks where the program ended.
pub fn end(status: u8) {
    emit(|| Event::End { status });
}

/// Records that `g`, which has just left its stack, parks.
#[inline(always)]
pub fn park(g: &Goroutine) {
    when_tracing(move || {
        let (reason, on) = (g.reason.get(), g.waits_for.get());
        // SAFETY: a goroutine that joins another points to that one's id, in the handle that it holds.
        let on = if reason == WaitReason::Join { unsafe { *on.cast() } } else { on.addr() as u64 };
        let callers: Callers<DEPTH> = site::saved_frames(g).collect();
        record(&Event::Park { g: g.id(), reason, on, stack: callers.stack() });
    });
}

/// Records what the calling goroutine does. `event` gets its id and its stack.
#[inline(always)]
pub fn here<T: Copy>(detail: T, event: impl for<'a> FnOnce(u64, &'a T, Stack<'a>) -> Event<'a>) {
    when_tracing(move || {
        if let Some(g) = goroutine::try_current().filter(|_| !custom::is_caller()) {
            record(&event(g.id(), &detail, own_callers(&g).stack()));
        }
    });
}

#[inline(never)]
fn own_callers(g: &Goroutine) -> Callers<DEPTH> {
    site::own_frames(g).collect()
}

/// Records an event. With tracing off it costs a `nop`.
#[inline(always)]
pub fn emit<'a>(event: impl FnOnce() -> Event<'a>) {
    when_tracing(move || record(&event()));
}

/// Records an event about the goroutine whose id `event` gets.
#[inline(always)]
pub fn about<'a>(g: &Goroutine, event: impl FnOnce(u64) -> Event<'a>) {
    emit(move || event(g.id()));
}

#[inline(always)]
fn when_tracing(f: impl FnOnce()) {
    /// It saves the caller's registers itself, so that a caller keeps nothing on its stack for it.
    #[inline(never)]
    extern "rust-cold" fn call(f: impl FnOnce()) {
        if WANTS_EVENTS.load(Relaxed) {
            f();
        }
    }
    if cfg!(debug_assertions) || tracepoint::is_enabled() {
        call(f);
    }
}

/// Records an event for each item.
#[inline(always)]
pub fn emit_each<'a, T>(items: impl Iterator<Item = T>, event: impl Fn(T) -> Event<'a>) {
    when_tracing(move || items.for_each(|item| record(&event(item))));
}

#[cold]
#[inline(never)]
pub fn record(event: &Event) {
    let guard = PreemptGuard::new();
    let m = thread::try_current(&guard);
    let p = m.and_then(|m| m.proc.get()).map(|p| p.id);
    let origin = Origin { time: clock::now(), core: cpu::index() as u8, m: m.map(|m| m.id), p };
    RECORDER.get().inspect(|recorder| recorder.record(origin, event));
    WATCHER.get().inspect(|watcher| watcher(event));
}
