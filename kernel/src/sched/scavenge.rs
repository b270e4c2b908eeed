//! The scavenger. Ownership frees the heap, so all that is left of a garbage collector's job is
//! to give back what is only cached or idle: unused stacks, the pages of stacks that once ran
//! deep, the last page of a goroutine that has long been parked, heap caches, and surplus Ms.
//!
//! It works while the world is stopped, so nothing else pays for it with a lock. In the
//! background it stops the world for one short step at a time.

use super::goroutine::{self, State};
use super::{preempt, proc, stats, thread};
use crate::machine::clock::{self, MILLISECOND, NEVER, Nanos, SECOND};
use crate::machine::pause::{self, Paused};
use crate::machine::{Pinned, Rank, SpinLock, cpu};
use crate::memory::stack::Stack;
use crate::memory::touched::{self, Verdict};
use crate::memory::{self, frames, heap, stack_pool};

/// The least time between two background passes.
const PERIOD: Nanos = SECOND;
/// How many stacks one background step looks at.
const STEP: usize = 512;
/// The world runs this many times longer between steps than it was stopped.
const RUN_BETWEEN_STEPS: u64 = 3;
/// And this many times longer between passes.
const RUN_BETWEEN_PASSES: u64 = 20;

/// How much a pass takes.
#[derive(Clone, Copy, PartialEq)]
enum Zeal {
    /// What was also idle at the previous pass.
    Background,
    /// All that is idle now.
    Requested,
    /// Even the stacks of goroutines that are in line to run.
    Pressure,
}

/// What a pass does next.
#[derive(Clone, Copy)]
enum Stage {
    Threads,
    UnusedStacks,
    LiveStacks,
    Heap,
}

impl Stage {
    /// Does one step, and returns the stage of the next.
    fn step(self, pin: &Pinned, paused: &Paused, zeal: Zeal) -> Option<Self> {
        Some(match self {
            Self::Threads => {
                thread::release_surplus(pin, paused, zeal != Zeal::Background);
                Self::UnusedStacks
            }
            Self::UnusedStacks if stack_pool::release_warm(paused, STEP) => {
                touched::begin_pass(paused);
                Self::LiveStacks
            }
            Self::LiveStacks if touched::visit(paused, STEP, |it| shrink(paused, it, zeal)) => {
                Self::Heap
            }
            Self::UnusedStacks | Self::LiveStacks => self,
            Self::Heap => {
                proc::all().for_each(|p| p.timers.shrink());
                heap::release_caches(paused);
                memory::prune_windows(paused);
                stats::here(pin).scavenges.add(1);
                return None;
            }
        })
    }
}

fn shrink(paused: &Paused, stack: Stack, zeal: Zeal) -> Verdict {
    // SAFETY: nothing else runs.
    let Some(g) = (unsafe { goroutine::owner(stack) }) else {
        // If it has pages, a goroutine may start on it without anything being mapped.
        return if stack.pages() > 0 { Verdict::VisitAgain } else { Verdict::Finished };
    };
    let freeze = match g.state() {
        // The mark stays only if the goroutine does not run before the next pass.
        State::Waiting => g.needs_care.replace(true) || zeal != Zeal::Background,
        State::Runnable => zeal == Zeal::Pressure,
        State::Running | State::Syscall => false,
    };
    // SAFETY: in a pause every goroutine is off its stack, with its context saved. Drivers never
    // give a device a stack's address. `needs_care` has the stack thawed before it runs.
    unsafe {
        stack.trim(paused, g.context.stack_pointer());
        if freeze {
            g.needs_care.set(true);
            return stack.freeze(paused, g.context.stack_pointer());
        }
    }
    Verdict::VisitAgain
}

fn whole_pass(pin: &Pinned, paused: &Paused, zeal: Zeal) {
    core::iter::successors(Some(Stage::Threads), |stage| stage.step(pin, paused, zeal)).count();
    frames::with(|memory| memory.frames.reset_low_mark());
}

/// Gives back all that can be, now.
pub fn run_now() {
    preempt::step_aside(&mut Pinned::new(), |pin, _| {
        pause::others(pin, |paused| whole_pass(pin, paused, Zeal::Requested))
    });
}

pub(super) fn relieve_pressure(pin: &Pinned) {
    // Several cores may notice at once, and one pass serves them all.
    let is_low = || frames::with(|memory| memory.frames.is_low());
    if is_low() {
        pause::others(pin, |paused| is_low().then(|| whole_pass(pin, paused, Zeal::Pressure)));
    }
}

/// The background scavenger. It sleeps for good once the program has done nothing for two passes.
struct Background {
    passes_owed: u8,
    /// The total of switches when a core last looked.
    switches: u64,
    /// The core that runs the pass, when, and from where.
    next: Option<(usize, Nanos, Stage)>,
    /// How long this pass has stopped the world.
    spent: Nanos,
}

static BACKGROUND: SpinLock<Background> = SpinLock::ranked(
    Rank::Scavenger,
    Background { passes_owed: 0, switches: 0, next: None, spent: 0 },
);

/// sysmon's part: runs a step if one is due on this core. Returns when the next is.
pub(super) fn tick(pin: &Pinned, now: Nanos) -> Nanos {
    let mut background = BACKGROUND.lock();
    let switches = proc::all().map(|p| p.switches.get()).sum();
    if core::mem::replace(&mut background.switches, switches) != switches
        || thread::try_current(pin).is_some()
    {
        background.passes_owed = 2;
        background.next.get_or_insert((cpu::index(), now + PERIOD, Stage::Threads));
    }
    let stage = match background.next {
        Some((core, due, stage)) if core == cpu::index() && due <= now => stage,
        Some((core, due, _)) if core == cpu::index() => return due,
        _ => return NEVER,
    };
    drop(background);

    let (next, spent) = pause::others(pin, |paused| {
        let began = clock::now();
        let mut next = Some(stage);
        while let Some(stage) = next.filter(|_| clock::now() - began < MILLISECOND / 4) {
            next = stage.step(pin, paused, Zeal::Background);
        }
        (next, clock::now() - began)
    });

    let mut background = BACKGROUND.lock();
    background.spent += spent;
    let (rest, stage) = match next {
        Some(stage) => (spent * RUN_BETWEEN_STEPS, stage),
        None => {
            background.passes_owed -= 1;
            (
                PERIOD.max(core::mem::take(&mut background.spent) * RUN_BETWEEN_PASSES),
                Stage::Threads,
            )
        }
    };
    background.next =
        (background.passes_owed > 0).then(|| (cpu::index(), clock::now() + rest, stage));
    background.next.map_or(NEVER, |(_, due, _)| due)
}
