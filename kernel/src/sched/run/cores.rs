//! Running Ms on cores: what the operating system does for Go's threads.
//!
//! With no more runnable Ms than cores, each just stays on its core. With more, they take turns.
//! A core with no M halts until an interrupt.
//!
//! There may be thousands of Ms that compute inside a blocking call, and each serves only its own
//! goroutine. Such *callers* wait in a line of their own, which gets every other turn at most. So an
//! M that holds a P, or has just been woken, never waits for more than one caller.

use super::{explore::turns, hooks::HOOKS, profile, schedule, sysmon};
use crate::machine::clock::{self, MILLISECOND, Nanos};
use crate::machine::context::{self, Resume};
use crate::machine::cpu::{self, per_core};
use crate::machine::{PerCore, PreemptGuard, Rank, SpinLock, alarm, apic, world::WORLD};
use crate::sched::model::thread::{self, M, Thread};
use crate::sched::model::{devices, pool, timer, trace};
use crate::support::list::List;
use burrow_abi::trace::Event;
use core::cell::Cell;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// How long an M keeps its core while others wait for one.
const TURN: Nanos = MILLISECOND;

struct Cores {
    /// The Ms that want a core, and have a P or have just been woken.
    line: List<Thread>,
    /// The Ms that want a core to go on with a call, and have lost their P.
    callers: List<Thread>,
    /// One bit for each core that is halted, or about to be.
    idle: u64,
}

static CORES: SpinLock<Cores> =
    SpinLock::ranked(Rank::Cores, Cores { line: List::new(), callers: List::new(), idle: 0 });
/// Whether any M waits for a core. It can be read without the lock.
static CONTENDED: AtomicBool = AtomicBool::new(false);
/// The time from which this core lets the line of callers go first again.
static CALLERS_TURN: PerCore<Cell<Nanos>> = per_core!(Cell::new(0));
/// The top of the stack that a core uses between Ms.
static STACK: PerCore<AtomicUsize> = per_core!(AtomicUsize::new(0));

/// Gives the boot core, which is running m0, its own stack.
pub fn init_boot_core(guard: &PreemptGuard, stack: usize) {
    STACK.get(guard).store(stack, Relaxed);
    // SAFETY: m0 is on its g0.
    unsafe { context::lend_stack(guard, Some(stack)) };
    trace::emit(|| Event::CoreEnter);
}

/// Adds the M that a further core brings.
pub fn add_thread() {
    pool::join(pool::create(schedule::thread_main));
}

/// What a further core does once it has started on `stack`.
pub fn run(guard: PreemptGuard, stack: usize) -> ! {
    STACK.get(&guard).store(stack, Relaxed);
    next_thread(&guard).jump()
}

/// The top of `core`'s own stack.
pub fn stack(core: usize) -> usize {
    STACK.of(core).load(Relaxed)
}

pub(super) fn are_contended() -> bool {
    CONTENDED.load(Relaxed)
}

/// When `m` must let a waiting M have its core.
fn turn_ends(m: M) -> Nanos {
    m.on_core_since.get() + TURN
}

/// Ends `m`'s sleep, or its next one if it has not fallen asleep yet.
pub(super) fn wake(guard: &PreemptGuard, m: M) {
    let mut cores = CORES.lock();
    if !m.asleep.replace(false) {
        debug_assert!(!m.woken_early.get(), "M{} is woken twice", m.id);
        return m.woken_early.set(true);
    }
    cores.line.push_back(m);
    CONTENDED.store(true, Relaxed);
    let running_here = thread::try_current(guard);
    if running_here.is_none() && cores.line.len() + cores.callers.len() == 1 {
        // This core has no M, and is about to take `m` itself.
    } else if cores.idle != 0 {
        let core = cores.idle.trailing_zeros();
        cores.idle &= !(1 << core);
        drop(cores);
        apic::send_ipi(guard, core as usize);
    } else if let Some(running) = running_here {
        // Every core is busy, so the M here must make way at the end of its turn.
        alarm::no_later_than(guard, turn_ends(running));
    }
}

/// Takes `m`, the caller, off its core until [`wake`].
pub(super) fn sleep(guard: &mut PreemptGuard, m: M) {
    switch_away(guard, m, move |cores| {
        if m.woken_early.take() {
            cores.line.push_front(m);
        } else {
            m.asleep.set(true);
        }
    });
}

/// Lets the next M have this core, if one waits and `m`, the caller, has had its turn.
pub(super) fn share(guard: &mut PreemptGuard, m: M) {
    if !are_contended() {
        return;
    }
    let now = clock::now();
    if now < turn_ends(m) {
        alarm::no_later_than(guard, turn_ends(m));
    } else if m.proc.get().is_none() && m.is_in_call() {
        CALLERS_TURN.get(guard).set(now + TURN);
        switch_away(guard, m, move |cores| cores.callers.push_back(m));
    } else {
        switch_away(guard, m, move |cores| cores.line.push_back(m));
    }
}

/// Takes `m` off this core, and lets `put_away` queue it. The caller must be on g0, and
/// fit for a safepoint.
fn switch_away(guard: &mut PreemptGuard, m: M, put_away: impl FnOnce(&mut Cores) + 'static) {
    m.charge(clock::now());
    trace::emit(|| Event::CoreLeave);
    let stack = STACK.get(guard).load(Relaxed);
    // SAFETY: the core's own stack is unused while it runs an M, and `put_away` borrows nothing.
    unsafe {
        m.context.switch(guard, stack, move |guard| {
            context::lend_stack(guard, None);
            thread::set_current(guard, None);
            put_away(&mut CORES.lock());
            next_thread(guard)
        });
    }
}

/// Picks the M that this core runs next, and halts until there is one.
fn next_thread(guard: &PreemptGuard) -> Resume {
    let me = 1 << cpu::index();
    loop {
        let mut cores = CORES.lock();
        let callers_go_first = !cores.callers.is_empty()
            && (cores.line.is_empty() || clock::now() >= CALLERS_TURN.get(guard).get());
        let next = if callers_go_first { &mut cores.callers } else { &mut cores.line }.pop_front();
        CONTENDED.store(!cores.line.is_empty() || !cores.callers.is_empty(), Relaxed);
        if let Some(m) = next {
            drop(cores);
            return enter(guard, m);
        }
        cores.idle |= me;
        // Only a core that is awake makes anything runnable, and only a timer or a device
        // wakes a core unasked. Go: `checkdead`.
        let is_last_awake = cores.idle.count_ones() as usize == cpu::count();
        if is_last_awake && !timer::any() && !devices::any_awaited() {
            (HOOKS.wait().deadlock)();
        }
        drop(cores);

        let deadline = timer::next_watched();
        WORLD.safepoint_during(guard, || alarm::halt(guard, deadline));
        CORES.lock().idle &= !me;
        sysmon::serve(guard);
    }
}

fn enter(guard: &PreemptGuard, m: M) -> Resume {
    debug_assert!(!m.asleep.get(), "M{} runs while it is asleep", m.id);
    let now = clock::now();
    thread::set_current(guard, Some(m));
    trace::emit(|| Event::CoreEnter);
    m.charged_until.set(now);
    m.on_core_since.set(now);
    m.proc.get().inspect(|p| p.core.store(cpu::index(), Relaxed));
    if are_contended() {
        alarm::no_later_than(guard, turn_ends(m));
    }
    turns::restart(guard);
    profile::resume(guard);
    // SAFETY: the core leaves its stack by this return. An M in line is new, or has switched away.
    unsafe {
        context::lend_stack(guard, Some(STACK.get(guard).load(Relaxed)));
        m.context.resume()
    }
}
