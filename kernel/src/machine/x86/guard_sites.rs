//! Where each of a core's guards was taken. Only a checked build keeps track.
#![deny(unsafe_code)]

use super::cpu::{self, PerCore, PreemptGuard, per_core};
use core::{cell::Cell, fmt, panic::Location};

#[derive(Clone, Copy)]
struct Site {
    location: &'static Location<'static>,
    /// The type that it locks, if it belongs to a spin lock.
    locks: Option<&'static str>,
}

/// By depth. Guards seldom end in another order than the reverse of their beginning.
static SITES: PerCore<[Cell<Option<Site>>; 8]> = per_core!([const { Cell::new(None) }; _]);

/// Notes that the caller has taken `guard`, which is the core's latest.
#[inline(always)]
#[cfg_attr(debug_assertions, track_caller)]
pub fn note(guard: &PreemptGuard, locks: Option<&'static str>) {
    if cfg!(debug_assertions)
        && let Some(site) = SITES.get(guard).get(cpu::guards() as usize - 1)
    {
        site.set(Some(Site { location: Location::caller(), locks }));
    }
}

/// A switch passes one guard on. Any other would be let go by the wrong goroutine, or never.
#[inline(always)]
pub fn check_switch(guard: &PreemptGuard) {
    if cfg!(debug_assertions) && cpu::guards() != 1 {
        report(guard);
    }
}

#[cold]
fn report(guard: &PreemptGuard) -> ! {
    let held = SITES.get(guard).each_ref().map(Cell::get).into_iter().take(cpu::guards() as usize);
    let list = fmt::from_fn(|f| {
        held.clone().flatten().try_for_each(|Site { location, locks }| match locks {
            Some(value) => write!(f, "\n  A SpinLock<{value}> was locked at {location}"),
            None => write!(f, "\n  A PreemptGuard was taken at {location}"),
        })
    });
    panic!(
        "a lock or a guard is held across a switch.{list}\nA switch takes one guard, and no more. Found"
    )
}
