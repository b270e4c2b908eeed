//! The wall clock.

use crate::env;
use crate::machine::clock::{self, MILLISECOND, Nanos, SECOND};
use crate::machine::{SpinLock, rtc};
use core::fmt;
use core::ops::{Add, AddAssign, Sub, SubAssign};
use core::time::Duration;

/// A date and time. Unlike an [`Instant`](super::Instant), it means something outside this run, and
/// it can step backwards. Under `--seed`, every run begins at the start of the year 2000.
///
/// ```
/// use burrow::time::{SystemTime, UNIX_EPOCH};
///
/// let seconds = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
/// assert!(seconds >= 946_684_800);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SystemTime {
    unix_nanos: i128,
}

/// The start of 1970 in UTC.
pub const UNIX_EPOCH: SystemTime = SystemTime::UNIX_EPOCH;

/// The time that was to be the earlier one is the later.
#[derive(Clone, Debug)]
pub struct SystemTimeError(Duration);

const SEEDED_BOOT: Nanos = 946_684_800 * SECOND;
/// Reading the machine's calendar is slow. This is no whole number of seconds, so that the readings
/// fall all over the calendar's second.
const CHECK_INTERVAL: Nanos = 1_137 * MILLISECOND;

/// The Unix time at which the monotonic clock was zero, as far as we know.
struct Boot {
    time: Nanos,
    next_check: Nanos,
}

/// The calendar gives only whole seconds, and the monotonic clock drifts. So the clock gives the
/// fractions, and is moved by as little as will keep it within the calendar's second.
fn boot_time(now: Nanos) -> Nanos {
    static BOOT: SpinLock<Boot> = SpinLock::new(Boot { time: 0, next_check: 0 });
    let mut boot = BOOT.lock();
    if now >= boot.next_check {
        *boot = match env::seed() {
            Some(_) => Boot { time: SEEDED_BOOT, next_check: clock::NEVER },
            None => {
                let (second, after) = (rtc::unix_seconds() * SECOND, clock::now());
                let (least, most) =
                    (second.saturating_sub(after), second + SECOND - now.min(second));
                Boot { time: boot.time.clamp(least, most), next_check: after + CHECK_INTERVAL }
            }
        };
    }
    boot.time
}

impl SystemTime {
    /// The start of 1970 in UTC.
    pub const UNIX_EPOCH: Self = Self { unix_nanos: 0 };

    /// This moment. Go: `time.Now`.
    pub fn now() -> Self {
        Self { unix_nanos: (boot_time(clock::now()) + clock::now_in_order()).into() }
    }

    /// The time from `earlier` to this one.
    pub fn duration_since(&self, earlier: Self) -> Result<Duration, SystemTimeError> {
        let distance = Duration::from_nanos_u128(self.unix_nanos.abs_diff(earlier.unix_nanos));
        if *self >= earlier { Ok(distance) } else { Err(SystemTimeError(distance)) }
    }

    /// The time since this one.
    pub fn elapsed(&self) -> Result<Duration, SystemTimeError> {
        Self::now().duration_since(*self)
    }

    /// The time `duration` later, if its seconds since 1970 fit an `i64`.
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        Self::in_range(self.unix_nanos + duration.as_nanos() as i128)
    }

    /// The time `duration` earlier, if its seconds since 1970 fit an `i64`.
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        Self::in_range(self.unix_nanos - duration.as_nanos() as i128)
    }

    fn in_range(unix_nanos: i128) -> Option<Self> {
        i64::try_from(unix_nanos.div_euclid(SECOND.into())).is_ok().then_some(Self { unix_nanos })
    }
}

impl Add<Duration> for SystemTime {
    type Output = Self;

    #[track_caller]
    fn add(self, duration: Duration) -> Self {
        self.checked_add(duration).expect("overflow when adding a duration to a time")
    }
}

impl Sub<Duration> for SystemTime {
    type Output = Self;

    #[track_caller]
    fn sub(self, duration: Duration) -> Self {
        self.checked_sub(duration).expect("overflow when subtracting a duration from a time")
    }
}

impl AddAssign<Duration> for SystemTime {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for SystemTime {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl SystemTimeError {
    /// How much later it is.
    pub fn duration(&self) -> Duration {
        self.0
    }
}

impl fmt::Display for SystemTimeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the earlier time is later by {:?}", self.0)
    }
}

impl core::error::Error for SystemTimeError {}
