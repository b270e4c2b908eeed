//! Goroutines in crash reports, in Go's layout.

use super::census;
use super::unwind::{self, Panic};
use crate::machine::clock::{self, Nanos};
use crate::machine::crash::{self, Detail, Report};
use crate::machine::{backtrace::Backtrace, console::Stream, cpu};
use crate::memory::stack::Peeker;
use crate::sched::model::goroutine::{self, Goroutine, Identity, State};
use crate::sched::model::{M, counters};
use crate::support::reference::Ref;
use core::{fmt::Write, ptr::NonNull, sync::atomic::Ordering::Relaxed, time::Duration};
use smallvec::SmallVec;

/// A dump shows no more goroutines than this, since they are sorted on the stack.
const MAX_GOROUTINES: usize = 10_000;
/// Every core is idle, and nothing can wake one.
pub fn deadlock() -> ! {
    crash::report_only(&|report| {
        if unwind::report_fatal_panic(report) {
            return;
        }
        let why = match counters::goroutines() {
            0 => "no goroutines (main called runtime.Goexit)",
            _ => "all goroutines are asleep",
        };
        report.line(format_args!("fatal error: {why} - deadlock!"));
        all(report);
    })
}

pub fn describe(report: &mut Report, detail: Detail) {
    match (detail, goroutine::try_current()) {
        (Detail::All, _) => all(report),
        (Detail::Current, Some(g)) => goroutine_with_cause(report, &g),
        (Detail::Current, None) => {
            report.line(format_args!("\nruntime stack:"));
            let peeker = Peeker::new(report);
            let here = report.position(cpu::index());
            let frames = here.into_iter().flat_map(|frame| frame.walk(|at| peeker.word(at)));
            frames.collect::<Backtrace>().write(report);
        }
    }
}

fn all(report: &mut Report) {
    // SAFETY: every other core has stopped.
    let mut all = unsafe { census::all() };
    let mut shown = SmallVec::<[&Goroutine; MAX_GOROUTINES]>::new();
    all.by_ref().take(MAX_GOROUTINES).for_each(|g| shown.push(g));
    shown.sort_unstable_by_key(|g| g.id());
    let peeker = Peeker::new(report);
    let holder_id = |g: &Goroutine| {
        let place = NonNull::new(g.waits_for.get().cast_mut())?;
        peeker.word(place.addr().get()).filter(|&id| id != 0)
    };
    let holder = |g: &&Goroutine| {
        Some(shown[shown.binary_search_by_key(&(holder_id(g)? as u64), |g| g.id()).ok()?])
    };

    for &first in shown.iter().filter(|&&g| is_first_in_cycle(g, holder)) {
        report.line(format_args!("\nmutex cycle:"));
        let mut waiter = first;
        while let Some(next) = holder(&waiter) {
            let [waiter_title, holder_title] = [waiter, next].map(|g| title(&g.identity));
            report.line(format_args!("\t{waiter_title} waits for a mutex held by {holder_title}"));
            if next.id() == first.id() {
                break;
            }
            waiter = next;
        }
    }
    for &g in &shown {
        goroutine_with_cause(report, g);
        if let Some(id) = holder_id(g) {
            report.line(format_args!("waits for a mutex held by goroutine {id}"));
        }
    }
    if let rest @ 1.. = all.count() {
        report.line(format_args!("\n...{rest} more goroutines elided..."));
    }
}

/// Whether following `holder` from `g` leads back to it, through none with a lower id.
fn is_first_in_cycle<'a>(
    g: &'a Goroutine,
    holder: impl Fn(&&'a Goroutine) -> Option<&'a Goroutine>,
) -> bool {
    // Brent's method: the chain may lead into a cycle that `g` is not part of.
    let mut landmark = g;
    for (steps, next) in (1_usize..).zip(core::iter::successors(holder(&g), &holder)) {
        if next.id() <= g.id() || next.id() == landmark.id() {
            return next.id() == g.id();
        }
        if steps.is_power_of_two() {
            landmark = next;
        }
    }
    false
}

/// Like [`live_goroutine`], with the message of each panic that it is unwinding from.
fn goroutine_with_cause(report: &mut Report, g: &Goroutine) {
    live_goroutine(report, g);
    for panic in g.unwinding.panic().iter().flat_map(Panic::and_earlier) {
        report.line(format_args!("runs its destructors after a panic: {panic}"));
    }
}

/// Writes `g` as it is now, with the places of any panics that it is in.
pub(super) fn live_goroutine(report: &mut Report, g: &Goroutine) {
    let core = (0..cpu::count()).find(|&core| {
        cpu::core(core).goroutine.load(Relaxed).cast_const() == core::ptr::from_ref(g).cast()
    });
    // SAFETY: every other core has stopped, so its M stays.
    let m: Option<M> =
        core.and_then(|core| unsafe { Ref::from_raw(cpu::core(core).thread.load(Relaxed).cast()) });
    let uncharged = m.map_or(0, |m| clock::now().saturating_sub(m.charged_until.get()));
    let peeker = Peeker::new(report);
    let read = |address| peeker.word(address);
    let frame = match core {
        Some(core) => report.position(core),
        None => (!g.is_new()).then(|| g.context.frame(read)).flatten(),
    };
    let state = match g.state() {
        State::Runnable => "runnable",
        State::Running => "running",
        State::Syscall => "syscall",
        State::Waiting => g.reason.get().text(),
    };
    let backtrace = frame.into_iter().flat_map(|frame| frame.walk(read)).collect();
    let (cpu_time, panic) = (g.cpu_time.get() + uncharged, g.unwinding.panic());
    goroutine(report, &g.identity, state, cpu_time, panic.as_ref(), &backtrace);
}

pub(super) fn goroutine(
    report: &mut Report,
    identity: &Identity,
    state: &str,
    cpu_time: Nanos,
    panic: Option<&Panic>,
    backtrace: &Backtrace,
) {
    report.line(format_args!("\n{} [{state}]:", title(identity)));
    for panic in panic.into_iter().flat_map(Panic::and_earlier) {
        report.line(format_args!("panic(...)\n\t{}", panic.location()));
    }
    backtrace.write(report);
    let Identity { id, parent, site, .. } = *identity;
    let console = report.select(Stream::Backtrace);
    _ = match (id, parent) {
        (1, _) => Ok(()),
        (_, 0) => writeln!(console, "created by a timer\n\t{site}"),
        _ => writeln!(console, "created by goroutine {parent}\n\t{site}"),
    };
    report.line(format_args!("cpu time {:.1?}", Duration::from_nanos(cpu_time)));
}

fn title(identity: &Identity) -> impl core::fmt::Display {
    core::fmt::from_fn(move |f| {
        write!(f, "goroutine {}", identity.id)?;
        identity.name.as_ref().map_or(Ok(()), |name| write!(f, " {name:?}"))
    })
}
