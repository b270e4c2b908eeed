//! Stopping the world: every other core waits at a *safepoint*, where it holds no lock and is on no
//! goroutine's stack. Go: `stopTheWorld`.
//!
//! This is also the only TLB shootdown. Pages in use are unmapped only while the world is stopped,
//! and each core flushes its TLB before it goes on.
//!
//! The danger is a core that leaves its safepoint just as another stops the world:
//!
//! | Who stops the world ([`World::stop`]) | Who leaves a safepoint ([`World::safepoint_during`]) |
//! |---|---|
//! | 1. Sets `is_stopping` | 1. Clears its `is_at_safepoint` |
//! | 2. Fence | 2. Fence |
//! | 3. Waits for every `is_at_safepoint` | 3. Goes back if it sees `is_stopping` |
//!
//! At least one side sees the other's step 1. The same holds for a core that asks to be woken when
//! the stop ends, just as it does.
#![deny(unsafe_code)]

use super::x86::apic;
use super::x86::cpu::{self, PerCore, PreemptGuard, per_core};
use crate::support::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::support::atomic::{AtomicBool, AtomicUsize, fence, spin_loop};

pub struct World {
    is_stopping: AtomicBool,
    /// How often all cores have been told to flush their TLBs.
    flushes: AtomicUsize,
    cores: PerCore<Presence>,
}

struct Presence {
    /// Release and acquire pass the core's work to whoever stops the world.
    is_at_safepoint: AtomicBool,
    /// It has halted until the stop ends, and needs an IPI then.
    wants_ipi: AtomicBool,
    /// The value of `flushes` at its last flush.
    flushed: AtomicUsize,
}

/// Proof that no other core is running.
pub struct WorldStopped<'a>(&'a World);

pub static WORLD: World = World::new();

impl World {
    pub const fn new() -> Self {
        Self {
            is_stopping: AtomicBool::new(false),
            flushes: AtomicUsize::new(0),
            cores: per_core!(Presence {
                is_at_safepoint: AtomicBool::new(false),
                wants_ipi: AtomicBool::new(false),
                flushed: AtomicUsize::new(0),
            }),
        }
    }

    /// The other cores for which `test` holds.
    fn others(&self, test: impl Fn(&Presence) -> bool) -> impl Iterator<Item = usize> {
        (0..cpu::count()).filter(move |&core| core != cpu::index() && test(self.cores.of(core)))
    }

    /// Interrupts each core that `lags`, and waits until none does.
    fn chase(&self, guard: &PreemptGuard, lags: impl Fn(&Presence) -> bool) {
        self.others(&lags).for_each(|core| apic::send_ipi(guard, core));
        while self.others(&lags).next().is_some() {
            spin_loop();
        }
    }

    /// Runs `f` while all other cores wait. The caller must be fit for a safepoint itself.
    pub fn stop<R>(&self, guard: &PreemptGuard, f: impl FnOnce(&WorldStopped) -> R) -> R {
        while self.is_stopping.swap(true, Acquire) {
            self.safepoint_during(guard, || {});
        }
        fence(SeqCst);
        self.chase(guard, |core| !core.is_at_safepoint.load(Acquire));

        let result = f(&WorldStopped(self));

        self.flushes.fetch_add(1, Relaxed);
        self.flush_if_stale(guard);
        self.is_stopping.store(false, Release);
        fence(SeqCst);
        self.others(|core| core.wants_ipi.swap(false, Relaxed))
            .for_each(|core| apic::send_ipi(guard, core));
        result
    }

    /// Waits here if another core is stopping the world. The caller must hold no lock, be on no
    /// goroutine's stack, and have left the scheduler's state whole.
    pub fn safepoint(&self, guard: &PreemptGuard) {
        if self.is_stopping.load(Relaxed) {
            self.safepoint_during(guard, || {});
        }
    }

    /// A safepoint that lasts as long as `wait`, which must touch nothing but this core, and must end
    /// at an IPI. So an idle core need not wake for the world to stop.
    pub fn safepoint_during(&self, guard: &PreemptGuard, wait: impl FnOnce()) {
        let me = self.cores.get(guard);
        me.is_at_safepoint.store(true, Release);
        wait();
        loop {
            me.is_at_safepoint.store(false, Relaxed);
            fence(SeqCst);
            if !self.is_stopping.load(Acquire) {
                return self.flush_if_stale(guard);
            }
            me.is_at_safepoint.store(true, Release);
            guard.halt_until(|| {
                self.flush_if_stale(guard);
                // It asks anew each time, since one stop may have ended and another begun.
                me.wants_ipi.store(true, Relaxed);
                fence(SeqCst);
                !self.is_stopping.load(Relaxed)
            });
        }
    }

    fn flush_if_stale(&self, guard: &PreemptGuard) {
        let (flushed, round) = (&self.cores.get(guard).flushed, self.flushes.load(Acquire));
        if flushed.load(Relaxed) != round {
            cpu::flush_tlb();
            flushed.store(round, Release);
        }
    }
}

impl WorldStopped<'_> {
    /// Has the cores flush their TLBs now, and not only when they go on.
    pub fn flush_every_core(&self) {
        let (guard, round) = (PreemptGuard::new(), self.0.flushes.fetch_add(1, Release) + 1);
        self.0.flush_if_stale(&guard);
        self.0.chase(&guard, |core| core.flushed.load(Acquire) != round);
    }
}
