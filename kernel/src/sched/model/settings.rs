//! The settings that `GODEBUG` can change.
#![deny(unsafe_code)]

use crate::machine::clock::{MICROSECOND, MILLISECOND, Nanos};
use crate::machine::console::note;
use core::{sync::atomic::AtomicU64, sync::atomic::Ordering::Relaxed};

pub struct Settings {
    pub preemption: bool,
    /// How often to print the scheduler's state.
    pub schedtrace: Option<Nanos>,
    pub scheddetail: bool,
    /// Whether to take the extra interrupts of `run/explore.rs`.
    pub explore: bool,
}

static SETTINGS: spin::Once<Settings> = spin::Once::new();
/// Apart from the rest, since every switch reads it.
static SLICE: AtomicU64 = AtomicU64::new(10 * MILLISECOND);

/// Reads `name=value,name=value`. Names that only Go knows are ignored, as Go ignores ours.
pub fn init(godebug: &str, seeded: bool) {
    let number = |name: &str| {
        let mut settings = godebug.rsplit(',').filter_map(|setting| setting.split_once('='));
        let (_, value) = settings.find(|(key, _)| key.trim() == name)?;
        let number = value.trim().parse::<u32>().ok();
        if number.is_none() {
            note!("runtime: ignoring {name}={value:?} in GODEBUG: it is not a whole number");
        }
        number.filter(|&number| number > 0).map(Nanos::from)
    };
    if let Some(microseconds) = number("slice") {
        SLICE.store(microseconds * MICROSECOND, Relaxed);
    }
    SETTINGS.call_once(|| Settings {
        preemption: number("asyncpreemptoff").is_none(),
        schedtrace: number("schedtrace").map(|milliseconds| milliseconds * MILLISECOND),
        scheddetail: number("scheddetail").is_some(),
        explore: seeded && number("exploreoff").is_none(),
    });
}

#[inline]
pub fn get() -> &'static Settings {
    SETTINGS.get().expect("the settings are read at start-up")
}

#[inline(always)]
pub fn slice() -> Nanos {
    SLICE.load(Relaxed)
}
