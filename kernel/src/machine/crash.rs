//! The end of the program, by exit or by crash. One core gets the last word, and stops the rest.

use super::x86::clock::{self, SECOND};
use super::x86::console::{CONSOLE, Console};
use super::x86::cpu::{self, PerCore, PreemptGuard, per_core};
use super::x86::frame::Frame;
use super::x86::{apic, context, power, smp};
use super::{hooks, world::WorldStopped};
use core::fmt;
use core::mem::{self, MaybeUninit};
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize};
use smallvec::SmallVec;

/// Go's exit status for a panic or a fatal error.
const CRASHED: u8 = 2;
/// What writing a report needs.
pub const STACK_SIZE: usize = 128 << 10;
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
pub struct Report {
    console: &'static mut Console,
    headline: Option<Headline>,
    /// Counts the calls of [`Report::keep_alive`].
    steps: usize,
}

/// The start of the line that says why the program ends.
#[derive(Default)]
pub struct Headline(SmallVec<[u8; 256]>);

impl Headline {
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_start()
    }
}

impl fmt::Write for Headline {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = text.floor_char_boundary(self.0.inline_size() - self.0.len());
        self.0.extend_from_slice(&text.as_bytes()[..end]);
        if end == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// Which goroutines a report shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Current,
    All,
}

impl Report {
    /// # Safety
    /// The caller must hold the console's lock, or its holder must never run again.
    unsafe fn new() -> Self {
        // SAFETY: the caller's promise.
        Self { console: unsafe { &mut *CONSOLE.value() }, headline: None, steps: 0 }
    }

    /// Writes the line that says why the program ends.
    pub fn headline(&mut self, text: fmt::Arguments) {
        self.line(text);
        _ = fmt::write(self.headline.insert(Headline::default()), text);
    }

    pub fn take_headline(&mut self) -> Option<Headline> {
        self.headline.take()
    }

    /// Call this at each step of long work, or the command would take the kernel for dead.
    pub fn keep_alive(&mut self) {
        self.steps += 1;
        if self.steps.is_multiple_of(4096) {
            self.tell_host(&[burrow_abi::wire::BUSY]);
        }
    }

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
        self.console
    }
}

impl DerefMut for Report {
    fn deref_mut(&mut self) -> &mut Console {
        self.console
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
        report.headline(format_args!("fatal error: {message}"));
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
    #[repr(align(16))]
    struct Stack(#[expect(dead_code)] MaybeUninit<[u8; STACK_SIZE]>);
    // The caller's stack may be full, or unable to grow.
    static mut STACK: Stack = Stack(MaybeUninit::uninit());

    let guard = PreemptGuard::new();
    trapped_at(&guard, Frame::here(), || {
        let mut report = take_last_word(&guard, CRASHED);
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

/// Writes a report that ends nothing.
pub fn report_and_go_on(_: &WorldStopped, write: impl FnOnce(&mut Report)) {
    let _lock = CONSOLE.lock();
    // SAFETY: it is locked, and is not used through the lock.
    let mut report = unsafe { Report::new() };
    write(&mut report);
    report.sign();
}

/// Ends the program with `status`.
pub fn exit(status: u8) -> ! {
    let guard = PreemptGuard::new();
    let report = take_last_word(&guard, status);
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
            report.headline(format_args!("SIGQUIT: quit"));
            report.describe(Detail::All);
        });
    }
}

/// Returns on one core only, once.
fn take_last_word(guard: &PreemptGuard, status: u8) -> Report {
    cpu::disable_interrupts();
    // SAFETY: only the speaker uses this. It holds the lock by then, or the holder is stuck.
    let console = || unsafe { Report::new() };
    match SPEAKER.compare_exchange(NOBODY, cpu::index(), SeqCst, SeqCst) {
        Ok(_) => {
            (hooks::get().ending)(status);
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
