//! Goroutines in crash reports, in Go's layout. Frames go out as bare addresses, which the
//! `burrow` command turns into names and lines.

use super::goroutine::{self, G, Identity, State};
use super::stats;
use super::thread::M;
use super::unwind::{self, Panic};
use crate::machine::clock::{self, Nanos};
use crate::machine::console::Stream;
use crate::machine::cpu;
use crate::machine::crash::{self, Detail, Report};
use crate::memory::stack::Peeker;
use crate::support::reference::Ref;
use core::fmt::Write;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;
use smallvec::SmallVec;

/// A dump shows no more goroutines than this, since they are sorted on the stack.
const MAX_GOROUTINES: usize = 10_000;
/// A deep backtrace keeps this many frames from each end.
const KEPT_FRAMES: usize = 50;

/// The two ends of a backtrace.
pub(super) struct Backtrace {
    /// The second half is a ring.
    frames: [usize; 2 * KEPT_FRAMES],
    len: usize,
}

impl Backtrace {
    fn position(index: usize) -> usize {
        if index < KEPT_FRAMES { index } else { KEPT_FRAMES + index % KEPT_FRAMES }
    }

    fn write(&self, report: &mut Report) {
        let elided = KEPT_FRAMES..self.len.saturating_sub(KEPT_FRAMES).max(KEPT_FRAMES);
        for index in (0..self.len.min(elided.start)).chain(elided.end..self.len) {
            let console = report.select(Stream::Backtrace);
            if index == elided.end && !elided.is_empty() {
                _ = writeln!(console, "...{} frames elided...", elided.len());
            }
            _ = writeln!(console, "\t{:#x}", self.frames[Self::position(index)]);
        }
    }
}

impl FromIterator<usize> for Backtrace {
    fn from_iter<I: IntoIterator<Item = usize>>(frames: I) -> Self {
        // No stack has more frames, so a longer chain is a damaged one that loops.
        const MAX_FRAMES: usize = crate::memory::stack::MAX_LIMIT / 16;
        let mut backtrace = Self { frames: [0; _], len: 0 };
        for pc in frames.into_iter().take(MAX_FRAMES) {
            backtrace.frames[Self::position(backtrace.len)] = pc;
            backtrace.len += 1;
        }
        backtrace
    }
}

/// Every core is idle, and nothing can wake one.
pub(super) fn deadlock() -> ! {
    crash::report_only(&|report| {
        if unwind::report_doom(report) {
            return;
        }
        if stats::goroutines() == 0 {
            report.line(format_args!(
                "fatal error: no goroutines (main called runtime.Goexit) - deadlock!"
            ));
        } else {
            report.line(format_args!("fatal error: all goroutines are asleep - deadlock!"));
            describe(report, Detail::All);
        }
    })
}

pub fn describe(report: &mut Report, detail: Detail) {
    match (detail, goroutine::try_current()) {
        (Detail::All, _) => all(report),
        (Detail::Current, Some(g)) => goroutine_with_cause(report, g),
        (Detail::Current, None) => {
            report.line(format_args!("\nruntime stack:"));
            let peeker = Peeker::new(report);
            let frames = report
                .position(cpu::index())
                .into_iter()
                .flat_map(|frame| frame.walk(|address| peeker.word(address)));
            frames.collect::<Backtrace>().write(report);
        }
    }
}

fn all(report: &mut Report) {
    // SAFETY: every other core has stopped.
    let mut all = unsafe { goroutine::all() };
    let mut shown = SmallVec::<[G; MAX_GOROUTINES]>::new();
    all.by_ref().take(MAX_GOROUTINES).for_each(|g| shown.push(g));
    shown.sort_unstable_by_key(|g| g.id());
    let peeker = Peeker::new(report);
    let holder_id = |g: G| {
        Some(g.waits_for.get())
            .filter(|at| !at.is_null())
            .and_then(|at| peeker.word(at as usize))
            .filter(|&id| id != 0)
    };
    let holder = |g: &G| {
        shown
            .binary_search_by_key(&(holder_id(*g)? as u64), |g| g.id())
            .ok()
            .map(|index| shown[index])
    };

    for &first in shown.iter().filter(|&&g| is_first_in_cycle(g, holder)) {
        report.line(format_args!("\nmutex cycle:"));
        let mut waiter = first;
        while let Some(next) = holder(&waiter) {
            report.line(format_args!(
                "\t{} waits for a mutex held by {}",
                title(&waiter.identity),
                title(&next.identity)
            ));
            if next == first {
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
fn is_first_in_cycle(g: G, holder: impl Fn(&G) -> Option<G>) -> bool {
    // Brent's method: the chain may lead into a cycle that `g` is not part of.
    let mut landmark = g;
    for (steps, next) in (1_usize..).zip(core::iter::successors(holder(&g), &holder)) {
        if next == g || next == landmark || next.id() < g.id() {
            return next == g;
        }
        if steps.is_power_of_two() {
            landmark = next;
        }
    }
    false
}

/// Like [`live_goroutine`], with the message of each panic that it is unwinding from.
fn goroutine_with_cause(report: &mut Report, g: G) {
    live_goroutine(report, g);
    for panic in g.unwinding.panic().iter().flat_map(Panic::and_earlier) {
        report.line(format_args!("runs its destructors after a panic: {panic}"));
    }
}

/// Writes `g` as it is now, with the places of any panics that it is in.
pub(super) fn live_goroutine(report: &mut Report, g: G) {
    let core = (0..cpu::count())
        .find(|&core| cpu::core(core).goroutine.load(Relaxed) == g.as_ptr().cast());
    // SAFETY: every other core has stopped, so its M stays.
    let m: Option<M> =
        core.and_then(|core| unsafe { Ref::from_raw(cpu::core(core).thread.load(Relaxed).cast()) });
    let uncharged = m.map_or(0, |m| clock::now().saturating_sub(m.charged_until.get()));
    let peeker = Peeker::new(report);
    let read = |address| peeker.word(address);
    let frame = match core {
        Some(core) => report.position(core),
        None => g.has_started.get().then(|| g.context.frame(read)).flatten(),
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
