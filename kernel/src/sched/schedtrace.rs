//! `GODEBUG=schedtrace=N` and `scheddetail=1`, in Go's formats. Fields for what Burrow does not
//! have, such as a garbage collector, keep the values that they have in Go when it is not in use.

use super::goroutine::{self, State};
use super::proc::{self, Proc};
use super::thread::{self, M};
use super::{settings, stats};
use crate::machine::clock::{self, MILLISECOND, NEVER, Nanos};
use crate::machine::console::{CONSOLE, Stream};
use crate::machine::pause::{self, Paused};
use crate::machine::{Pinned, cpu};
use crate::memory::stack_pool;
use core::fmt::{self, Display, Write};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

static DUE: AtomicU64 = AtomicU64::new(0);

/// sysmon's part: prints if it is time to. Returns when it next is. The boot core does this.
pub fn tick(pin: &Pinned, now: Nanos) -> Nanos {
    let Some(period) = settings::get().schedtrace.filter(|_| cpu::index() == 0) else {
        return NEVER;
    };
    if now >= DUE.load(Relaxed) {
        _ = match settings::get().scheddetail {
            true => pause::others(pin, |paused| print(now, Some(paused))),
            false => print(now, None),
        };
        DUE.store(clock::now() + period, Relaxed);
    }
    DUE.load(Relaxed)
}

fn print(now: Nanos, detail: Option<&Paused>) -> fmt::Result {
    let stats = stats::read();
    let mut console = CONSOLE.lock();
    let out = console.select(Stream::Stderr);
    write!(
        out,
        "SCHED {}ms: gomaxprocs={} idleprocs={}",
        now / MILLISECOND,
        proc::count(),
        stats.idle_procs
    )?;
    write!(
        out,
        " threads={} spinningthreads={} needspinning=0",
        stats.threads, stats.spinning_threads
    )?;
    write!(out, " idlethreads={} runqueue={}", stats.idle_threads, stats.global_queue)?;
    let each_proc = |value: fn(&Proc) -> u64| {
        fmt::from_fn(move |f| proc::in_service().try_for_each(|p| write!(f, " {}", value(p))))
    };
    match detail {
        Some(paused) => print_detail(out, paused),
        None => writeln!(
            out,
            " [{} ] schedticks=[{} ]",
            each_proc(|p| p.queue.len() as u64),
            each_proc(|p| p.ticks.get())
        ),
    }
}

fn print_detail(out: &mut impl Write, paused: &Paused) -> fmt::Result {
    writeln!(out, " gcwaiting=false nmidlelocked=0 stopwait=0 sysmonwait=false")?;
    let proc_of =
        |m: M| m.proc.get().or(m.assignment.get().map(|assignment| assignment.proc)).map(|p| p.id);
    for p in proc::in_service() {
        let holder = thread::all(paused).find(|&m| proc_of(m) == Some(p.id));
        let core = holder.and_then(|m| {
            (0..cpu::count())
                .find(|&core| cpu::core(core).thread.load(Relaxed) == m.as_ptr().cast())
        });
        write!(
            out,
            "  P{}: status={} schedtick={} syscalltick={}",
            p.id,
            u8::from(holder.is_some()),
            p.ticks.get(),
            p.calls.get()
        )?;
        write!(out, " m={} runqsize={}", or_nil(holder.map(|m| m.id)), p.queue.len())?;
        writeln!(
            out,
            " gfreecnt={} timerslen={}",
            core.map_or(0, stack_pool::cached_on),
            p.timers.len()
        )?;
    }
    for m in thread::all(paused).rev() {
        write!(
            out,
            "  M{}: p={} curg={}",
            m.id,
            or_nil(proc_of(m)),
            or_nil(m.goroutine.get().map(|g| g.id()))
        )?;
        write!(out, " mallocing=0 throwing=0 preemptoff= locks=0 dying=0")?;
        writeln!(
            out,
            " spinning={} blocked={} lockedg=nil",
            m.spinning.get().is_some(),
            m.asleep.get()
        )?;
    }
    // SAFETY: nothing else runs.
    for g in unsafe { goroutine::all() } {
        let state = g.state();
        let reason = if state == State::Waiting { g.reason.get().text() } else { "" };
        let is_on_thread = matches!(state, State::Running | State::Syscall);
        let m = is_on_thread
            .then(|| thread::all(paused).find(|m| m.goroutine.get() == Some(g)))
            .flatten();
        writeln!(
            out,
            "  G{}: status={}({reason}) m={} lockedm=nil",
            g.id(),
            state as u8,
            or_nil(m.map(|m| m.id))
        )?;
    }
    Ok(())
}

fn or_nil(id: Option<impl Display>) -> impl Display {
    fmt::from_fn(move |f| match &id {
        Some(id) => id.fmt(f),
        None => f.write_str("nil"),
    })
}
