//! Work stealing: a spinning M takes half of a random victim's queue. Go: `stealWork`.
#![deny(unsafe_code)]

use super::goroutine::G;
use super::proc::{self, Held, Proc, ProcId};
use super::thread::M;
use super::wake::{self, IDLE};
use super::{cores, stats, trace};
use crate::machine::clock::{self, MICROSECOND, Nanos};
use crate::machine::random;
use burrow_abi::trace::{Event, Queue};

mod order;

/// A spinner goes on for about as long as it would take to halt its core and wake it again.
const SPIN_TIME: Nanos = 20 * MICROSECOND;
/// How long a victim gets to reach its own `runnext`.
const NEXT_GRACE: Nanos = 5 * MICROSECOND;

/// When a spinner that starts now may give up.
pub fn patience() -> Nanos {
    clock::now() + SPIN_TIME
}

/// Makes one round of the other Ps, if `m` spins or may start to.
#[inline(never)]
pub fn steal(p: Held, m: M) -> Option<G> {
    if m.spinning.get().is_none() {
        m.spinning.set(Some(IDLE.start_spinning(proc::count()).then(patience)?));
    }
    let victims = || {
        let shuffled = order::shuffled(proc::count(), |bound| random::below(p.pin, bound));
        shuffled.map(|id| proc::get(id as ProcId)).filter(|victim| victim.id != p.id)
    };
    victims()
        .find_map(|victim| steal_half(p, victim))
        .or_else(|| victims().find_map(|victim| steal_next(p, m, victim)))
}

/// Takes half of `victim`'s ring: one goroutine to run, and the rest for the ring of `p`.
fn steal_half(p: Held, victim: &Proc) -> Option<G> {
    p.local().steal_half(&victim.queue, |count, queued| {
        record(p, victim, count);
        trace::emit_each(queued, |g| Event::Enqueue { g: g.id(), queue: Queue::Local(p.id) });
    })
}

/// The last resort. A goroutine that wakes another usually parks next, and the two are best
/// left on one core. So `runnext` is taken only from a P that is not getting to it.
fn steal_next(p: Held, m: M, victim: &Proc) -> Option<G> {
    if !victim.queue.has_next() {
        return None;
    }
    // While such pairs are at work, giving up would only have them wake this M again.
    m.spinning.set(Some(patience()));
    let switches = victim.switches.get();
    clock::spin_until(NEXT_GRACE, || false);
    (victim.switches.get() == switches)
        .then(|| victim.queue.take_next())?
        .inspect(|_| record(p, victim, 1))
}

/// Counts and traces a steal of `count` goroutines.
fn record(p: Held, victim: &Proc, count: u32) {
    stats::here(p.pin).steals.add(1);
    stats::here(p.pin).stolen.add(count.into());
    trace::emit(|| Event::Steal { victim: victim.id, count });
}

/// Whether a spinner whose round found nothing should make another.
pub fn worth_another_round(m: M, now: Nanos) -> bool {
    let others_are_busy = proc::count() - IDLE.count() > IDLE.spinners();
    m.spinning.get().is_some_and(|patience| {
        now < patience && others_are_busy && !cores::are_contended() || wake::any_work()
    })
}
