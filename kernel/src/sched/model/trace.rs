//! Recording the scheduler's events for `burrow run --trace`. They go to memory that the host
//! shares, so they survive however the run ends.

use super::{goroutine::Goroutine, thread};
use crate::machine::paging::Access;
use crate::machine::{PreemptGuard, clock, cpu, pci, tracepoint};
use crate::memory::{self, frames};
use burrow_abi::trace::{BUFFER_BYTES, Event, Origin, Recorder};
use core::sync::atomic::AtomicU64;

static RECORDER: spin::Once<Recorder<'static>> = spin::Once::new();

/// Starts recording if the host has attached a buffer.
///
/// # Safety
/// The other cores must not have started.
pub unsafe fn init() {
    if let Some(physical) = pci::shared_memory(BUFFER_BYTES) {
        // SAFETY: the device is plain memory, which only the recorder uses.
        let words = unsafe {
            let start =
                memory::map_device(physical, BUFFER_BYTES, Access::Data).cast::<AtomicU64>();
            core::slice::from_raw_parts(start.as_ptr(), BUFFER_BYTES / size_of::<AtomicU64>())
        };
        RECORDER.call_once(|| Recorder::new(words));
        // SAFETY: the caller's promise.
        frames::with(|memory| unsafe { tracepoint::enable(&mut memory.tables) });
    }
}

/// Marks where the program ended.
pub fn end() {
    emit(|| Event::End);
}

/// Records an event. With tracing off it costs a `nop`.
#[inline(always)]
pub fn emit<'a>(event: impl FnOnce() -> Event<'a>) {
    if tracepoint::is_enabled() {
        record_made(event);
    }
}

/// Records an event about the goroutine whose id `event` gets.
#[inline(always)]
pub fn about<'a>(g: &Goroutine, event: impl FnOnce(u64) -> Event<'a>) {
    emit(move || event(g.id()));
}

/// It saves the caller's registers itself, so that a caller keeps nothing on its stack for it.
#[inline(never)]
extern "rust-cold" fn record_made<'a>(event: impl FnOnce() -> Event<'a>) {
    record(&event());
}

/// Records an event for each item.
#[inline(always)]
pub fn emit_each<'a, T>(items: impl Iterator<Item = T>, event: impl Fn(T) -> Event<'a>) {
    if tracepoint::is_enabled() {
        items.for_each(|item| record(&event(item)));
    }
}

#[cold]
#[inline(never)]
fn record(event: &Event) {
    let guard = PreemptGuard::new();
    let m = thread::try_current(&guard);
    let p = m.and_then(|m| m.proc.get()).map(|p| p.id);
    let origin = Origin { time: clock::now(), core: cpu::index() as u8, m: m.map(|m| m.id), p };
    RECORDER.wait().record(origin, event);
}
