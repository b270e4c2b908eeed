//! The machine. Its spin lock blocks here, since loom would have to try every number of spins.

use super::atomic::is_modelled;
use std::cell::{Cell, OnceCell, UnsafeCell};
use std::ops::{Deref, DerefMut};

pub struct Pinned;

impl Pinned {
    pub fn new() -> Self {
        Self
    }
}

pub struct RawLock {
    guard: Cell<Option<loom::sync::MutexGuard<'static, ()>>>,
    modelled: OnceCell<loom::sync::Mutex<()>>,
    is_held: Cell<bool>,
}

impl RawLock {
    pub fn acquire(&self, _: &Pinned) {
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
        self.0.acquire(&Pinned);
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

    pub fn unlock(self) -> Pinned {
        Pinned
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
    pub fn get(&self, _: &Pinned) -> &T {
        &self.0[cpu::INDEX.get()]
    }

    pub fn iter_paused(&self, _: &pause::Paused) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

pub mod cpu {
    pub const COUNT: usize = 3;

    thread_local!(pub static INDEX: super::Cell<usize> = const { super::Cell::new(0) });

    macro_rules! per_core {
        ($value:expr) => {
            $crate::machine::PerCore([const { $value }; _])
        };
    }
    pub(crate) use per_core;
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
    pub fn below(_: &super::Pinned, bound: usize) -> usize {
        if super::is_modelled() { 0 } else { fastrand::usize(..bound) }
    }
}

pub mod paging {
    pub const PAGE_SIZE: usize = 4096;
}

pub mod pause {
    pub struct Paused;
}
