//! The end of the program, by exit or by crash. One core gets the last word, and stops the rest.

use super::hooks;
use super::x86::clock::{self, SECOND};
use super::x86::console::{CONSOLE, Console};
use super::x86::cpu::{self, PerCore, PreemptGuard, per_core};
use super::x86::frame::Frame;
use super::x86::{apic, context, power, smp};
use core::fmt;
use core::mem::{self, MaybeUninit};
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize};

/// Go's exit status for a panic or a fatal error.
const CRASHED: u8 = 2;
const NOBODY: usize = usize::MAX;

/// The core that is ending the program.
static SPEAKER: AtomicUsize = AtomicUsize::new(NOBODY);
static IS_HELD: AtomicBool = AtomicBool::new(false);

/// Says whether the machine only halts at the end, because the host will switch it off.
pub fn hold(is_held: bool) {
    IS_HELD.store(is_held, Relaxed);
}

/// Where a core was when a trap took it, or when it stopped.
struct Position {
    /// 0 while the core runs normally.
    pc: AtomicUsize,
    fp: AtomicUsize,
    /// 0 for none.
    trapped_sp: AtomicUsize,
    stopped: AtomicBool,
}

static POSITIONS: PerCore<Position> = per_core!(Position {
    pc: AtomicUsize::new(0),
    fp: AtomicUsize::new(0),
    trapped_sp: AtomicUsize::new(0),
    stopped: AtomicBool::new(false)
});

/// The console, held by the only core that still runs. A report takes no lock and allocates
/// nothing, since any core may have been stopped anywhere.
pub struct Report(&'static mut Console);

/// Which goroutines a report shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Current,
    All,
}

impl Report {
    /// Where `core` stopped, unless it has not answered.
    pub fn position(&self, core: usize) -> Option<Frame> {
        let Position { pc, fp, trapped_sp, .. } = POSITIONS.of(core);
        let [pc, fp, sp] = [pc, fp, trapped_sp].map(|word| word.load(Relaxed));
        (pc != 0).then_some(Frame { pc, fp, trapped_sp: (sp != 0).then_some(sp) })
    }

    pub fn describe(&mut self, detail: Detail) {
        (hooks::get().describe)(self, detail);
    }
}

impl Deref for Report {
    type Target = Console;

    fn deref(&self) -> &Console {
        self.0
    }
}

impl DerefMut for Report {
    fn deref_mut(&mut self) -> &mut Console {
        self.0
    }
}

/// Ends the program with `fatal error: ...`. No destructor runs. Go: `fatal`, `throw`.
macro_rules! fatal {
    ($($argument:tt)*) => {
        $crate::machine::crash::fatal_error(format_args!($($argument)*))
    };
}
pub(crate) use fatal;

#[cold]
pub fn fatal_error(message: fmt::Arguments) -> ! {
    report(&|report| {
        report.line(format_args!("fatal error: {message}"));
        report.describe(Detail::Current);
    })
}

/// Stops all cores, has `write` say why, and exits with 2. An earlier cause comes first.
#[cold]
pub fn report(write: &dyn Fn(&mut Report)) -> ! {
    report_only(&|report| {
        (hooks::get().first_cause)(report);
        write(report);
    })
}

/// Like [`report`], for a `write` that gives the first cause itself.
#[cold]
#[inline(never)]
pub fn report_only(write: &dyn Fn(&mut Report)) -> ! {
    const STACK_SIZE: usize = 128 << 10;
    #[repr(align(16))]
    struct Stack(#[expect(dead_code)] MaybeUninit<[u8; STACK_SIZE]>);
    // The caller's stack may be full, or unable to grow.
    static mut STACK: Stack = Stack(MaybeUninit::uninit());

    let guard = PreemptGuard::new();
    trapped_at(&guard, Frame::here(), || {
        let mut report = take_last_word(&guard);
        let speak = || {
            stop_other_cores(&guard);
            write(&mut report);
            report.sign();
        };
        // SAFETY: only one core ever has the last word.
        unsafe { context::call_on(&raw mut STACK as usize + STACK_SIZE, speak) };
        power_off(report, CRASHED)
    })
}

/// Ends the program with `status`.
pub fn exit(status: u8) -> ! {
    let guard = PreemptGuard::new();
    let report = take_last_word(&guard);
    if IS_HELD.load(Relaxed) {
        stop_other_cores(&guard);
    }
    power_off(report, status)
}

/// Runs `f`, so that a crash inside it is reported at `frame`, or at an earlier trap's.
pub(super) fn trapped_at<R>(guard: &PreemptGuard, frame: Frame, f: impl FnOnce() -> R) -> R {
    let position = POSITIONS.get(guard);
    let earlier = position.pc.load(Relaxed);
    if earlier == 0 {
        position.fp.store(frame.fp, Relaxed);
        position.trapped_sp.store(frame.trapped_sp.unwrap_or(0), Relaxed);
        position.pc.store(frame.pc, Relaxed);
    }
    let result = f();
    position.pc.store(earlier, Relaxed);
    result
}

/// Either another core is crashing, or the user wants to see every goroutine.
pub(super) fn non_maskable_interrupt() {
    if SPEAKER.load(SeqCst) != cpu::index() {
        report(&|report| {
            report.line(format_args!("SIGQUIT: quit"));
            report.describe(Detail::All);
        });
    }
}

/// Returns on one core only, once.
fn take_last_word(guard: &PreemptGuard) -> Report {
    cpu::disable_interrupts();
    // SAFETY: only the speaker uses this. It holds the lock by then, or the holder is stuck.
    let console = || Report(unsafe { &mut *CONSOLE.value() });
    match SPEAKER.compare_exchange(NOBODY, cpu::index(), SeqCst, SeqCst) {
        Ok(_) => {
            (hooks::get().ending)();
            // Let a line that another core has begun come out whole.
            clock::spin_until(SECOND, || CONSOLE.try_lock().map(mem::forget).is_some());
            console()
        }
        Err(speaker) if speaker == cpu::index() => {
            let mut report = console();
            report.line(format_args!("\npanic during panic"));
            power_off(report, CRASHED)
        }
        Err(_) => {
            POSITIONS.get(guard).stopped.store(true, Release);
            halt_forever()
        }
    }
}

/// An NMI reaches even a core that spins with interrupts off.
fn stop_other_cores(guard: &PreemptGuard) {
    if smp::ready() == cpu::count() {
        let running = || {
            (0..cpu::count())
                .filter(|&core| core != cpu::index() && !POSITIONS.of(core).stopped.load(Acquire))
        };
        running().for_each(|core| apic::send_nmi(guard, core));
        clock::spin_until(5 * SECOND, || running().next().is_none());
    }
}

fn power_off(mut report: Report, status: u8) -> ! {
    report.finish(status);
    if !IS_HELD.load(Relaxed) {
        power::off(status == 0);
    }
    halt_forever()
}

fn halt_forever() -> ! {
    loop {
        cpu::halt();
    }
}
