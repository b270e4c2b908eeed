//! A value that is made on first use.
#![deny(unsafe_code)]

use super::Once;

/// A device's state. Making it may block, so others park meanwhile.
pub struct Lazy<T> {
    turn: Once,
    value: spin::Once<T>,
}

impl<T> Lazy<T> {
    pub const fn new() -> Self {
        Self { turn: Once::new(), value: spin::Once::new() }
    }

    pub fn get_or_start(&self, start: impl FnOnce() -> T) -> &T {
        self.turn.call_once(|| _ = self.value.call_once(start));
        self.value.wait()
    }

    /// It never parks, so an interrupt handler may ask.
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }
}
