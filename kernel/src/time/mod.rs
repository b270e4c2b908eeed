//! The clocks, sleeping and timers. Nothing here ever ends early, and a duration too long to
//! represent lasts for ever.
//!
//! ```
//! use burrow::time::{self, Duration, Instant, Ticker};
//!
//! let start = Instant::now();
//! time::sleep(Duration::from_millis(5));
//! for tick in Ticker::new(Duration::from_millis(10)).iter().take(3) {
//!     burrow::println!("due after {:?}", tick - start);
//! }
//! assert!(start.elapsed() >= Duration::from_millis(35));
//! ```
#![deny(unsafe_code)]

mod after_func;
mod callback;
mod instant;
mod system_time;
mod timer;

pub use after_func::{AfterFunc, after_func};
pub use callback::Callback;
pub use core::time::Duration;
pub use instant::Instant;
pub use system_time::{SystemTime, SystemTimeError, UNIX_EPOCH};
pub use timer::{Ticker, Timer, after};

use crate::machine::clock::Nanos;
use crate::sched::{handoff, park};

#[inline]
pub(crate) fn deadline_in(duration: Duration) -> Nanos {
    (Instant::now() + duration).nanos()
}

/// Parks the goroutine for at least `duration`. With zero, it returns without yielding.
///
/// Inside [`runtime::syscall`](crate::runtime::syscall), the whole M sleeps instead.
#[inline]
pub fn sleep(duration: Duration) {
    if duration.is_zero() {
        return;
    }
    if handoff::in_call() {
        handoff::sleep_until(deadline_in(duration));
    } else {
        park::sleep_until(deadline_in(duration));
    }
}
