//! A connection that the program has dropped. It goes on sending what was left, for as long as the
//! peer goes on taking it.

use super::ends::Ends;
use crate::machine::console::{CONSOLE, note};
use burrow_abi::wire;
use smoltcp::time::{Duration, Instant};

/// How long it may go on without progress.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long the host gets to reset the real peer, before QEMU hears of it.
const HOST_GRACE: Duration = Duration::from_secs(1);

pub struct Orphan {
    until: Instant,
    /// The least that has been seen.
    unacknowledged: usize,
    has_lost_input: bool,
    is_given_up: bool,
}

/// What an orphan's connection is doing now.
pub struct Situation {
    pub ends: Ends,
    pub unacknowledged: usize,
    pub has_discarded_input: bool,
    /// QEMU may have bytes that the real peer has not: see [`Held`](burrow_abi::boot::Entry::Held).
    pub is_held_up: bool,
}

impl Orphan {
    pub fn new(now: Instant) -> Self {
        Self { until: now, unacknowledged: usize::MAX, has_lost_input: false, is_given_up: false }
    }

    /// Whether it was given up with bytes that the peer had not taken.
    pub fn has_lost_output(&self) -> bool {
        self.is_given_up && self.unacknowledged > 0
    }

    /// When to reset the connection.
    pub fn deadline(&mut self, situation: Situation, now: Instant) -> Instant {
        let Situation { ends, unacknowledged, has_discarded_input, is_held_up } = situation;
        if self.is_given_up {
            return self.until;
        }
        if unacknowledged < self.unacknowledged {
            (self.until, self.unacknowledged) = (now + TIME_LIMIT, unacknowledged);
        }
        // A reset tells the peer of lost input, but only after it has had our last words.
        self.has_lost_input |= has_discarded_input;
        self.is_given_up = now >= self.until || (self.has_lost_input && unacknowledged == 0);
        if self.has_lost_output() {
            note!(
                "net: {} has taken nothing for {} s, and loses {unacknowledged} bytes",
                ends.peer,
                TIME_LIMIT.secs()
            );
        }
        if self.is_given_up && is_held_up {
            let ([a, b], [c, d]) =
                (ends.local.port().to_be_bytes(), ends.peer.port().to_be_bytes());
            CONSOLE.lock().tell_host(&[wire::ABANDON, a, b, c, d]);
            self.until = now + HOST_GRACE;
        } else if self.is_given_up {
            self.until = now;
        }
        self.until
    }
}
