//! Time slices, and what happens to a goroutine that is interrupted.
//!
//! The slice belongs to the P. Whoever holds it when it runs out goes to the back of the global
//! queue: the running goroutine, and the one in `runnext` too.

use super::goroutine::{G, State};
use super::proc::{self, Held, ProcId};
use super::thread::{self, M};
use super::wake::{self, IDLE};
use super::{cores, global, handoff, schedule, settings, stats, sysmon};
use crate::machine::clock::{self, MILLISECOND, Nanos};
use crate::machine::context::Resume;
use crate::machine::{Pinned, alarm, apic, random};
use burrow_abi::trace::{Source, Stop};
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

/// A timer or a device may cut a slice short, but never to less than this.
const SHORTEST_SLICE: Nanos = MILLISECOND;

/// A P's time slice.
pub struct Slice {
    began: Cell<Nanos>,
    ends: Cell<Nanos>,
    /// The least that it may be cut to.
    protected: Cell<Nanos>,
    /// The goroutine in `runnext` that it was cut short for.
    cut_for: Cell<Option<G>>,
    /// This slice follows one that was cut short.
    is_borrowed: Cell<bool>,
    /// When the P last ran a goroutine that did not come from `runnext`.
    last_fair_turn: Cell<Nanos>,
}

impl Slice {
    pub const fn new() -> Self {
        Self {
            began: Cell::new(0),
            ends: Cell::new(0),
            protected: Cell::new(0),
            cut_for: Cell::new(None),
            is_borrowed: Cell::new(false),
            last_fair_turn: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn begin(&self, now: Nanos) {
        // Time that was taken by cutting in is paid back, so a sleeper gains no more than its share.
        let was_borrowed = self.is_borrowed.replace(self.cut_for.take().is_some());
        self.protected.set(if was_borrowed { now.saturating_sub(self.began.get()) } else { 0 });
        self.began.set(now);
        self.ends.set(now + settings::slice());
    }

    #[inline(always)]
    pub fn ends(&self) -> Nanos {
        self.ends.get()
    }

    #[inline(always)]
    pub fn is_over(&self, now: Nanos) -> bool {
        now >= self.ends.get()
    }

    /// Whether it was cut short for the goroutine in `runnext`, which must then go first.
    #[inline(always)]
    pub fn is_promised(&self) -> bool {
        self.cut_for.get().is_some()
    }

    /// Whether goroutines have been cutting in on each other for a whole slice. Those in the queues
    /// would starve if that went on.
    fn is_overdrawn(&self) -> bool {
        self.began.get() > self.last_fair_turn.get() + settings::slice()
    }

    #[inline(always)]
    pub fn note_fair_turn(&self, now: Nanos) {
        self.last_fair_turn.set(now);
    }

    /// Makes it end as soon as it may.
    fn cut_short(&self) {
        self.ends
            .update(|ends| ends.min(self.began.get() + self.protected.get().max(SHORTEST_SLICE)));
    }

    fn was_cut_short(&self) -> bool {
        self.ends.get() < self.began.get() + settings::slice()
    }
}

/// Gives a slice to the goroutine that `p` is about to run, and makes sure of an alarm at its end.
///
/// One from `runnext` gets what is left of the last slice, if anything is. So a pair that wake
/// each other share one slice, and cannot hog the P.
#[inline(always)]
pub(super) fn grant_slice(p: Held, from: Source, now: Nanos) {
    if from != Source::Next || p.slice().is_over(now) {
        p.slice().begin(now);
    }
    alarm::no_later_than(p.pin, p.slice().ends());
}

/// Serves this core's interrupts on behalf of the goroutine that they stopped.
pub fn interrupted(pin: &mut Pinned) {
    step_aside(pin, |pin, _| sysmon::serve(pin));
}

/// Runs `job` on g0, and then lets the calling goroutine go on, if it still may.
pub(super) fn step_aside(pin: &mut Pinned, job: impl FnOnce(&mut Pinned, M)) {
    // SAFETY: `job` is over before anyone else can have the goroutine.
    unsafe {
        schedule::on_g0(pin, |pin, m, g| {
            job(pin, m);
            cores::share(pin, m);
            adopt_urgent(pin);
            let now = clock::now();
            if g.state() == State::Syscall {
                handoff::retake_if_long(pin, m, now);
                return schedule::resume(pin, g);
            }
            resume_or_preempt(pin, m, g, now)
        });
    }
}

/// Lets the interrupted `g` go on if its M still has a P, and the P's slice is not over.
fn resume_or_preempt(pin: &mut Pinned, m: M, g: G, now: Nanos) -> Resume {
    let why = match proc::held(pin) {
        None => Stop::LostProc,
        Some(p) if !p.slice().is_over(now) => {
            alarm::no_later_than(pin, p.slice().ends());
            return schedule::resume(pin, g);
        }
        Some(_) if !settings::get().preemption => return schedule::resume(pin, g),
        Some(p) if p.slice().was_cut_short() => Stop::Displaced,
        Some(_) => Stop::Preempted,
    };
    stats::here(pin).preemptions.add(1);
    schedule::run_another(pin, m, g, |pin, g| schedule::requeue(pin, g, why))
}

/// The slice is over, so `runnext` has nothing to inherit. Without this, a chain of goroutines
/// that each wake the next would starve all others.
#[cold]
pub(super) fn demote_next(p: Held) {
    match p.queue.take_next() {
        Some(g) if p.slice().cut_for.get() == Some(g) => p.push_next(g),
        Some(g) => {
            global::push(g);
            wake::work_added(p.pin);
        }
        None => {}
    }
}

/// Queues goroutines that a timer or a device woke, or someone who has no P. If no other P can
/// take them, they need not wait out the running goroutine's whole slice.
#[inline(never)]
pub(super) fn enqueue_from_event(pin: &Pinned, mut woken: impl Iterator<Item = G>) {
    let Some(p) = proc::held(pin) else { return send_to_a_proc(pin, woken) };
    let is_running = thread::current(p.pin).goroutine.get().is_some();
    if is_running && p.slice().is_overdrawn() && p.queue.len() + global::len() > 0 {
        return global::push_batch(woken);
    }
    if is_running && IDLE.count() + IDLE.spinners() == 0 && settings::get().preemption {
        cut_in(p, &mut woken);
    }
    while let Some(g) = woken.next() {
        p.count_event();
        // Otherwise a flood would leave the global queue only its turn on every 61st tick.
        if p.is_flooded() && global::len() > 0 {
            return global::push_batch([g].into_iter().chain(woken));
        }
        p.push_back(g);
    }
}

/// The caller has no P. So it leaves the goroutines in the global queue, and if every P is busy it
/// interrupts one, which [adopts](adopt_urgent) them as if it had woken them itself.
fn send_to_a_proc(pin: &Pinned, woken: impl Iterator<Item = G>) {
    if IDLE.count() + IDLE.spinners() > 0 {
        return global::push_batch(woken);
    }
    global::push_urgent(woken);
    let p = proc::get(random::below(pin, proc::count()) as ProcId);
    apic::nudge(pin, p.core.load(Relaxed));
}

fn adopt_urgent(pin: &Pinned) {
    if proc::held(pin).is_some()
        && let Some(urgent) = global::take_urgent()
    {
        enqueue_from_event(pin, urgent.into_iter());
        wake::work_added(pin);
    }
}

/// Cuts the running goroutine's slice short, and promises the next to the first of `woken`, unless
/// `runnext` is taken.
fn cut_in(p: Held, woken: &mut impl Iterator<Item = G>) {
    p.slice().cut_short();
    if !p.queue.has_next()
        && let Some(g) = woken.next()
    {
        p.slice().cut_for.set(Some(g));
        p.push_next(g);
    }
}

/// Gives the calling goroutine a whole slice.
pub fn restart_slice() {
    if let Some(p) = proc::held(&Pinned::new()) {
        p.slice().begin(clock::now());
    }
}
