//! The scheduling loop: leaving a goroutine, finding the next, and running it. All but
//! [`leave`] runs on g0.

use super::goroutine::{self, G, State};
use super::proc::{self, Held};
use super::thread::{self, M};
use super::wake::{self, IDLE};
use super::{cores, global, handoff, preempt, stats, steal, sysmon, timers, trace};
use crate::machine::clock::{self, Nanos};
use crate::machine::context::{Context, Resume};
use crate::machine::{Pinned, cpu};
use crate::memory::stack_pool;
use burrow_abi::trace::{Event, Source, Stop};
use core::sync::atomic::Ordering::Relaxed;

/// On every 61st tick the global queue goes first, so that busy Ps cannot starve it.
const GLOBAL_TURN: u64 = 61;

/// Where a new M begins. Go: `mstart`.
pub(super) extern "C" fn thread_main() -> ! {
    // SAFETY: this is the entry of a new context.
    let pin = unsafe { Context::first_pin() };
    let m = thread::current(&pin);
    wake::take_assignment(&pin, m);
    run_forever(pin, m)
}

/// Enters the scheduling loop.
pub fn run_forever(mut pin: Pinned, m: M) -> ! {
    schedule(&mut pin, m, clock::now()).jump()
}

/// Picks the goroutine that `m` runs next, and sleeps until there is one.
#[inline(never)]
pub(super) fn schedule(pin: &mut Pinned, m: M, mut now: Nanos) -> Resume {
    loop {
        if let Some(p) = proc::held(pin)
            && let Some((g, from)) = find_runnable(p, m, &mut now)
        {
            return execute(p, m, g, from, now);
        }
        now = wait_for_work(pin, m, now);
    }
}

/// The search order. Go: `findRunnable`.
#[inline(always)]
fn find_runnable(p: Held, m: M, now: &mut Nanos) -> Option<(G, Source)> {
    // In a flood they would only join a long line. They are cheaper to fire in batches, later.
    if !p.is_flooded() {
        timers::fire_due(p.pin, &p.timers, *now);
    }

    if p.ticks.get().is_multiple_of(GLOBAL_TURN)
        && !p.slice().is_promised()
        && let Some(g) = global::pop()
    {
        return Some((g, Source::GlobalTurn));
    }
    if let Some(g) = p.queue.take_next() {
        return Some((g, Source::Next));
    }
    if let Some(g) = p.local().pop() {
        return Some((g, Source::Local));
    }
    p.ring_ran_dry();
    if let Some(g) = global::pop_batch(p) {
        return Some((g, Source::GlobalBatch));
    }
    let stolen = steal::steal(p, m)?;
    *now = clock::now();
    Some((stolen, Source::Stolen))
}

/// Returns the time, once there is a reason to search again.
#[cold]
fn wait_for_work(pin: &mut Pinned, m: M, now: Nanos) -> Nanos {
    if !steal::worth_another_round(m, now) {
        wake::sleep_until_needed(pin, m);
    } else if pin.has_pending() {
        sysmon::serve(pin);
        cores::share(pin, m);
    } else {
        core::hint::spin_loop();
    }
    clock::now()
}

#[inline(always)]
fn execute(p: Held, m: M, g: G, from: Source, now: Nanos) -> Resume {
    if m.spinning.get().is_some() {
        m.spinning.set(None);
        wake::start_spinner(p.pin, IDLE.found_work());
    }
    if from != Source::Next {
        p.ticks.add(1);
        p.slice().note_fair_turn(now);
    }
    preempt::grant_slice(p, from, now);
    p.switches.add(1);

    trace::emit(move || Event::Run { g: g.id(), from });
    g.set_state(State::Running);
    m.goroutine.set(Some(g));
    m.charged_until.set(now);
    if g.needs_care.get() {
        prepare(p, m, g);
    }
    resume(p.pin, g)
}

/// What only some goroutines need before they run.
#[inline]
fn prepare(p: Held, m: M, g: G) {
    g.needs_care.set(false);
    let stack = g.stack.get().unwrap_or_else(|| stack_pool::take_default(p.pin));
    if !g.has_started.replace(true) {
        g.stack.set(Some(stack));
        stack.owner.store(g.as_ptr().cast(), Relaxed);
        // SAFETY: the stack is this goroutine's alone, and unused so far.
        return unsafe { g.context.prepare(stack.top(), g.entry) };
    }
    stack.thaw();
    if g.in_call.get() {
        handoff::begin_call(p, m, g);
    }
}

#[inline(always)]
pub(super) fn resume(pin: &Pinned, g: G) -> Resume {
    goroutine::set_current(pin, Some(g));
    // SAFETY: this M holds `g`, which was prepared or has switched away.
    unsafe { g.context.resume() }
}

/// Runs `job` on g0, with the calling goroutine off its stack. Go: `mcall`.
///
/// # Safety
/// `job` must not use what it borrows after it lets anyone else have the goroutine.
#[inline(always)]
pub(super) unsafe fn on_g0(pin: &mut Pinned, job: impl FnOnce(&mut Pinned, M, G) -> Resume) {
    let (m, g) = (thread::current(pin), goroutine::current());
    cpu::require_interrupts();
    // SAFETY: an M's g0 is unused while it runs a goroutine.
    unsafe {
        g.context.switch(pin, m.g0_top.get(), move |pin| {
            let (m, g) = (thread::current(pin), goroutine::current());
            goroutine::set_current(pin, None);
            job(pin, m, g)
        });
    }
}

/// Stops running the calling goroutine. `put_away` must store it, or free it.
#[inline(always)]
pub(super) fn leave(pin: &mut Pinned, put_away: impl FnOnce(&Pinned, G) + 'static) {
    // SAFETY: `put_away` borrows nothing.
    unsafe { on_g0(pin, move |pin, m, g| run_another(pin, m, g, put_away)) }
}

#[inline(always)]
pub(super) fn run_another(
    pin: &mut Pinned,
    m: M,
    g: G,
    put_away: impl FnOnce(&Pinned, G),
) -> Resume {
    let now = clock::now();
    m.charge(now);
    m.goroutine.set(None);
    if let Some(p) = proc::held(pin).filter(|p| p.slice().is_over(now)) {
        preempt::demote_next(p);
    }
    put_away(pin, g);
    schedule(pin, m, now)
}

/// Sends a goroutine that could go on to the back of the global queue. Go: `goschedImpl`.
#[inline(always)]
pub(super) fn requeue(pin: &Pinned, g: G, why: Stop) {
    make_runnable(g, why);
    global::push(g);
    wake::work_added(pin);
}

#[inline]
fn make_runnable(g: G, why: Stop) {
    trace::emit(move || Event::Stop { g: g.id(), why });
    g.set_state(State::Runnable);
}

/// Lets every other runnable goroutine go first. Go: `Gosched`.
#[inline(never)]
pub fn yield_now() {
    let mut pin = Pinned::new();
    stats::here(&pin).yields.add(1);
    leave(&mut pin, |pin, g| requeue(pin, g, Stop::Yielded));
}

/// Lets this P's other goroutines go first. Go: `goyield`.
pub fn yield_locally() {
    leave(&mut Pinned::new(), |pin, g| match proc::held(pin) {
        Some(p) => {
            make_runnable(g, Stop::Yielded);
            p.push_back(g);
            wake::work_added(pin);
        }
        None => requeue(pin, g, Stop::Yielded),
    });
}

/// Whether a goroutine that waits for a lock may spin: another P could be about to release it,
/// and this one has nothing else to run. Go: `sync_runtime_canSpin`.
pub fn can_spin() -> bool {
    let others_are_running = proc::count() > IDLE.count() + IDLE.spinners() + 1;
    others_are_running
        && !cores::are_contended()
        && proc::held(&Pinned::new()).is_some_and(|p| p.queue.is_empty())
}

/// The CPU time that the calling goroutine has had.
pub fn cpu_time() -> Nanos {
    let pin = Pinned::new();
    thread::current(&pin).charge(clock::now());
    goroutine::current().cpu_time.get()
}
