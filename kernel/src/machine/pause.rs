//! Stopping the world: every other core waits where it holds no lock and is on no goroutine's
//! stack. This is also the only TLB shootdown. Pages in use are unmapped only during a pause,
//! and each core flushes its TLB before it goes on.
#![deny(unsafe_code)]

use super::cpu::{self, per_core};
use super::{PerCore, Pinned, apic};
use core::hint::spin_loop;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64};

/// Proof that no other core is running.
pub struct Paused(());

impl Paused {
    /// Has the cores flush their TLBs now, and not only when they go on.
    pub fn flush_every_core(&self) {
        let (pin, round) = (Pinned::new(), FLUSHES.fetch_add(1, SeqCst) + 1);
        flush_if_stale(&pin);
        let stale =
            || (0..cpu::count()).filter(|&core| CORES.of(core).flushed.load(SeqCst) != round);
        stale().for_each(|core| apic::nudge(&pin, core));
        while stale().next().is_some() {
            spin_loop();
        }
    }
}

struct Presence {
    /// The core is halted, and will look at `PAUSING` before it touches anything.
    away: AtomicBool,
    /// The value of `FLUSHES` at its last TLB flush.
    flushed: AtomicU64,
}

static CORES: PerCore<Presence> =
    per_core!(Presence { away: AtomicBool::new(false), flushed: AtomicU64::new(0) });
static PAUSING: AtomicBool = AtomicBool::new(false);
/// How often all cores have been told to flush.
static FLUSHES: AtomicU64 = AtomicU64::new(0);
/// The cores that want a nudge when the pause ends.
static WAITING: AtomicU64 = AtomicU64::new(0);

/// Runs `f` while all other cores wait. The caller must be fit for a [`checkpoint`] itself.
pub fn others<R>(pin: &Pinned, f: impl FnOnce(&Paused) -> R) -> R {
    while PAUSING.swap(true, SeqCst) {
        away(pin, || {});
    }
    // We set `PAUSING`, then read `away`. A core clears `away`, then reads `PAUSING`.
    // So at least one of us sees the other.
    let present = || {
        (0..cpu::count()).filter(|&core| core != cpu::index() && !CORES.of(core).away.load(SeqCst))
    };
    present().for_each(|core| apic::nudge(pin, core));
    while present().next().is_some() {
        spin_loop();
    }

    let result = f(&Paused(()));

    FLUSHES.fetch_add(1, SeqCst);
    flush_if_stale(pin);
    PAUSING.store(false, SeqCst);
    let waiting = WAITING.swap(0, SeqCst);
    (0..cpu::count())
        .filter(|core| waiting & 1 << core != 0)
        .for_each(|core| apic::nudge(pin, core));
    result
}

/// Waits out a pause, if another core wants one. The caller must hold no lock, be on no
/// goroutine's stack, and have left the scheduler's state whole.
pub fn checkpoint(pin: &Pinned) {
    if PAUSING.load(SeqCst) {
        away(pin, || {});
    }
}

/// Like a [`checkpoint`] that lasts as long as `wait`, which must touch nothing but this core,
/// and end at a nudge.
pub fn away(pin: &Pinned, wait: impl FnOnce()) {
    let away = &CORES.get(pin).away;
    away.store(true, SeqCst);
    wait();
    loop {
        away.store(false, SeqCst);
        if !PAUSING.load(SeqCst) {
            return flush_if_stale(pin);
        }
        away.store(true, SeqCst);
        let me = 1 << cpu::index();
        WAITING.fetch_or(me, SeqCst);
        // Our bit is gone if that pause ended and another began, and then no nudge is owed.
        pin.halt_until(|| {
            flush_if_stale(pin);
            !PAUSING.load(SeqCst) || WAITING.load(SeqCst) & me == 0
        });
    }
}

fn flush_if_stale(pin: &Pinned) {
    let (flushed, round) = (&CORES.get(pin).flushed, FLUSHES.load(SeqCst));
    if flushed.load(Relaxed) != round {
        x86_64::instructions::tlb::flush_all();
        flushed.store(round, SeqCst);
    }
}
