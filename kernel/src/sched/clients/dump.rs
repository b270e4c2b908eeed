//! Goroutines in reports, in Go's layout.

use super::groups::{Group, Groups};
use super::unwind::{self, Panic};
use super::{census, cycles, holders::Obstacle};
use crate::machine::backtrace::{Backtrace, Callers};
use crate::machine::clock::{self, Nanos};
use crate::machine::crash::{self, Detail, Report};
use crate::machine::{PreemptGuard, console::Stream, context, cpu, world::WORLD};
use crate::memory::{stack::Peeker, stack_pool};
use crate::sched::model::goroutine::{self, Goroutine, Identity, State};
use crate::sched::model::{M, counters, settings, trace};
use crate::sched::run::{cores, preempt, wake};
use crate::support::reference::Ref;
use burrow_abi::boot::ALL_GOROUTINES;
use burrow_abi::trace::Event;
use core::hash::{Hash, Hasher};
use core::{fmt::Write, ptr, sync::atomic::Ordering::Relaxed, time::Duration};
use siphasher::sip::SipHasher13;

/// How many holders of one lock are named.
const MOST_HOLDERS: usize = 4;

/// Every core is idle, and nothing can wake one.
pub fn deadlock() -> ! {
    crash::report_only(&|report| {
        if unwind::report_fatal_panic(report) {
            return;
        }
        if !report_lost(report) {
            report.headline(format_args!("fatal error: {} - deadlock!", why_all_wait()));
        }
        all(report, None);
    })
}

/// With every core idle, a goroutine that is not parked is the scheduler's own fault. Returns whether
/// there is one.
fn report_lost(report: &mut Report) -> bool {
    // SAFETY: every other core has stopped.
    let all = || unsafe { census::all() };
    let unseen = counters::goroutines().saturating_sub(all().count());
    let lost = all().find(|g| matches!(g.state(), State::Runnable | State::Running));
    match lost {
        Some(g) if wake::any_work() => report.headline(format_args!(
            "fatal error: a wake-up was lost: {} is runnable, and every M sleeps",
            g.identity
        )),
        Some(g) => report.headline(format_args!(
            "fatal error: {} was lost: it is not parked, in no queue, and on no M",
            g.identity
        )),
        None if unseen > 0 => report.headline(format_args!(
            "fatal error: a goroutine was lost: {unseen} in all never ran, and are in no queue"
        )),
        None => {}
    }
    lost.is_some() || unseen > 0
}

fn why_all_wait() -> &'static str {
    match counters::goroutines() {
        0 => "no goroutines (main called runtime.Goexit)",
        _ => "all goroutines are asleep",
    }
}

/// Shows every goroutine, and returns.
pub fn show() {
    preempt::step_aside(&mut PreemptGuard::new(), |guard, _| show_from_scheduler(guard));
}

/// Like [`show`], for a caller that is fit for a safepoint.
pub fn show_from_scheduler(guard: &PreemptGuard) {
    WORLD.stop(guard, |stopped| {
        let stack = stack_pool::take_fixed(crash::STACK_SIZE);
        let write = |report: &mut Report| {
            report.line(format_args!("goroutine dump: {} in all", counters::goroutines()));
            all(report, None);
        };
        // SAFETY: the stack is ours until it is given back.
        unsafe {
            context::call_on(stack.top() & !15, || crash::report_and_go_on(stopped, write));
            stack_pool::give_back(guard, stack);
        }
    });
}

pub fn describe(report: &mut Report, detail: Detail) {
    match (detail, goroutine::try_current()) {
        (Detail::All, _) => all(report, None),
        (Detail::Current, Some(g)) => culprit(report, g.id(), |report| with_panics(report, &g)),
        (Detail::Current, None) => culprit(report, 0, |report| {
            report.line(format_args!("\nruntime stack:"));
            let peeker = Peeker::new(report);
            let here = report.position(cpu::index());
            let frames = here.into_iter().flat_map(|frame| frame.walk(|at| peeker.word(at)));
            let backtrace = frames.collect();
            blame(report, 0, &backtrace);
            backtrace.write(report);
        }),
    }
}

/// Has `write` show the goroutine that has crashed, and adds the others if `GOTRACEBACK` says so.
pub(super) fn culprit(report: &mut Report, id: u64, write: impl FnOnce(&mut Report)) {
    write(report);
    if settings::traceback() == Some(ALL_GOROUTINES) {
        all(report, Some(id));
    }
}

/// Tells a trace which goroutine the report's headline is about. Only the first counts.
fn blame(report: &mut Report, g: u64, backtrace: &Backtrace) {
    if let Some(headline) = report.take_headline() {
        let callers: Callers<32> = backtrace.innermost().collect();
        trace::emit(|| Event::Cause { g, headline: headline.as_str(), stack: callers.stack() });
    }
}

pub(super) fn all(report: &mut Report, except: Option<u64>) {
    let peeker = Peeker::new(report);
    let in_cycles = cycles::write(report, &peeker);
    // SAFETY: every other core has stopped.
    let all = || unsafe { census::all() }.filter(|g| Some(g.id()) != except);
    let running = all().find(|g| g.state() == State::Running);
    if let Some(g) = running.or(in_cycles.first().copied()).or_else(|| all().min_by_key(|g| g.id()))
    {
        blame(report, g.id(), &frames(report, g, &peeker).collect());
    }
    (0..cpu::count()).for_each(|core| scheduler_stack(report, core, &peeker));

    let stands_out = |g: &&Goroutine| {
        g.id() == 1 || g.state() == State::Running || in_cycles.iter().any(|it| it.id() == g.id())
    };
    // These go first, so that there is room for them.
    let first = all().filter(stands_out).map(|g| (g, true));
    by_groups(report, first.chain(all().filter(|g| !stands_out(g)).map(|g| (g, false))), &peeker);
}

/// Each goroutine comes with whether it is to be shown by itself.
#[inline(never)]
fn by_groups<'a>(
    report: &mut Report,
    all: impl Iterator<Item = (&'a Goroutine, bool)>,
    peeker: &Peeker,
) {
    let mut groups = Groups::default();
    for (g, is_alone) in all {
        report.keep_alive();
        let mut hasher = SipHasher13::new();
        let Identity { id, site, .. } = g.identity;
        let alone = (is_alone || g.unwinding.panic().is_some()).then_some(id);
        (alone, state(g), ptr::from_ref(site.location), site.callers.stack()).hash(&mut hasher);
        frames(report, g, peeker).for_each(|pc| hasher.write_usize(pc));
        groups.add(g, hasher.finish());
    }
    for &Group { count, lowest, has_one_obstacle, .. } in groups.by_id() {
        let [Some(g), others @ ..] = lowest else { continue };
        // Two are often the two sides of a story, and are worth telling apart.
        if count <= 2 {
            lowest.iter().flatten().for_each(|g| with_holders(report, g, peeker));
        } else {
            match has_one_obstacle {
                true => with_holders(report, g, peeker),
                false => with_panics(report, g),
            }
            let names = core::fmt::from_fn(|f| {
                let mut named = others.iter().flatten().enumerate();
                named.try_for_each(|(at, g)| {
                    write!(f, "{}{}", if at == 0 { "" } else { ", " }, g.identity)
                })
            });
            let rest = if count > lowest.len() { ", ..." } else { "" };
            report.line(format_args!("{} more with the same stack: {names}{rest}", count - 1));
        }
    }
    if groups.elided > 0 {
        report.line(format_args!("\n...{} more goroutines elided...", groups.elided));
    }
}

/// Like [`with_panics`], with whom it waits for.
fn with_holders(report: &mut Report, g: &Goroutine, peeker: &Peeker) {
    with_panics(report, g);
    let Some(obstacle) = Obstacle::of(g, peeker) else { return };
    for id in obstacle.holders().take(MOST_HOLDERS) {
        let itself = if id == g.id() { ", which is itself" } else { "" };
        report.line(format_args!("{} goroutine {id}{itself}", obstacle.verb()));
    }
    if let rest @ 1.. = obstacle.holders().skip(MOST_HOLDERS).count() {
        report.line(format_args!("and by {rest} more"));
    }
}

fn thread_on(core: usize) -> Option<M> {
    // SAFETY: every other core has stopped, so its M stays.
    unsafe { Ref::from_raw(cpu::core(core).thread.load(Relaxed).cast()) }
}

/// Writes where a core was stopped, if that was on its M's g0, or in a custom policy.
fn scheduler_stack(report: &mut Report, core: usize, peeker: &Peeker) {
    // SAFETY: every other core has stopped, so its goroutine stays.
    let g = unsafe { cpu::core(core).goroutine.load(Relaxed).cast::<Goroutine>().as_ref() };
    let (m, frame) = match (g, thread_on(core), report.position(core)) {
        (None, Some(m), Some(frame)) => (m, frame),
        (Some(policy), None, _) => return live_goroutine(report, policy),
        _ => return,
    };
    // The chain of frames leads on into the goroutine that last switched here. It is cut off, with the
    // one address of that goroutine's that is on g0.
    let stack_of = |address| stack_pool::containing(address).map(|stack| stack.top());
    // Under the memory lock, the chain begins on the core's own stack.
    let tops = [m.g0_top.get(), cores::stack(core)];
    let is_here = |address| stack_of(address).is_none_or(|top| tops.contains(&top));
    let walk = || frame.walk(|at| peeker.word(at).filter(|_| is_here(at)));
    report.line(format_args!("\ngoroutine 0 [the scheduler, on M{} and core {core}]:", m.id));
    walk().take(walk().count().max(2) - 1).collect::<Backtrace>().write(report);
}

/// Like [`live_goroutine`], with the message of each panic that it is unwinding from.
fn with_panics(report: &mut Report, g: &Goroutine) {
    live_goroutine(report, g);
    for panic in g.unwinding.panic().iter().flat_map(Panic::and_earlier) {
        report.line(format_args!("runs its destructors after a panic: {panic}"));
    }
}

fn core_of(g: &Goroutine) -> Option<usize> {
    let runs_it = |&core: &usize| ptr::addr_eq(cpu::core(core).goroutine.load(Relaxed), g);
    (0..cpu::count()).find(runs_it)
}

fn frames<'a>(
    report: &Report,
    g: &Goroutine,
    peeker: &'a Peeker,
) -> impl Iterator<Item = usize> + use<'a> {
    let read = |address| peeker.word(address);
    let frame = match core_of(g) {
        Some(core) => report.position(core),
        None => (!g.is_new()).then(|| g.context.frame(read)).flatten(),
    };
    frame.into_iter().flat_map(move |frame| frame.walk(read)).take(Backtrace::MAX_FRAMES)
}

fn state(g: &Goroutine) -> &'static str {
    match g.state() {
        State::Runnable => "runnable",
        State::Running => "running",
        State::Syscall => "syscall",
        State::Waiting => g.reason.get().text(),
    }
}

/// Writes `g` as it is now, with the places of any panics that it is in.
pub(super) fn live_goroutine(report: &mut Report, g: &Goroutine) {
    let m = core_of(g).and_then(thread_on);
    let uncharged = m.map_or(0, |m| clock::now().saturating_sub(m.charged_until.get()));
    let backtrace = frames(report, g, &Peeker::new(report)).collect();
    let (cpu_time, panic) = (g.cpu_time.get() + uncharged, g.unwinding.panic());
    goroutine(report, &g.identity, state(g), cpu_time, panic.as_ref(), &backtrace);
}

pub(super) fn goroutine(
    report: &mut Report,
    identity: &Identity,
    state: &str,
    cpu_time: Nanos,
    panic: Option<&Panic>,
    backtrace: &Backtrace,
) {
    blame(report, identity.id, backtrace);
    report.line(format_args!("\n{identity} [{state}]:"));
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
