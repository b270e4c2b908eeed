//! The machine. Its spin lock blocks here, since loom would have to try every number of spins.

use super::atomic::is_modelled;
use std::cell::{Cell, OnceCell, UnsafeCell};
use std::ops::{Deref, DerefMut};

pub struct PreemptGuard;

impl PreemptGuard {
    pub fn new() -> Self {
        Self
    }

    pub fn halt_until(&self, done: impl Fn() -> bool) {
        while !done() {
            x86::wait_for_ipi();
        }
    }
}

pub struct RawLock {
    guard: Cell<Option<loom::sync::MutexGuard<'static, ()>>>,
    modelled: OnceCell<loom::sync::Mutex<()>>,
    is_held: Cell<bool>,
}

impl RawLock {
    pub fn acquire(&self, _: &PreemptGuard) {
        if is_modelled() {
            // SAFETY: a lock stays in place while it is held, and `release` drops the guard.
            let mutex =
                unsafe { &*std::ptr::from_ref(self.modelled.get_or_init(Default::default)) };
            self.guard.set(Some(mutex.lock().unwrap()));
        }
        assert!(!self.is_held.replace(true), "a spin lock was locked by its holder");
    }

    pub unsafe fn release(&self) {
        self.is_held.set(false);
        self.guard.take();
    }
}

pub enum Rank {
    IdleProcs,
    Heap,
}

pub struct SpinLock<T>(RawLock, UnsafeCell<T>);

// SAFETY: only one real thread uses each.
unsafe impl<T> Send for SpinLock<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub const fn new(value: T) -> Self {
        let raw = RawLock {
            guard: Cell::new(None),
            modelled: OnceCell::new(),
            is_held: Cell::new(false),
        };
        Self(raw, UnsafeCell::new(value))
    }

    pub const fn ranked(_: Rank, value: T) -> Self {
        Self::new(value)
    }

    pub fn lock(&self) -> SpinGuard<'_, T> {
        self.0.acquire(&PreemptGuard);
        SpinGuard(self)
    }

    pub fn raw(&self) -> &RawLock {
        &self.0
    }

    pub fn value(&self) -> *mut T {
        self.1.get()
    }
}

pub struct SpinGuard<'a, T>(&'a SpinLock<T>);

impl<'a, T> SpinGuard<'a, T> {
    pub fn source(&self) -> &'a SpinLock<T> {
        self.0
    }

    pub fn unlock(self) -> PreemptGuard {
        PreemptGuard
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the guard holds the lock.
        unsafe { self.0.raw().release() }
    }
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.0.value() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.0.value() }
    }
}

pub struct PerCore<T>(pub [T; cpu::COUNT]);

// SAFETY: only one real thread uses each.
unsafe impl<T> Sync for PerCore<T> {}

impl<T> PerCore<T> {
    pub fn get(&self, _: &PreemptGuard) -> &T {
        &self.0[cpu::index()]
    }

    pub fn of(&self, core: usize) -> &T {
        &self.0[core]
    }

    pub fn iter_stopped(
        &self,
        _: &crate::machine::world::WorldStopped,
    ) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

pub mod cpu {
    pub const COUNT: usize = 3;

    thread_local!(pub static INDEX: super::Cell<usize> = const { super::Cell::new(0) });

    pub use super::x86::{count, flush_tlb};
    pub use super::{PerCore, PreemptGuard};

    pub fn index() -> usize {
        super::x86::modelled_index().unwrap_or(INDEX.get())
    }

    macro_rules! per_core {
        ($value:expr) => {
            $crate::machine::PerCore([const { $value }; _])
        };
    }
    pub(crate) use per_core;
}

/// Cores, for the model of stopping the world. Each is a loom thread, and an IPI is a message, so loom
/// reports a lost one as a deadlock.
pub mod x86 {
    pub use super::cpu;
    use loom::sync::{Condvar, Mutex};
    use std::cell::{Cell, RefCell};
    use std::rc::Rc;

    #[derive(Default)]
    struct Core {
        has_ipi: (Mutex<bool>, Condvar),
        flushes: Cell<usize>,
    }

    thread_local!(static CORES: RefCell<Vec<Rc<Core>>> = const { RefCell::new(Vec::new()) });
    loom::thread_local!(static INDEX: Cell<usize> = Cell::new(0));

    /// Call it with 0 at the end of the model.
    pub fn set_count(count: usize) {
        CORES.set((0..count).map(|_| Rc::default()).collect());
    }

    pub fn count() -> usize {
        CORES.with_borrow(Vec::len)
    }

    pub fn become_core(index: usize) {
        INDEX.with(|own| own.set(index));
    }

    pub fn modelled_index() -> Option<usize> {
        (count() > 0).then(|| INDEX.with(Cell::get))
    }

    fn core(index: usize) -> Rc<Core> {
        CORES.with_borrow(|cores| cores[index].clone())
    }

    pub fn flush_tlb() {
        modelled_index().inspect(|&index| core(index).flushes.update(|count| count + 1));
    }

    pub fn flushes(index: usize) -> usize {
        core(index).flushes.get()
    }

    pub fn wait_for_ipi() {
        let (has_ipi, changed) = &core(cpu::index()).has_ipi;
        let mut has_ipi = has_ipi.lock().unwrap();
        while !std::mem::take(&mut *has_ipi) {
            has_ipi = changed.wait(has_ipi).unwrap();
        }
    }

    pub mod apic {
        pub fn send_ipi(_: &super::cpu::PreemptGuard, core: usize) {
            let (has_ipi, changed) = &super::core(core).has_ipi;
            *has_ipi.lock().unwrap() = true;
            changed.notify_one();
        }
    }
}

pub mod clock {
    pub use now as now_in_order;

    use std::cell::Cell;

    pub type Nanos = u64;
    pub const MILLISECOND: Nanos = 1_000_000;

    thread_local! {
        pub static NOW: Cell<Nanos> = const { Cell::new(0) };
        /// How far the clock moves each time that it is read.
        pub static STEP: Cell<Nanos> = const { Cell::new(0) };
    }

    pub fn now() -> Nanos {
        NOW.replace(NOW.get() + STEP.get())
    }
}

pub mod random {
    /// Each execution of a model must make the same choices.
    pub fn below(_: &super::PreemptGuard, bound: usize) -> usize {
        if super::is_modelled() { 0 } else { fastrand::usize(..bound) }
    }
}

pub mod paging {
    pub const PAGE_SIZE: usize = 4096;
}
