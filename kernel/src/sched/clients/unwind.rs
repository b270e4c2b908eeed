//! Panics and `goexit`. Both unwind the goroutine's stack and run its destructors. A panic stops
//! at the nearest `recover`, or else ends the program.

use super::dump;
use crate::machine::clock::{self, Nanos, SECOND};
use crate::machine::crash::{self, Report};
use crate::machine::{PreemptGuard, backtrace::Backtrace, console::note, cpu, frame::Frame};
use crate::sched::model::goroutine::{self, Goroutine, Identity};
use crate::sched::model::{panic::Catcher, timer::Timer};
use crate::sched::run::{park, schedule};
use alloc::{boxed::Box, string::ToString};
use core::{any::Any, panic::Location, panic::PanicInfo};
use unwinding::panic::{begin_panic, catch_unwind};

pub use crate::sched::model::panic::Panic;

/// How long the program's end waits for an unrecovered panic to run its destructors.
const GRACE: Nanos = SECOND;
/// If they take this long, they may never end, and the panic is mentioned without waiting for them.
const SLOW_UNWINDING: Nanos = 3 * SECOND;

struct Goexit;

/// The first panic that no `recover` can stop, as it was before unwinding lost its stack.
struct FatalPanic {
    panic: Panic,
    identity: Identity,
    cpu_time: Nanos,
    backtrace: Backtrace,
}

static FATAL_PANIC: spin::Once<FatalPanic> = spin::Once::new();

#[cfg_attr(target_os = "none", panic_handler)]
fn panic(info: &PanicInfo) -> ! {
    let g = goroutine::try_current().filter(|_| cpu::guards() == 0);
    let location = info.location().unwrap_or(Location::caller());
    let Some(g) = g else {
        crash::fatal!("panic in the runtime: {} at {location}", info.message())
    };

    g.unwinding.is_panicking.set(true);
    // This runs the program's `Display`s, so it comes first, while another panic is harmless.
    let panic = Panic::new(info.message().to_string(), location.to_string(), g.unwinding.panic());
    let catcher = g.unwinding.catcher.replace(Catcher::Nothing);
    g.unwinding.panic.set(Some(panic.clone()));
    if catcher == Catcher::Nothing || !info.can_unwind() {
        crash::report_only(&|report| {
            if !has_fatal_panic() {
                report_first_cause(report);
            }
            report_messages(report, &panic);
            dump::live_goroutine(report, &g);
        });
    }
    if catcher == Catcher::Bottom {
        note_fatal_panic(&g, panic.clone());
    }
    unwind(Box::new(panic))
}

#[inline(never)]
fn note_fatal_panic(g: &Goroutine, panic: Panic) {
    let here = Frame::here();
    let live = here.fp..g.stack().map_or(0, |stack| stack.top());
    let read = |address: usize| {
        let is_live = live.contains(&address) && address.is_multiple_of(8);
        // SAFETY: the word is in the live part of this goroutine's own stack.
        is_live.then(|| unsafe { *(address as *const usize) })
    };
    let fatal = FatalPanic {
        panic,
        identity: g.identity.clone(),
        cpu_time: schedule::cpu_time(),
        backtrace: here.walk(read).collect(),
    };
    let _guard = PreemptGuard::new();
    FATAL_PANIC.call_once(|| {
        Timer::daemon(mention_fatal_panic).start(clock::now() + SLOW_UNWINDING);
        fatal
    });
}

fn mention_fatal_panic() {
    let FatalPanic { panic, identity: Identity { id, .. }, .. } = FATAL_PANIC.wait();
    note!("runtime: goroutine {id} panicked at {}: {panic}", panic.location());
    note!("runtime: the program ends when that goroutine's destructors have run");
}

/// Whether the caller is a goroutine that is panicking.
pub fn is_panicking() -> bool {
    goroutine::try_current().is_some_and(|g| g.unwinding.is_panicking.get())
}

fn unwind(payload: Box<dyn Any + Send>) -> ! {
    let reason = begin_panic(payload);
    crash::fatal!("cannot unwind the stack (reason {})", reason.0)
}

/// Ends the calling goroutine after running its destructors.
pub fn goexit() -> ! {
    if goroutine::current().unwinding.catcher.replace(Catcher::Nothing) == Catcher::Nothing {
        crash::fatal!("goexit in a destructor of a goroutine that is already ending");
    }
    unwind(Box::new(Goexit))
}

pub fn recover<T>(f: impl FnOnce() -> T) -> Result<T, Panic> {
    let unwinding = &goroutine::current().unwinding;
    let catcher = unwinding.catcher.replace(Catcher::Recover);
    let (is_panicking, panic) = (unwinding.is_panicking.get(), unwinding.panic());
    let result = catch_unwind(f);
    unwinding.catcher.set(catcher);
    unwinding.is_panicking.set(is_panicking);
    unwinding.panic.set(panic);
    result.map_err(|payload| match payload.downcast() {
        Ok(panic) => *panic,
        Err(_) => goexit(),
    })
}

#[cold]
pub fn reached_bottom(payload: Box<dyn Any + Send>) {
    if !payload.is::<Goexit>() {
        die();
    }
}

/// Writes the first panic, and each later one indented, as Go does.
fn report_messages(report: &mut Report, last: &Panic) {
    let count = last.and_earlier().count();
    for (index, panic) in
        (0..count).rev().filter_map(|back| last.and_earlier().nth(back)).enumerate()
    {
        report.line(format_args!("{}panic: {panic}", if index > 0 { "\t" } else { "" }));
    }
}

fn die() -> ! {
    crash::report_only(&|report| _ = report_fatal_panic(report))
}

/// Writes the report of the unrecovered panic, if there is one.
pub(super) fn report_fatal_panic(report: &mut Report) -> bool {
    let Some(FatalPanic { panic, identity, cpu_time, backtrace }) = FATAL_PANIC.get() else {
        return false;
    };
    report_messages(report, panic);
    dump::goroutine(report, identity, "running", *cpu_time, Some(panic), backtrace);
    true
}

/// Whatever else ends the program, an unrecovered panic came before it and may be its cause.
pub fn report_first_cause(report: &mut Report) {
    if report_fatal_panic(report) {
        report.line(format_args!("\nBefore that panic had run its destructors:\n"));
    }
}

/// Call this before ending the program or waiting for others. An unrecovered panic must have the
/// last word, even if one of its destructors has woken a goroutine that then returns from `main`.
pub fn wait_for_fatal_panic() {
    if let Some(fatal) = FATAL_PANIC.get() {
        if fatal.identity.id != goroutine::current().id() {
            park::sleep_until(clock::now() + GRACE);
        }
        die();
    }
}

/// Whether the calling goroutine's own panic is the one that ends the program.
pub fn has_fatal_panic() -> bool {
    FATAL_PANIC.get().is_some_and(|fatal| fatal.identity.id == goroutine::current().id())
}
