//! Work stealing: a spinning M takes half of a random victim's queue. Go: `stealWork`.
#![deny(unsafe_code)]

use super::{cores, wake};
use crate::machine::clock::{self, MICROSECOND, Nanos};
use crate::machine::random;
use crate::sched::model::proc::{self, Proc, ProcId};
use crate::sched::model::{Held, IDLE, M, Runnable, counters, trace};
use burrow_abi::trace::{Event, Queue};

mod order;

/// A spinner goes on for about as long as it would take to halt its core and wake it again.
const SPIN_TIME: Nanos = 20 * MICROSECOND;
/// How long a victim gets to reach its own `runnext`.
const NEXT_GRACE: Nanos = 5 * MICROSECOND;

/// When a spinner that starts now may give up.
pub fn spin_deadline() -> Nanos {
    clock::now() + SPIN_TIME
}

/// Makes one round of the other Ps, if `m` spins or may start to.
#[inline(never)]
pub fn steal(p: Held, m: M) -> Option<Runnable> {
    if m.spinning.get().is_none() {
        m.spinning.set(Some(IDLE.start_spinning(proc::count()).then(spin_deadline)?));
    }
    let victims = || {
        let shuffled = order::shuffled(proc::count(), |bound| random::below(p.guard, bound));
        shuffled.map(|id| proc::get(id as ProcId)).filter(|victim| victim.id != p.id)
    };
    victims()
        .find_map(|victim| steal_half(p, victim))
        .or_else(|| victims().find_map(|victim| steal_next(p, m, victim)))
}

/// Takes half of `victim`'s ring: one goroutine to run, and the rest for the ring of `p`.
fn steal_half(p: Held, victim: &Proc) -> Option<Runnable> {
    p.local().steal_half(&victim.queue, |count, queued| {
        record(p, victim, count);
        trace::emit_each(queued, |g| Event::Enqueue { g: g.id(), queue: Queue::Local(p.id) });
    })
}

/// The last resort. A goroutine that wakes another usually parks next, and the two are best
/// left on one core. So `runnext` is taken only from a P that is not getting to it.
fn steal_next(p: Held, m: M, victim: &Proc) -> Option<Runnable> {
    if !victim.queue.has_next() {
        return None;
    }
    // If this M gave up, the next wake-up between two such goroutines would only wake it again.
    m.spinning.set(Some(spin_deadline()));
    let switches = victim.switches.get();
    clock::spin_until(NEXT_GRACE, || false);
    let is_stuck = victim.switches.get() == switches;
    is_stuck.then(|| victim.queue.take_next())?.inspect(|_| record(p, victim, 1))
}

/// Counts and traces a steal of `count` goroutines.
fn record(p: Held, victim: &Proc, count: u32) {
    counters::here(p.guard).steals.add(1);
    counters::here(p.guard).stolen.add(count.into());
    trace::emit(|| Event::Steal { victim: victim.id, count });
}

/// Whether a spinner whose round found nothing should make another.
pub fn worth_another_round(m: M, now: Nanos) -> bool {
    let Some(deadline) = m.spinning.get() else { return false };
    // Only a P that runs goroutines can make work to steal.
    let work_may_come = proc::count() - IDLE.count() > IDLE.spinners();
    // An M that waits for this core would make better use of it.
    let may_wait = now < deadline && work_may_come && !cores::are_contended();
    may_wait || wake::any_work()
}
