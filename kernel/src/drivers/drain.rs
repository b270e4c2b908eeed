//! Letting a device finish its output before the program ends.
#![deny(unsafe_code)]

static DRAIN: spin::Once<fn() -> Drained> = spin::Once::new();

/// Has [`drain`] call `wait`. It is a pointer, so that other programs link none of its code.
pub fn drain_with(wait: fn() -> Drained) {
    DRAIN.call_once(|| wait);
}

#[derive(PartialEq)]
pub enum Drained {
    Wholly,
    WithLoss,
}

/// Waits for output that a device has yet to send. The program is about to exit.
pub fn drain() -> Drained {
    DRAIN.get().map_or(Drained::Wholly, |wait| wait())
}
