//! A moment on the monotonic clock.

use crate::machine::clock::{self, Nanos};
use core::ops::{Add, AddAssign, Sub, SubAssign};
use core::time::Duration;

/// A moment, within 292 years either side of boot. The clock is the same on every core and never
/// goes back. `+` and `-` stop at the ends of that range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(i64);

impl Instant {
    /// This moment.
    #[inline]
    pub fn now() -> Self {
        Self::from_nanos(clock::now_in_order())
    }

    #[inline]
    pub(crate) fn from_nanos(nanos: Nanos) -> Self {
        Self(nanos as i64)
    }

    /// As a deadline for the scheduler.
    #[inline]
    pub(crate) fn nanos(self) -> Nanos {
        self.0.max(0) as Nanos
    }

    /// The time since this moment.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// The time from `earlier` to this moment, or zero if it is not earlier.
    #[inline]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.checked_duration_since(earlier).unwrap_or_default()
    }

    /// The same as [`duration_since`](Self::duration_since).
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }

    /// The time from `earlier` to this moment, unless it is later.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        (self.0 >= earlier.0).then(|| Duration::from_nanos(self.0.abs_diff(earlier.0)))
    }

    /// The moment `duration` later, if it is in range.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add_unsigned(duration.as_nanos().try_into().ok()?).map(Self)
    }

    /// The moment `duration` earlier, if it is in range.
    #[inline]
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub_unsigned(duration.as_nanos().try_into().ok()?).map(Self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        self.checked_add(duration).unwrap_or(Self(i64::MAX))
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        self.checked_sub(duration).unwrap_or(Self(i64::MIN))
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}
