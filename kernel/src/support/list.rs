//! A doubly linked list whose links live in its items, so that it never allocates.
#![deny(unsafe_code)]

use super::reference::Ref;
use core::cell::Cell;
use core::iter;

/// An item's place in a list. Whoever may change that list may touch it.
pub struct Links<T> {
    previous: Cell<Option<Ref<T>>>,
    next: Cell<Option<Ref<T>>>,
}

impl<T> Links<T> {
    pub const fn new() -> Self {
        Self { previous: Cell::new(None), next: Cell::new(None) }
    }
}

/// Something that can be in one [`List`] at a time.
pub trait Linked: Sized {
    fn links(&self) -> &Links<Self>;
}

pub struct List<T> {
    front: Option<Ref<T>>,
    back: Option<Ref<T>>,
    len: usize,
}

impl<T: Linked> List<T> {
    pub const fn new() -> Self {
        Self { front: None, back: None, len: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.front.is_none()
    }

    #[inline]
    pub fn front(&self) -> Option<Ref<T>> {
        self.front
    }

    #[inline]
    pub fn back(&self) -> Option<Ref<T>> {
        self.back
    }

    /// Makes `next` follow `previous`, where `None` stands for an end of the list.
    #[inline]
    fn join(&mut self, previous: Option<Ref<T>>, next: Option<Ref<T>>) {
        match previous {
            Some(previous) => previous.links().next.set(next),
            None => self.front = next,
        }
        match next {
            Some(next) => next.links().previous.set(previous),
            None => self.back = previous,
        }
    }

    #[inline]
    pub fn push_back(&mut self, item: Ref<T>) {
        self.join(self.back, Some(item));
        self.join(Some(item), None);
        self.len += 1;
    }

    #[inline]
    pub fn push_front(&mut self, item: Ref<T>) {
        self.join(Some(item), self.front);
        self.join(None, Some(item));
        self.len += 1;
    }

    /// `item` must be in this list.
    #[inline]
    pub fn remove(&mut self, item: Ref<T>) {
        self.join(item.links().previous.get(), item.links().next.get());
        self.len -= 1;
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<Ref<T>> {
        self.front.inspect(|&item| self.remove(item))
    }

    pub fn iter(&self) -> impl Iterator<Item = Ref<T>> {
        iter::successors(self.front, |item| item.links().next.get())
    }
}
