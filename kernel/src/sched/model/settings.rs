//! The settings that `GODEBUG` and the command line can change.
#![deny(unsafe_code)]

use crate::machine::clock::{MICROSECOND, MILLISECOND, Nanos};
use crate::machine::console::note;
use burrow_abi::boot::Entry;

pub struct Settings {
    slice: Nanos,
    pub preemption: bool,
    /// How often to print the scheduler's state.
    pub schedtrace: Option<Nanos>,
    pub scheddetail: bool,
    /// Whether to take the extra interrupts of `run/explore/turns.rs`.
    pub explore: bool,
    /// The seed, under `--chaos`.
    pub chaos: Option<u64>,
    pub forbids_leaks: bool,
    pub takes_samples: bool,
    /// See [`Entry::Traceback`].
    traceback: u8,
}

static SETTINGS: spin::Once<Settings> = spin::Once::new();

/// Reads `name=value,name=value`. Names that only Go knows are ignored, as Go ignores ours.
pub fn init<'a>(godebug: &str, record: impl Iterator<Item = Entry<'a>>) {
    let (mut seed, mut traceback, [mut chaos, mut leaks, mut profile]) = (None, 0, [false; _]);
    record.for_each(|entry| match entry {
        Entry::Seed(number) => seed = Some(number),
        Entry::Traceback(level) => traceback = level,
        Entry::Chaos => chaos = true,
        Entry::Leaks => leaks = true,
        Entry::Profile => profile = true,
        _ => {}
    });
    let number = |name: &str| {
        let mut settings = godebug.rsplit(',').filter_map(|setting| setting.split_once('='));
        let (_, value) = settings.find(|(key, _)| key.trim() == name)?;
        let number = value.trim().parse::<u32>().ok();
        if number.is_none() {
            note!("runtime: ignoring {name}={value:?} in GODEBUG: it is not a whole number");
        }
        number.filter(|&number| number > 0).map(Nanos::from)
    };
    SETTINGS.call_once(|| Settings {
        slice: number("slice").map_or(10 * MILLISECOND, |microseconds| microseconds * MICROSECOND),
        preemption: number("asyncpreemptoff").is_none(),
        schedtrace: number("schedtrace").map(|milliseconds| milliseconds * MILLISECOND),
        scheddetail: number("scheddetail").is_some(),
        explore: seed.is_some() && number("exploreoff").is_none(),
        chaos: seed.filter(|_| chaos),
        forbids_leaks: leaks,
        takes_samples: profile,
        traceback,
    });
}

#[inline]
pub fn get() -> &'static Settings {
    SETTINGS.get().expect("the settings are read at start-up")
}

/// A crash can come before the settings are read.
pub fn traceback() -> Option<u8> {
    SETTINGS.get().map(|settings| settings.traceback)
}

pub fn slice() -> Nanos {
    get().slice
}
