//! The monotonic clock: the time-stamp counter, calibrated against a timer of known rate.

use super::cpu::{Padded, PreemptGuard};
use super::reference_timer::{self, Reference};
use super::{acpi, apic};
use core::hint::{black_box, spin_loop};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A time since boot, or a span of time, in nanoseconds.
pub type Nanos = u64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;
/// A deadline that never comes.
pub const NEVER: Nanos = Nanos::MAX;

/// A ratio, with 32 bits after the binary point.
struct Rate(AtomicU64);

impl Rate {
    fn set(&self, numerator: u64, denominator: u64) {
        self.0.store(((u128::from(numerator) << 32) / u128::from(denominator)) as u64, Relaxed);
    }

    #[inline(always)]
    fn times(&self, value: u64) -> u64 {
        ((u128::from(value) * u128::from(self.0.load(Relaxed))) >> 32) as u64
    }
}

static CYCLES_AT_BOOT: AtomicU64 = AtomicU64::new(0);
static NANOS_PER_CYCLE: Rate = Rate(AtomicU64::new(0));
static APIC_TICKS_PER_NANO: Rate = Rate(AtomicU64::new(0));

#[inline(always)]
pub(crate) fn cycles() -> u64 {
    // SAFETY: every x86_64 CPU has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// The same on every core, as nearly as the host keeps their counters together. Go: `nanotime`.
#[inline(always)]
pub fn now() -> Nanos {
    NANOS_PER_CYCLE.times(cycles().saturating_sub(CYCLES_AT_BOOT.load(Relaxed)))
}

/// Like [`now`], but never earlier than what it has returned on any core, even on a host whose
/// counters disagree.
#[inline(always)]
pub fn now_in_order() -> Nanos {
    static LATEST: Padded<AtomicU64> = Padded(AtomicU64::new(0));
    let now = now();
    LATEST.0.fetch_max(now, Relaxed).max(now)
}

pub(crate) fn apic_ticks(span: Nanos) -> u64 {
    APIC_TICKS_PER_NANO.times(span)
}

/// Spins until `done`, or returns false once `limit` has passed.
pub fn spin_until(limit: Nanos, mut done: impl FnMut() -> bool) -> bool {
    let deadline = now() + limit;
    while !done() {
        if now() >= deadline {
            return false;
        }
        spin_loop();
    }
    true
}

/// Two of these cover the 10 ms that a core needs between its INIT and its start-up.
const INTERVAL: Nanos = 5 * MILLISECOND;

/// The three counters at one moment.
#[derive(Clone, Copy)]
struct Sample {
    cycles: u64,
    reference: u32,
    apic: u32,
}

impl Sample {
    /// A host or the firmware can stop the core between two reads, so keep the quickest of many.
    fn take(timer: Reference) -> Self {
        let attempt = |_| {
            let before = cycles();
            let reference = timer.read();
            (Self { cycles: before, reference, apic: apic::timer_remaining() }, cycles() - before)
        };
        (0..16).map(attempt).min_by_key(|&(_, cost)| cost).expect("there were attempts").0
    }

    fn an_interval_later(self, timer: Reference) -> Self {
        loop {
            // Port reads are slow and prove nothing in between.
            (0..10_000).for_each(|step| _ = black_box(step));
            let sample = Self::take(timer);
            if timer.nanos(self.reference, sample.reference) >= INTERVAL {
                return sample;
            }
        }
    }
}

/// Measures the rates of the time-stamp counter and the APIC timer. Takes at least 10 ms.
pub fn calibrate(_: &PreemptGuard, machine: &acpi::Machine) -> Result<(), acpi::Unfit> {
    const TOLERANCE: f64 = 0.001;
    let timer = Reference::start(machine)?;
    let nanos = |from: Sample, to: Sample| timer.nanos(from.reference, to.reference);
    loop {
        apic::set_timer(u32::MAX);
        let first = Sample::take(timer);
        let middle = first.an_interval_later(timer);
        let last = middle.an_interval_later(timer);
        // The halves disagree if the machine was stopped for long enough to wrap the timer.
        let rate =
            |from: Sample, to: Sample| (to.cycles - from.cycles) as f64 / nanos(from, to) as f64;
        if (rate(first, middle) / rate(middle, last) - 1.0).abs() < TOLERANCE && last.apic != 0 {
            let nanos = nanos(first, middle) + nanos(middle, last);
            NANOS_PER_CYCLE.set(nanos, last.cycles - first.cycles);
            APIC_TICKS_PER_NANO.set((first.apic - last.apic).into(), nanos);
            CYCLES_AT_BOOT.store(last.cycles, Relaxed);
            apic::set_timer(0);
            return Ok(());
        }
    }
}

/// Takes the place of [`calibrate`] in a seeded run, where QEMU counts instructions as nanoseconds.
///
/// QEMU changes cores whenever one of its timers goes off. How long the firmware waited for the disk
/// is up to the host, so nothing that began before now may be left ticking.
pub fn start_virtual(guard: &PreemptGuard) {
    reference_timer::stop_pit();
    NANOS_PER_CYCLE.set(1, 1);
    // QEMU's APIC counts nanoseconds too, and we divide them by 16.
    APIC_TICKS_PER_NANO.set(1, 16);
    // The timer that shares out time among the cores starts afresh once they have all halted. The
    // wait outlasts the firmware's timers and the other cores' reset, and takes no real time.
    apic::set_timer(apic_ticks(200 * MILLISECOND) as u32);
    guard.halt_until(|| guard.has_pending());
    x86_64::instructions::interrupts::disable();
    CYCLES_AT_BOOT.store(cycles(), Relaxed);
}
