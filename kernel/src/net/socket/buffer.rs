//! How large a socket's buffer should be. A stream moves at most one bufferful in each round trip,
//! so one that comes near that pace needs more.

use core::mem;
use smoltcp::time::{Duration, Instant};

const SMALLEST: usize = 32 << 10;
const GROWTH: usize = 4;
/// However near the peer is, its goroutine may take this long to get a turn.
const SHORTEST_ROUND_TRIP: Duration = Duration::from_millis(1);

pub struct Buffer {
    pub size: usize,
    /// How many bytes had passed through when the present bufferful began, and when that was.
    passed: usize,
    since: Instant,
}

impl Buffer {
    pub fn new(passed: usize, now: Instant) -> Self {
        Self { size: SMALLEST, passed, since: now }
    }

    /// The size that it needs, if that is more, now that so many bytes have `passed` in all.
    pub fn larger_size(
        &mut self,
        passed: usize,
        round_trip: Duration,
        now: Instant,
    ) -> Option<usize> {
        if passed - self.passed < self.size {
            return None;
        }
        self.passed = passed;
        let took = now - mem::replace(&mut self.since, now);
        let is_limiting = took < round_trip.max(SHORTEST_ROUND_TRIP) * 2;
        is_limiting.then_some(self.size * GROWTH)
    }
}
