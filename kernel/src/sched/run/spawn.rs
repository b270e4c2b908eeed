//! The beginning and the end of a goroutine. Go: `newproc`, `goexit0`.

use super::policy::{self, Cause};
use super::{explore, hooks::HOOKS, schedule};
use crate::machine::{PerCore, PreemptGuard, context::Context, cpu, cpu::per_core};
use crate::memory::{heap, stack::Stack, stack_pool};
use crate::sched::model::goroutine::{self, Flag, Goroutine, Identity};
use crate::sched::model::{
    Runnable, counters, custom, panic, panic::Catcher, site::Site, times, trace,
};
use crate::support::reference::Ref;
use alloc::sync::Arc;
use burrow_abi::trace::Event;
use core::sync::atomic::Ordering::Relaxed;
use core::{alloc::Layout, cell::Cell, ptr::NonNull, sync::atomic::AtomicU64};

/// How a goroutine is to be made.
pub struct Options {
    pub name: Option<Arc<str>>,
    /// With `None`, it gets a default stack when it first runs.
    pub stack: Option<Stack>,
    pub site: Site,
    pub priority: i8,
}

impl Options {
    #[inline]
    #[track_caller]
    pub fn here() -> Self {
        Self { name: None, stack: None, site: Site::here(), priority: 0 }
    }
}

/// A goroutine and its closures share one allocation.
#[repr(C)]
struct Spawned<Body, Finish> {
    goroutine: Goroutine,
    body: Body,
    finish: Finish,
}

/// `num_goroutine` counts a goroutine until it drops this.
pub struct Counted(());

impl Drop for Counted {
    #[inline]
    fn drop(&mut self) {
        let guard = PreemptGuard::new();
        if times::are_wanted() {
            goroutine::current().stamps.note_end(&guard);
        }
        counters::here(&guard).exited.add(1);
    }
}

/// Starts a goroutine, and returns its id. It runs `body` and then `finish`, which gets `None`
/// after `goexit`. `num_goroutine` stops counting it before `finish`, so whoever `finish` wakes finds
/// it gone.
#[inline]
pub fn spawn<T>(
    options: Options,
    body: impl FnOnce() -> T + Send + 'static,
    finish: impl FnOnce(Option<T>) + Send + 'static,
) -> u64 {
    spawn_counted(options, body, move |result, counted| {
        drop(counted);
        finish(result);
    })
}

/// Like [`spawn`], for a `finish` that may run the program's code, and must count while it does.
#[inline]
pub fn spawn_counted<T>(
    options: Options,
    body: impl FnOnce() -> T + Send + 'static,
    finish: impl FnOnce(Option<T>, Counted) + Send + 'static,
) -> u64 {
    // SAFETY: the closures borrow nothing.
    unsafe { spawn_borrowing(options, body, finish) }
}

/// # Safety
/// What the closures borrow must last until `finish` is done with it.
#[inline]
pub unsafe fn spawn_borrowing<T, Body, Finish>(options: Options, body: Body, finish: Finish) -> u64
where
    Body: FnOnce() -> T + Send,
    Finish: FnOnce(Option<T>, Counted) + Send,
{
    let layout = Layout::new::<Spawned<Body, Finish>>();
    let spawned =
        heap::allocate(layout).unwrap_or_else(|| alloc::alloc::handle_alloc_error(layout));
    let guard = PreemptGuard::new();
    let id = next_id(&guard);
    let parent = goroutine::try_current().map_or(0, |parent| parent.id());
    let Options { name, stack, site, priority } = options;
    // SAFETY: the block is new, the goroutine is its first field, and `main` frees it.
    let g = unsafe {
        let goroutine =
            Goroutine::new(Identity { id, parent, name, site }, main::<T, Body, Finish>, stack);
        spawned.cast().write(goroutine);
        let spawned = spawned.cast::<Spawned<Body, Finish>>();
        (&raw mut (*spawned.as_ptr()).body).write(body);
        (&raw mut (*spawned.as_ptr()).finish).write(finish);
        Runnable::new(Ref::new(spawned.cast()))
    };
    if priority != 0 {
        g.priority.set(priority);
        custom::note_priority(id, priority);
    }
    announce(&guard, g);
    id
}

#[inline(never)]
fn announce(guard: &PreemptGuard, g: Runnable) {
    counters::here(guard).spawned.add(1);
    let identity = &g.identity;
    if times::are_wanted() {
        g.mark(Flag::Timed, true);
        g.stamps.note_new();
    }
    explore::spawning(identity.parent);
    trace::emit(move || {
        let Identity { id, parent, name, site } = identity;
        let (name, file, line) =
            (name.as_deref().unwrap_or(""), site.location.file(), site.location.line());
        Event::Create { g: *id, parent: *parent, name, file, line, callers: site.callers.stack() }
    });
    policy::enqueue(guard, g, Cause::Readied);
}

/// Cores take ids in batches, so that they seldom share the counter.
#[inline]
pub fn next_id(guard: &PreemptGuard) -> u64 {
    const BATCH: u64 = 16;
    static TAKEN: AtomicU64 = AtomicU64::new(0);
    static LAST: PerCore<Cell<u64>> = per_core!(Cell::new(0));
    let last = LAST.get(guard);
    if last.get().is_multiple_of(BATCH) {
        last.set(TAKEN.fetch_add(BATCH, Relaxed));
    }
    last.update(|id| id + 1);
    last.get()
}

/// The first frame on every goroutine's stack.
extern "C" fn main<T, Body: FnOnce() -> T, Finish: FnOnce(Option<T>, Counted)>() -> ! {
    // SAFETY: this is the entry of a new context.
    drop(unsafe { Context::first_guard() });
    explore::starting();
    let spawned = cpu::goroutine().cast::<Spawned<Body, Finish>>();
    // SAFETY: `spawn_borrowing` made the goroutine with these types. Each closure is read once.
    let result = panic::catch_unwind(|| unsafe { (&raw const (*spawned).body).read() }());
    goroutine::current().unwinding.catcher.set(Catcher::Nothing);
    let result = result.map_err(|payload| (HOOKS.wait().unwound)(payload)).ok();
    #[cfg(feature = "std")]
    (HOOKS.wait().ending)();
    // SAFETY: as above.
    (unsafe { (&raw const (*spawned).finish).read() })(result, Counted(()));
    exit(Layout::new::<Spawned<Body, Finish>>())
}

#[inline(never)]
fn exit(layout: Layout) -> ! {
    schedule::leave(&mut PreemptGuard::new(), move |guard, g| {
        trace::about(&g, |g| Event::Exit { g });
        let g = g.into_ended();
        // SAFETY: it is off its stack for good, and in no queue. Its closures have been moved out.
        unsafe {
            stack_pool::give_back(guard, (*g).stack().unwrap_unchecked());
            g.drop_in_place();
            heap::free(NonNull::new_unchecked(g.cast()), layout);
        }
    });
    unreachable!("a goroutine ran after its end")
}
