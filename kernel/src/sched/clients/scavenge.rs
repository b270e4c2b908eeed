//! The scavenger. Ownership frees the heap, so all that is left of a garbage collector's job is
//! to give back what is only cached or idle: unused stacks, the pages of stacks that once ran
//! deep, the last page of a goroutine that has long been parked, heap caches, and surplus Ms.
//!
//! It works while the world is stopped, so nothing else pays for it with a lock. In the
//! background it stops the world for one short step at a time.

use super::census;
use crate::machine::clock::{self, MILLISECOND, NEVER, Nanos, SECOND};
use crate::machine::world::{WORLD, WorldStopped};
use crate::machine::{PreemptGuard, Rank, SpinLock, cpu};
use crate::memory::touched::{self, Verdict};
use crate::memory::{self, frames, heap, stack::Stack, stack_pool};
use crate::sched::model::goroutine::{Flag, State};
use crate::sched::model::{counters, pool, proc, thread};
use crate::sched::run::preempt;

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
enum Urgency {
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
    fn step(self, guard: &PreemptGuard, stopped: &WorldStopped, urgency: Urgency) -> Option<Self> {
        Some(match self {
            Self::Threads => {
                pool::release_surplus(guard, stopped, urgency != Urgency::Background);
                Self::UnusedStacks
            }
            Self::UnusedStacks if stack_pool::release_warm(stopped, STEP) => {
                touched::begin_pass(stopped);
                Self::LiveStacks
            }
            Self::LiveStacks
                if touched::visit(stopped, STEP, |it| shrink(stopped, it, urgency)) =>
            {
                Self::Heap
            }
            Self::UnusedStacks | Self::LiveStacks => self,
            Self::Heap => {
                proc::all().for_each(|p| p.timers.shrink());
                heap::release_caches(stopped);
                memory::prune_windows(stopped);
                counters::here(guard).scavenges.add(1);
                return None;
            }
        })
    }
}

fn shrink(stopped: &WorldStopped, stack: Stack, urgency: Urgency) -> Verdict {
    // SAFETY: nothing else runs.
    let Some(g) = (unsafe { census::owner(stack) }) else {
        // If it has pages, a goroutine may start on it without anything being mapped.
        return if stack.pages() > 0 { Verdict::VisitAgain } else { Verdict::Finished };
    };
    let freeze = match g.state() {
        State::Waiting => g.has(Flag::SeenParked) || urgency != Urgency::Background,
        State::Runnable => urgency == Urgency::Pressure,
        State::Running | State::Syscall => false,
    };
    g.mark(Flag::SeenParked, g.state() == State::Waiting);
    // SAFETY: with the world stopped, every goroutine is off its stack, with its context saved.
    // Drivers never give a device a stack's address. The flag has the stack thawed before it runs.
    unsafe {
        stack.trim(stopped, g.context.stack_pointer());
        if freeze {
            g.mark(Flag::Frozen, true);
            return stack.freeze(stopped, g.context.stack_pointer());
        }
    }
    Verdict::VisitAgain
}

fn whole_pass(guard: &PreemptGuard, stopped: &WorldStopped, urgency: Urgency) {
    let mut next = Some(Stage::Threads);
    while let Some(stage) = next {
        next = stage.step(guard, stopped, urgency);
    }
    frames::with(|memory| memory.frames.reset_low_mark());
}

/// Gives back all that can be, now.
pub fn run_now() {
    preempt::step_aside(&mut PreemptGuard::new(), |guard, _| {
        WORLD.stop(guard, |stopped| whole_pass(guard, stopped, Urgency::Requested))
    });
}

pub fn relieve_pressure(guard: &PreemptGuard) {
    // Several cores may notice at once, and one pass serves them all.
    let is_low = || frames::with(|memory| memory.frames.is_low());
    if is_low() {
        WORLD
            .stop(guard, |stopped| is_low().then(|| whole_pass(guard, stopped, Urgency::Pressure)));
    }
}

/// The background scavenger. It sleeps for good once the program has done nothing for two passes.
struct Background {
    passes_owed: u8,
    /// The total of switches when a core last looked.
    switches: u64,
    /// Which core runs the pass's next step, at what time, and of which stage.
    next: Option<(usize, Nanos, Stage)>,
    /// How long this pass has stopped the world.
    spent: Nanos,
}

static BACKGROUND: SpinLock<Background> = SpinLock::ranked(
    Rank::Scavenger,
    Background { passes_owed: 0, switches: 0, next: None, spent: 0 },
);

/// sysmon's part: runs a step if one is due on this core. Returns when the next is.
pub fn step_if_due(guard: &PreemptGuard, now: Nanos) -> Nanos {
    let mut background = BACKGROUND.lock();
    let switches = proc::all().map(|p| p.switches.get()).sum();
    let has_switched = core::mem::replace(&mut background.switches, switches) != switches;
    if has_switched || thread::try_current(guard).is_some() {
        background.passes_owed = 2;
        background.next.get_or_insert((cpu::index(), now + PERIOD, Stage::Threads));
    }
    let stage = match background.next {
        Some((core, due, stage)) if core == cpu::index() && due <= now => stage,
        Some((core, due, _)) if core == cpu::index() => return due,
        _ => return NEVER,
    };
    drop(background);

    let (next, spent) = WORLD.stop(guard, |stopped| {
        let began = clock::now();
        let mut next = Some(stage);
        while let Some(stage) = next.filter(|_| clock::now() - began < MILLISECOND / 4) {
            next = stage.step(guard, stopped, Urgency::Background);
        }
        (next, clock::now() - began)
    });

    let mut background = BACKGROUND.lock();
    background.spent += spent;
    let (rest, stage) = match next {
        Some(stage) => (spent * RUN_BETWEEN_STEPS, stage),
        None => {
            background.passes_owed -= 1;
            let spent = core::mem::take(&mut background.spent);
            (PERIOD.max(spent * RUN_BETWEEN_PASSES), Stage::Threads)
        }
    };
    background.next =
        (background.passes_owed > 0).then(|| (cpu::index(), clock::now() + rest, stage));
    background.next.map_or(NEVER, |(_, due, _)| due)
}
