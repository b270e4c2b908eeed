//! Pointers to objects whose life a protocol governs, not the borrow checker: a goroutine that
//! moves between queues, or a waiter on the stack of a parked goroutine.

use super::atomic::{AtomicPtr, Ordering};
use core::ops::Deref;
use core::ptr::{self, NonNull};

/// A shared pointer that is trusted once, when it is made.
pub struct Ref<T>(NonNull<T>);

impl<T> Ref<T> {
    /// # Safety
    /// The object must stay valid and in place while any copy is used. Copies cross cores, so
    /// `T` must say who may touch each field that is not atomic, and its users must obey.
    #[inline]
    pub const unsafe fn new(pointer: NonNull<T>) -> Self {
        Self(pointer)
    }

    /// # Safety
    /// The pointer must be null or fit for [`Ref::new`].
    #[inline]
    pub unsafe fn from_raw(pointer: *mut T) -> Option<Self> {
        NonNull::new(pointer).map(Self)
    }

    #[inline]
    pub fn into_raw(this: Option<Self>) -> *mut T {
        this.map_or(ptr::null_mut(), Self::as_ptr)
    }

    #[inline]
    pub fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: promised to `Ref::new`.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

// SAFETY: promised to `Ref::new`.
unsafe impl<T> Send for Ref<T> {}
// SAFETY: promised to `Ref::new`.
unsafe impl<T> Sync for Ref<T> {}

/// The one pointer to an object that carries some right to it. It can be moved, but not copied.
#[must_use]
pub struct Owned<T>(Ref<T>);

impl<T> Owned<T> {
    /// # Safety
    /// The pointer must be null or fit for [`Ref::new`], and nobody else may have the right.
    #[inline]
    pub unsafe fn from_raw(pointer: *mut T) -> Option<Self> {
        NonNull::new(pointer).map(|pointer| Self(Ref(pointer)))
    }

    /// # Safety
    /// Nobody else may have the right.
    #[inline]
    pub unsafe fn new(object: Ref<T>) -> Self {
        Self(object)
    }

    #[inline]
    pub fn into_raw(self) -> *mut T {
        core::mem::ManuallyDrop::new(self).0.as_ptr()
    }
}

/// The kernel has one kind of these.
#[cfg(all(debug_assertions, not(test)))]
impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        panic!("a goroutine is lost: its `Runnable` or `Stopped` was dropped")
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// An atomic `Option<Ref<T>>`.
pub struct AtomicRef<T>(AtomicPtr<T>);

impl<T> AtomicRef<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn load(&self, order: Ordering) -> Option<Ref<T>> {
        NonNull::new(self.0.load(order)).map(Ref)
    }

    #[inline]
    pub fn store(&self, value: Option<Ref<T>>, order: Ordering) {
        self.0.store(Ref::into_raw(value), order);
    }

    #[inline]
    pub fn swap(&self, value: Option<Ref<T>>, order: Ordering) -> Option<Ref<T>> {
        NonNull::new(self.0.swap(Ref::into_raw(value), order)).map(Ref)
    }
}
