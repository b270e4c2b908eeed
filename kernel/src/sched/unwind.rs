//! Panics and `goexit`. Both unwind the goroutine's stack and run its destructors. A panic stops
//! at the nearest `recover`, or else ends the program.

use super::dump::{self, Backtrace};
use super::goroutine::{self, G, Identity};
use super::timers::Timer;
use super::{park, schedule};
use crate::machine::clock::{self, Nanos, SECOND};
use crate::machine::console::note;
use crate::machine::crash::{self, Report};
use crate::machine::frame::Frame;
use crate::machine::{Pinned, cpu};
use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use core::any::Any;
use core::cell::Cell;
use core::fmt;
use core::panic::PanicInfo;
use unwinding::panic::{begin_panic, catch_unwind};

mod tables;
pub use tables::init;

/// How long the program's end waits for an unrecovered panic to run its destructors.
const GRACE: Nanos = SECOND;
/// If they take this long, they may never end, and the panic is mentioned without waiting for them.
const SLOW_UNWINDING: Nanos = 3 * SECOND;

/// A panic that [`recover`](crate::recover) stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panic(Arc<Text>);

#[derive(Debug, PartialEq, Eq)]
struct Text {
    message: String,
    location: String,
    /// The panic whose destructors were running when this one began.
    during: Option<Panic>,
}

impl Panic {
    /// What was given to `panic!`.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it happened, as `file:line:column`.
    pub fn location(&self) -> &str {
        &self.0.location
    }

    /// This panic, and then each that it interrupted.
    pub(super) fn and_earlier(&self) -> impl Iterator<Item = &Self> + Clone {
        core::iter::successors(Some(self), |panic| panic.0.during.as_ref())
    }

    /// Writes the first panic, and each later one indented, as Go does.
    fn report(&self, report: &mut Report) {
        let count = self.and_earlier().count();
        for (index, panic) in
            (0..count).rev().filter_map(|back| self.and_earlier().nth(back)).enumerate()
        {
            report.line(format_args!("{}panic: {panic}", if index > 0 { "\t" } else { "" }));
        }
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.message())
    }
}

impl core::error::Error for Panic {}

struct Goexit;

/// What would stop a panic that began now.
#[derive(Clone, Copy, PartialEq)]
enum Catcher {
    /// Nothing, and the stack cannot be unwound: it is being unwound already, or is finished.
    Nothing,
    /// Only the bottom of the stack.
    Bottom,
    Recover,
}

/// The part of a goroutine that only its own code uses.
pub(super) struct Unwinding {
    catcher: Cell<Catcher>,
    /// A panic has begun, and may not have its message yet.
    is_panicking: Cell<bool>,
    /// The latest panic whose destructors are running.
    panic: Cell<Option<Panic>>,
}

impl Unwinding {
    #[inline]
    pub const fn new() -> Self {
        Self {
            catcher: Cell::new(Catcher::Bottom),
            is_panicking: Cell::new(false),
            panic: Cell::new(None),
        }
    }

    #[inline]
    pub fn panic(&self) -> Option<Panic> {
        let panic = self.panic.take();
        self.panic.set(panic.clone());
        panic
    }
}

/// The first panic that no `recover` can stop, as it was before unwinding lost its stack.
struct Doom {
    panic: Panic,
    identity: Identity,
    cpu_time: Nanos,
    backtrace: Backtrace,
}

static DOOM: spin::Once<Doom> = spin::Once::new();

#[cfg_attr(target_os = "none", panic_handler)]
fn panic(info: &PanicInfo) -> ! {
    let g = goroutine::try_current().filter(|_| cpu::pins() == 0);
    let location =
        fmt::from_fn(|f| info.location().map_or(Ok(()), |location| write!(f, "{location}")));
    let Some(g) = g else {
        crash::fatal!("panic in the runtime: {} at {location}", info.message())
    };

    g.unwinding.is_panicking.set(true);
    // This runs the program's `Display`s, so it comes first, while another panic is harmless.
    let panic = Panic(Arc::new(Text {
        message: info.message().to_string(),
        location: location.to_string(),
        during: g.unwinding.panic(),
    }));
    let catcher = g.unwinding.catcher.replace(Catcher::Nothing);
    g.unwinding.panic.set(Some(panic.clone()));
    if catcher == Catcher::Nothing || !info.can_unwind() {
        crash::report_only(&|report| {
            if !is_doomed() {
                report_first_cause(report);
            }
            panic.report(report);
            dump::live_goroutine(report, g);
        });
    }
    if catcher == Catcher::Bottom {
        doom(g, panic.clone());
    }
    unwind(Box::new(panic))
}

#[inline(never)]
fn doom(g: G, panic: Panic) {
    let here = Frame::here();
    let live = here.fp..g.stack.get().map_or(0, |stack| stack.top());
    let read = |address: usize| {
        let is_live = live.contains(&address) && address.is_multiple_of(8);
        // SAFETY: the word is in the live part of this goroutine's own stack.
        is_live.then(|| unsafe { *(address as *const usize) })
    };
    let doom = Doom {
        panic,
        identity: g.identity.clone(),
        cpu_time: schedule::cpu_time(),
        backtrace: here.walk(read).collect(),
    };
    let _pin = Pinned::new();
    DOOM.call_once(|| {
        Timer::chore(mention_doom).start(clock::now() + SLOW_UNWINDING);
        doom
    });
}

fn mention_doom() {
    let Doom { panic, identity: Identity { id, .. }, .. } = DOOM.wait();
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

/// Runs a goroutine's function. Returns `None` if it called `goexit`.
#[inline(always)]
pub(super) fn run_goroutine<T>(g: G, body: impl FnOnce() -> T) -> Option<T> {
    let result = catch_unwind(body);
    g.unwinding.catcher.set(Catcher::Nothing);
    result.map_err(reached_bottom).ok()
}

#[cold]
fn reached_bottom(payload: Box<dyn Any + Send>) {
    if !payload.is::<Goexit>() {
        die();
    }
}

fn die() -> ! {
    crash::report_only(&|report| _ = report_doom(report))
}

/// Writes the report of the unrecovered panic, if there is one.
pub(super) fn report_doom(report: &mut Report) -> bool {
    let Some(Doom { panic, identity, cpu_time, backtrace }) = DOOM.get() else { return false };
    panic.report(report);
    dump::goroutine(report, identity, "running", *cpu_time, Some(panic), backtrace);
    true
}

/// Whatever else ends the program, an unrecovered panic came before it and may be its cause.
pub fn report_first_cause(report: &mut Report) {
    if report_doom(report) {
        report.line(format_args!("\nBefore that panic had run its destructors:\n"));
    }
}

/// Call this before ending the program or waiting for others. An unrecovered panic must have the
/// last word, even if one of its destructors has woken a goroutine that then returns from `main`.
pub fn yield_to_doom() {
    if let Some(doom) = DOOM.get() {
        if doom.identity.id != goroutine::current().id() {
            park::sleep_until(clock::now() + GRACE);
        }
        die();
    }
}

/// Whether the calling goroutine's own panic is the one that ends the program.
pub fn is_doomed() -> bool {
    DOOM.get().is_some_and(|doom| doom.identity.id == goroutine::current().id())
}
