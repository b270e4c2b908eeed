//! Cutting in: how a goroutine that an *event* wakes gets a busy P soon. An event is a timer, a device
//! or the end of a blocking call. Go has none of this, and makes such a goroutine wait for up to a
//! whole slice. The rest of the scheduler can be read without it.
//!
//! Say that one P runs a loop, L, and a sleeper, S, that works for 4 ms each time that it wakes:
//!
//! ```text
//! ms   0    1              5    6        9              13
//!      |-L--|------S-------|------L------|------S-------|
//!        ▲                      ▲
//!        S's timer fires        and again
//! ```
//!
//! 1. **Cutting in.** At the first timer, L's slice is cut to 1 ms, and S is *promised* the next.
//! 2. **Paying back.** S took 4 ms out of turn. So L's next slice cannot be cut to less than 4 ms, and
//!    the second timer has to wait until 9. S never gets more than its share.
//!
//! Two limits keep events from starving the goroutines that wait in queues. In both cases the woken go
//! to the back of the global queue.
//!
//! 3. **Overdrawn.** For a whole slice, the P has run only goroutines that cut in on each other.
//! 4. **Flooded.** Events wake goroutines faster than the P empties its ring.
#![deny(unsafe_code)]

use super::proc::{self, Held, ProcId};
use super::{global, goroutine::Goroutine, idle::IDLE, rights::Runnable, settings, thread};
use crate::machine::clock::{MILLISECOND, Nanos};
use crate::machine::{PreemptGuard, apic, random};
use burrow_abi::trace::Source;
use core::{cell::Cell, sync::atomic::Ordering::Relaxed};

/// No slice is cut to less than this.
const SHORTEST_SLICE: Nanos = MILLISECOND;
/// More events than this, with no moment at which the ring was empty, are a flood.
const FLOOD: usize = 64;

/// A P's books.
#[derive(Default)]
pub struct CutIn {
    /// The id of the goroutine in `runnext` for which this slice was cut, or 0.
    promised_to: Cell<u64>,
    /// This slice is one that was promised.
    is_out_of_turn: Cell<bool>,
    /// How long the last slice was, if that was out of turn. This one lasts at least as long.
    payback: Cell<Nanos>,
    /// When the P last ran a goroutine that had waited in a queue.
    last_fair_turn: Cell<Nanos>,
    /// How many goroutines events have woken since the ring was last empty.
    events: Cell<usize>,
}

/// Queues goroutines that events have woken.
#[inline(never)]
pub fn enqueue(guard: &PreemptGuard, mut woken: impl Iterator<Item = Runnable>) {
    let Some(p) = proc::held(guard) else { return send_to_a_proc(guard, woken) };
    if thread::current(guard).goroutine_id().is_some() {
        let is_overdrawn =
            p.slice().began.get() > p.cut_in().last_fair_turn.get() + settings::slice();
        if is_overdrawn && p.queue.len() + global::len() > 0 {
            return global::push_batch(woken);
        }
        if every_proc_is_busy() && settings::get().preemption {
            cut_in(p, &mut woken);
        }
    }
    while let Some(g) = woken.next() {
        p.cut_in().events.update(|count| count + 1);
        if is_flooded(p) && global::len() > 0 {
            return global::push_batch([g].into_iter().chain(woken));
        }
        p.push_back(g);
    }
}

/// Otherwise another P will steal the woken, and nobody need be preempted.
fn every_proc_is_busy() -> bool {
    IDLE.count() + IDLE.spinners() == 0
}

/// Makes the running goroutine's slice end as soon as it may. The first of `woken` is promised the
/// next slice, unless `runnext` is taken.
fn cut_in(p: Held, woken: &mut impl Iterator<Item = Runnable>) {
    let shortest = p.cut_in().payback.get().max(SHORTEST_SLICE);
    p.slice().ends.update(|ends| ends.min(p.slice().began.get() + shortest));
    if !p.queue.has_next()
        && let Some(g) = woken.next()
    {
        p.cut_in().promised_to.set(g.id());
        p.push_next(g);
    }
}

/// The caller has no P to cut in on. So it interrupts the core of one, which [`adopt`]s the woken.
fn send_to_a_proc(guard: &PreemptGuard, woken: impl Iterator<Item = Runnable>) {
    if !every_proc_is_busy() {
        return global::push_batch(woken);
    }
    global::push_urgent(woken);
    let p = proc::get(random::below(guard, proc::count()) as ProcId);
    apic::send_ipi(guard, p.core.load(Relaxed));
}

/// The goroutines that were woken on cores with no P, for this core to queue as its own.
pub fn adopt(guard: &PreemptGuard) -> Option<impl Iterator<Item = Runnable> + use<>> {
    proc::held(guard).and_then(|_| global::take_urgent()).map(IntoIterator::into_iter)
}

/// A goroutine that was promised the next slice goes before even the global queue's turn.
#[inline(always)]
pub fn take_promised(p: Held) -> Option<Runnable> {
    (p.cut_in().promised_to.get() != 0).then(|| p.queue.take_next())?
}

pub fn is_promised_to(p: Held, g: &Goroutine) -> bool {
    p.cut_in().promised_to.get() == g.id()
}

#[inline(always)]
pub fn is_flooded(p: Held) -> bool {
    p.cut_in().events.get() > FLOOD
}

/// Keeps the books when the P runs a goroutine that has waited in `source`, which is not `runnext`.
#[inline(always)]
pub fn note_fair_turn(p: Held, source: Source, now: Nanos) {
    p.cut_in().last_fair_turn.set(now);
    if matches!(source, Source::GlobalBatch | Source::Stolen | Source::Policy) {
        p.cut_in().events.set(0);
    }
}

/// Keeps the books when the P has nothing to run, and so keeps nobody waiting.
pub fn note_no_work(p: Held, now: Nanos) {
    note_fair_turn(p, Source::Stolen, now);
}

/// Keeps the books when a slice is about to begin.
#[inline(always)]
pub(super) fn note_new_slice(p: Held, now: Nanos) {
    let books = p.cut_in();
    let was_out_of_turn = books.is_out_of_turn.replace(books.promised_to.take() != 0);
    books.payback.set(if was_out_of_turn { now.saturating_sub(p.slice().began.get()) } else { 0 });
}
