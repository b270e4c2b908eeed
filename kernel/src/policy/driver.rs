//! Runs a custom policy: tells it the news, asks it what to run, and preempts for it.
#![deny(unsafe_code)]

use super::call::Caller;
use super::donations::Wait;
use super::waiting::{self, News, WAITING};
use super::{Policy, Reason, Status, Task, lookout, task};
use crate::machine::clock::{self, MICROSECOND, NEVER, Nanos};
use crate::machine::{PreemptGuard, SpinLock, apic, cpu::Interrupt, crash::fatal};
use crate::sched::custom::{self, Heir, Hooks};
use crate::sched::goroutine::{self, Goroutine};
use crate::sched::{Held, IDLE, M, Runnable, proc, wake};
use alloc::{boxed::Box, vec::Vec};
use burrow_abi::trace::Stop;
use core::sync::atomic::Ordering::Relaxed;

/// With less, a goroutine could be preempted before it had done anything, again and again.
const SHORTEST_SLICE: Nanos = 50 * MICROSECOND;
/// It can be added to any time.
const LONGEST_SLICE: Nanos = NEVER / 2;

pub static HOOKS: Hooks =
    Hooks { enqueue, pick, interrupted, waits_for_mutex, choose_heir, peek: waiting::peek };

pub struct Driver {
    policy: Box<dyn Policy>,
    /// By P. `None` while a P looks for work.
    running: Vec<Option<Running>>,
}

/// The goroutine that the policy has picked for a P.
#[derive(Clone, Copy)]
struct Running {
    status: Status,
    own_priority: i8,
    began: Nanos,
    /// When it must make way, once that has been decided.
    displaced_at: Option<Nanos>,
}

pub static DRIVER: SpinLock<(Option<Caller>, Option<Driver>)> = SpinLock::new((None, None));

fn with_driver<R>(guard: &PreemptGuard, f: impl FnOnce(&mut Driver) -> R) -> R {
    let (Some(caller), Some(driver)) = &mut *DRIVER.lock() else {
        unreachable!("the hooks are set only with a policy")
    };
    driver.running.resize(proc::count(), None);
    caller.run(guard, || f(driver))
}

fn enqueue(guard: &PreemptGuard, g: Runnable, stop: Option<Stop>) {
    let reason = match stop {
        None => Reason::Woken,
        Some(Stop::Yielded) => Reason::Yielded,
        Some(Stop::Preempted) => Reason::Preempted,
        Some(Stop::Displaced | Stop::LostProc) => Reason::Displaced,
    };
    WAITING.lock().add(g, reason);
    // Some M must soon pick or be interrupted. One that is on g0 with a P is about to anyway.
    if goroutine::try_current().is_some() {
        guard.raise(Interrupt::Ipi);
    } else if proc::held(guard).is_none() && IDLE.count() == 0 {
        apic::send_ipi(guard, proc::get(0).core.load(Relaxed));
    }
    // To wake an M takes one, which the policy's own code has not. The interrupt does it then.
    if !custom::is_caller() {
        wake::work_added(guard);
    }
}

fn pick(p: Held, m: M) -> Option<Runnable> {
    if custom::len() == 0 && m.spinning.get().is_some() {
        return None;
    }
    let (g, slice) = with_driver(p.guard, |driver| driver.pick(p))?;
    p.slice().length.set(slice);
    lookout::set_alarm(p.guard);
    Some(g)
}

fn interrupted(guard: &PreemptGuard) {
    lookout::fire_due(guard);
    lookout::set_alarm(guard);
    let here = proc::held(guard);
    let displaced_at = with_driver(guard, |driver| {
        let here = here.map(|p| usize::from(p.id));
        if driver.tell_news() {
            driver.displace_one(guard, here, 0);
        }
        driver.running[here?]?.displaced_at
    });
    if let Some((p, time)) = here.zip(displaced_at) {
        p.slice().ends.update(|ends| ends.min(time));
    }
    if custom::len() > 0 {
        wake::work_added(guard);
    }
}

impl Driver {
    pub fn new(policy: Box<dyn Policy>) -> Self {
        Self { policy, running: Vec::new() }
    }

    /// Returns whether there was any.
    fn tell_news(&mut self) -> bool {
        // The lock is free while the policy runs.
        let next = || WAITING.lock().next_news();
        core::iter::from_fn(next).fold(false, |_, news| {
            match news {
                News::Runnable(status) => self.policy.ready(Task::new(status)),
                News::Reprioritised(status) => {
                    if let Some(task) = self.policy.withdraw(&status) {
                        WAITING.lock().offer_again(task.redeem());
                    }
                }
            }
            true
        })
    }

    fn pick(&mut self, p: Held) -> Option<(Runnable, Nanos)> {
        let here = usize::from(p.id);
        let left = self.running[here].take();
        self.tell_news();
        let Some((task, slice)) = self.policy.pick() else {
            let id = WAITING.lock().any_with_policy()?;
            fatal!("the scheduling policy has lost goroutine {id}: it has its task, and picks none")
        };
        let status = task.redeem();
        let g = WAITING.lock().take(status);
        if custom::len() > 0 && !task::READS_PRIORITIES.load(Relaxed) {
            custom::warn_of_priority("this scheduling policy", status.id, g.priority.get());
        }
        let (own_priority, began) = (g.priority.get(), clock::now());
        self.running[here] = Some(Running { status, own_priority, began, displaced_at: None });
        let is_below_it =
            |it: &Running| left.is_some_and(|left| it.status.priority < left.status.priority);
        if self.running.iter().flatten().any(is_below_it) {
            lookout::tell_others(p);
        }
        // Several may have become runnable at once, and each pick finds a place for the next.
        self.displace_one(p.guard, None, SHORTEST_SLICE);
        Some((g, slice.as_nanos().clamp(SHORTEST_SLICE.into(), LONGEST_SLICE.into()) as Nanos))
    }

    /// Has a running goroutine make way once it has run for `grace`, if the policy wants that. The one `here`
    /// goes first, since that needs no IPI, and may then displace a lower one in its turn.
    fn displace_one(&mut self, guard: &PreemptGuard, here: Option<usize>, grace: Nanos) {
        let running = &mut self.running;
        let is_about_to_pick = |p: &Option<Running>| p.is_none_or(|it| it.displaced_at.is_some());
        if custom::len() == 0 || IDLE.count() > 0 || running.iter().any(is_about_to_pick) {
            return;
        }
        let now = clock::now();
        let all =
            running.iter_mut().flatten().enumerate().map(|(p, it)| (p, it.status_at(now), it));
        let victims = all.filter(|(_, status, _)| self.policy.preempts(status));
        let victim = victims.min_by_key(|(p, status, _)| (Some(*p) != here, status.priority));
        if let Some((p, _, victim)) = victim {
            victim.displaced_at = Some(victim.began + grace);
            if Some(p) != here {
                apic::send_ipi(guard, proc::get(p as proc::ProcId).core.load(Relaxed));
            }
        }
    }
}

impl Running {
    fn status_at(&self, now: Nanos) -> Status {
        let last_run = now.saturating_sub(self.began);
        let priority = WAITING.lock().donations.priority(self.status.id, self.own_priority);
        Status { priority, last_run, cpu_time: self.status.cpu_time + last_run, ..self.status }
    }
}

pub fn priority_of(g: &Goroutine) -> i8 {
    WAITING.lock().donations.priority(g.id(), g.priority.get())
}

/// The caller parks next, so the pick that follows tells the policy.
fn waits_for_mutex(mutex: usize, holder: u64, since: Nanos) {
    let (g, mut waiting) = (goroutine::current(), WAITING.lock());
    let wait = Wait { id: g.id(), priority: g.priority.get(), since, mutex };
    let changed = waiting.donations.wait(wait, holder);
    waiting.priorities_may_have_changed(changed);
}

/// The caller wakes the heir next, which tells the policy.
fn choose_heir(mutex: usize) -> Option<Heir> {
    let (g, mut waiting) = (goroutine::current(), WAITING.lock());
    let (heir, changed) = waiting.donations.release(mutex)?;
    waiting.priorities_may_have_changed(changed);
    let priority = |id, own| waiting.donations.priority(id, own);
    let is_urgent = priority(heir.id, heir.priority) > priority(g.id(), g.priority.get());
    Some(Heir { id: heir.id, is_urgent })
}
