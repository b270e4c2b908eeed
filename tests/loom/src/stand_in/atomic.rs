//! Loom's atomics, with `const` constructors, and with a way to plant a [`Fault`] in them.
//!
//! Loom counts the making of an atomic as a write by that thread, so it cannot wait for the first
//! use. Each execution makes a pool of zeros first. An atomic takes one when it is first used, and
//! keeps in it the distance from its initial value.

use loom::sync::atomic::AtomicUsize as Modelled;
use std::cell::{Cell, OnceCell, RefCell};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub use std::sync::atomic::Ordering;

const POOL_SIZE: usize = 24;

/// A mistake that the kernel could have made, which a model must notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Every ordering is `Relaxed`.
    Relaxed,
    /// Fences do nothing.
    NoFences,
    /// A read-modify-write is a load and then a store.
    Torn,
}

thread_local! {
    // Loom runs all of a model's threads on one real one, so they share these.
    static POOL: RefCell<Option<Vec<Modelled>>> = const { RefCell::new(None) };
    static FAULT: Cell<Option<Fault>> = const { Cell::new(None) };
}

pub fn begin_execution(fault: Option<Fault>) {
    POOL.set(Some((0..POOL_SIZE).map(|_| Modelled::new(0)).collect()));
    FAULT.set(fault);
}

pub fn end_execution() {
    POOL.set(None);
}

pub fn is_modelled() -> bool {
    POOL.with_borrow(Option::is_some)
}

fn weakened(order: Ordering) -> Ordering {
    if FAULT.get() == Some(Fault::Relaxed) { Relaxed } else { order }
}

pub fn fence(order: Ordering) {
    if is_modelled() && FAULT.get() != Some(Fault::NoFences) {
        loom::sync::atomic::fence(order);
    }
}

pub fn spin_loop() {
    loom::hint::spin_loop();
}

pub trait Word: Copy {
    fn to_word(self) -> usize;
    fn from_word(word: usize) -> Self;
}

macro_rules! word {
    ($type:ty $(, $parameter:ident)?) => {
        impl$(<$parameter>)? Word for $type {
            fn to_word(self) -> usize {
                self as usize
            }

            fn from_word(word: usize) -> Self {
                word as Self
            }
        }
    };
}

word!(u32);
word!(u64);
word!(usize);
word!(*mut T, T);

impl Word for bool {
    fn to_word(self) -> usize {
        self.into()
    }

    fn from_word(word: usize) -> Self {
        word != 0
    }
}

pub type AtomicBool = Atomic<bool>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

pub struct Atomic<T> {
    /// The initial value under loom, and otherwise the value.
    plain: Cell<T>,
    modelled: OnceCell<Modelled>,
}

// SAFETY: only one real thread uses each.
unsafe impl<T> Send for Atomic<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Atomic<T> {}

impl<T: Word> Atomic<T> {
    pub const fn new(value: T) -> Self {
        Self { plain: Cell::new(value), modelled: OnceCell::new() }
    }

    fn modelled(&self) -> Option<&Modelled> {
        let take = || POOL.with_borrow_mut(|pool| pool.as_mut()?.pop());
        is_modelled().then(|| self.modelled.get_or_init(|| take().expect("raise POOL_SIZE")))
    }

    fn encode(&self, value: T) -> usize {
        value.to_word().wrapping_sub(self.plain.get().to_word())
    }

    fn decode(&self, distance: usize) -> T {
        T::from_word(distance.wrapping_add(self.plain.get().to_word()))
    }

    pub fn load(&self, order: Ordering) -> T {
        self.decode(self.modelled().map_or(0, |atomic| atomic.load(weakened(order))))
    }

    pub fn store(&self, value: T, order: Ordering) {
        match self.modelled() {
            Some(atomic) => atomic.store(self.encode(value), weakened(order)),
            None => self.plain.set(value),
        }
    }

    /// Does `modelled` in one step, or else applies `change`, which means the same.
    fn modify(
        &self,
        modelled: impl FnOnce(&Modelled) -> Result<usize, usize>,
        change: impl FnOnce(usize) -> Option<usize>,
    ) -> Result<T, T> {
        if let Some(atomic) = self.modelled().filter(|_| FAULT.get() != Some(Fault::Torn)) {
            return modelled(atomic).map(|old| self.decode(old)).map_err(|old| self.decode(old));
        }
        // Adding nothing reads the newest value, so tearing is the only fault.
        let old = self.decode(self.modelled().map_or(0, |atomic| atomic.fetch_add(0, SeqCst)));
        self.store(T::from_word(change(old.to_word()).ok_or(old)?), SeqCst);
        Ok(old)
    }

    fn always(
        &self,
        modelled: impl FnOnce(&Modelled) -> usize,
        change: impl FnOnce(usize) -> usize,
    ) -> T {
        let (Ok(old) | Err(old)) = self.modify(|at| Ok(modelled(at)), |old| Some(change(old)));
        old
    }

    pub fn compare_exchange(&self, old: T, new: T, set: Ordering, get: Ordering) -> Result<T, T> {
        let (set, get) = (weakened(set), weakened(get));
        self.modify(
            |atomic| atomic.compare_exchange(self.encode(old), self.encode(new), set, get),
            |now| (now == old.to_word()).then_some(new.to_word()),
        )
    }

    pub fn swap(&self, value: T, order: Ordering) -> T {
        self.always(|atomic| atomic.swap(self.encode(value), weakened(order)), |_| value.to_word())
    }

    pub fn fetch_add(&self, amount: T, order: Ordering) -> T {
        let amount = amount.to_word();
        self.always(|at| at.fetch_add(amount, weakened(order)), |old| old.wrapping_add(amount))
    }

    pub fn fetch_sub(&self, amount: T, order: Ordering) -> T {
        self.fetch_add(T::from_word(amount.to_word().wrapping_neg()), order)
    }

    pub fn try_update(
        &self,
        set: Ordering,
        get: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(get);
        loop {
            match self.compare_exchange(old, change(old).ok_or(old)?, set, get) {
                Ok(old) => return Ok(old),
                Err(now) => old = now,
            }
        }
    }

    pub fn update(&self, set: Ordering, get: Ordering, mut change: impl FnMut(T) -> T) -> T {
        let (Ok(old) | Err(old)) = self.try_update(set, get, |old| Some(change(old)));
        old
    }
}
