//! `GODEBUG=schedtrace=N` and `scheddetail=1`, in Go's formats. Fields for what Burrow does not
//! have, such as a garbage collector, keep the values that they have in Go when it is not in use.

use super::{census, stats};
use crate::machine::clock::{self, MILLISECOND, NEVER, Nanos};
use crate::machine::console::{CONSOLE, Stream};
use crate::machine::world::{WORLD, WorldStopped};
use crate::machine::{PreemptGuard, cpu};
use crate::memory::stack_pool;
use crate::sched::model::proc::{self, Proc};
use crate::sched::model::{M, goroutine::State, pool, settings};
use core::fmt::{self, Display, Write};
use core::{sync::atomic::AtomicU64, sync::atomic::Ordering::Relaxed};

static DUE: AtomicU64 = AtomicU64::new(0);

/// sysmon's part: prints if it is time to. Returns when it next is. The boot core does this.
pub fn print_if_due(guard: &PreemptGuard, now: Nanos) -> Nanos {
    let Some(period) = settings::get().schedtrace.filter(|_| cpu::index() == 0) else {
        return NEVER;
    };
    if now >= DUE.load(Relaxed) {
        _ = match settings::get().scheddetail {
            true => WORLD.stop(guard, |stopped| print(now, Some(stopped))),
            false => print(now, None),
        };
        DUE.store(clock::now() + period, Relaxed);
    }
    DUE.load(Relaxed)
}

fn print(now: Nanos, detail: Option<&WorldStopped>) -> fmt::Result {
    let stats = stats::read(|_| Default::default());
    let mut console = CONSOLE.lock();
    let out = console.select(Stream::Stderr);
    let (milliseconds, procs) = (now / MILLISECOND, proc::count());
    let stats::Stats { idle_procs, threads, spinning_threads, idle_threads, global_queue, .. } =
        stats;
    write!(out, "SCHED {milliseconds}ms: gomaxprocs={procs} idleprocs={idle_procs}")?;
    write!(out, " threads={threads} spinningthreads={spinning_threads} needspinning=0")?;
    write!(out, " idlethreads={idle_threads} runqueue={global_queue}")?;
    let each_proc = |value: fn(&Proc) -> u64| {
        fmt::from_fn(move |f| proc::in_service().try_for_each(|p| write!(f, " {}", value(p))))
    };
    let (lengths, ticks) = (each_proc(|p| p.queue.len() as u64), each_proc(|p| p.schedtick.get()));
    match detail {
        Some(stopped) => print_detail(out, stopped),
        None => writeln!(out, " [{lengths} ] schedticks=[{ticks} ]"),
    }
}

fn print_detail(out: &mut impl Write, stopped: &WorldStopped) -> fmt::Result {
    writeln!(out, " gcwaiting=false nmidlelocked=0 stopwait=0 sysmonwait=false")?;
    let proc_of =
        |m: M| m.proc.get().or(m.assignment.get().map(|assignment| assignment.proc)).map(|p| p.id);
    for p in proc::in_service() {
        let holder = pool::all(stopped).find(|&m| proc_of(m) == Some(p.id));
        let core = holder.and_then(|m| {
            (0..cpu::count())
                .find(|&core| cpu::core(core).thread.load(Relaxed) == m.as_ptr().cast())
        });
        let (status, ticks, calls) = (u8::from(holder.is_some()), p.schedtick.get(), p.calls.get());
        write!(out, "  P{}: status={status} schedtick={ticks} syscalltick={calls}", p.id)?;
        write!(out, " m={} runqsize={}", or_nil(holder.map(|m| m.id)), p.queue.len())?;
        let cached = core.map_or(0, stack_pool::cached_on);
        writeln!(out, " gfreecnt={cached} timerslen={}", p.timers.len())?;
    }
    for m in pool::all(stopped).rev() {
        write!(out, "  M{}: p={} curg={}", m.id, or_nil(proc_of(m)), or_nil(m.goroutine_id()))?;
        write!(out, " mallocing=0 throwing=0 preemptoff= locks=0 dying=0")?;
        let (spinning, blocked) = (m.spinning.get().is_some(), m.asleep.get());
        writeln!(out, " spinning={spinning} blocked={blocked} lockedg=nil")?;
    }
    // SAFETY: nothing else runs.
    for g in unsafe { census::all() } {
        let state = g.state();
        let reason = if state == State::Waiting { g.reason.get().text() } else { "" };
        let is_on_thread = matches!(state, State::Running | State::Syscall);
        let m = pool::all(stopped)
            .take_while(|_| is_on_thread)
            .find(|m| m.goroutine_id() == Some(g.id()));
        let m = or_nil(m.map(|m| m.id));
        writeln!(out, "  G{}: status={}({reason}) m={m} lockedm=nil", g.id(), state as u8)?;
    }
    Ok(())
}

fn or_nil(id: Option<impl Display>) -> impl Display {
    fmt::from_fn(move |f| match &id {
        Some(id) => id.fmt(f),
        None => f.write_str("nil"),
    })
}
