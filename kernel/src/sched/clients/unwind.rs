//! Panics and `goexit`. Both unwind the goroutine's stack and run its destructors. A panic stops
//! at the nearest `recover`, or else ends the program.
#![deny(unsafe_code)]

use super::dump;
use crate::machine::clock::{self, Nanos, SECOND};
use crate::machine::crash::{self, Report};
use crate::machine::{PreemptGuard, backtrace::Backtrace, console::note};
use crate::sched::model::goroutine::{self, Goroutine, Identity};
use crate::sched::model::{panic::Catcher, site, timer::Timer};
use crate::sched::run::{park, schedule};
use alloc::boxed::Box;
use core::any::Any;

pub use crate::sched::model::panic::{Panic, catch_unwind};

/// Whose job it is to begin a panic: ours, or that of `std`.
#[cfg_attr(feature = "std", path = "unwind/with_std.rs")]
pub mod handler;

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

#[inline(never)]
fn backtrace_of(g: &Goroutine) -> Backtrace {
    site::own_frames(g).collect()
}

fn note_fatal_panic(g: &Goroutine, panic: Panic, backtrace: Backtrace) {
    let (identity, cpu_time) = (g.identity.clone(), schedule::cpu_time());
    let fatal = FatalPanic { panic, identity, cpu_time, backtrace };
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

/// Ends the calling goroutine after running its destructors.
pub fn goexit() -> ! {
    if goroutine::current().unwinding.catcher.replace(Catcher::Nothing) == Catcher::Nothing {
        crash::fatal!("goexit in a destructor of a goroutine that is already ending");
    }
    handler::unwind(Box::new(Goexit))
}

pub fn recover<T>(f: impl FnOnce() -> T) -> Result<T, Panic> {
    let unwinding = &goroutine::current().unwinding;
    let catcher = unwinding.catcher.replace(Catcher::Recover);
    let (is_panicking, panic) = (unwinding.is_panicking.get(), unwinding.panic());
    let result = catch_unwind(f);
    unwinding.catcher.set(catcher);
    unwinding.is_panicking.set(is_panicking);
    unwinding.panic.set(panic);
    result
        .map_err(|payload| if payload.is::<Goexit>() { goexit() } else { handler::caught(payload) })
}

#[cold]
pub fn reached_bottom(payload: Box<dyn Any + Send>) {
    if !payload.is::<Goexit>() {
        handler::uncaught(payload);
        die();
    }
}

/// Writes the first panic, and each later one indented, as Go does.
fn report_messages(report: &mut Report, last: &Panic) {
    let count = last.and_earlier().count();
    for (index, panic) in
        (0..count).rev().filter_map(|back| last.and_earlier().nth(back)).enumerate()
    {
        report.headline(format_args!("{}panic: {panic}", if index > 0 { "\t" } else { "" }));
    }
}

fn die() -> ! {
    crash::report_only(&|report| {
        dump::culprit(report, FATAL_PANIC.wait().identity.id, |report| {
            _ = report_fatal_panic(report)
        });
    })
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
