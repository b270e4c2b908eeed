//! The port and the sequence number that a connection begins with. A stranger must not be able to
//! guess them. Yet towards one peer they must move forward, since it may still remember the last
//! connection. So each is a keyed hash of who is talking, plus something that only grows.

use super::ends::Ends;
use crate::machine::clock::{self, Nanos};
use crate::random;
use core::sync::atomic::AtomicU16;
use core::sync::atomic::Ordering::Relaxed;
use siphasher::sip::SipHasher24;
use smoltcp::wire::TcpSeqNumber;

/// RFC 9293 has 4 µs, which any stream above 250 kB/s would outrun. This is Linux's.
const SEQUENCE_TICK: Nanos = 64;
const PORT_COUNTERS: usize = 256;
const MAX_PORT_STEP: u8 = 8;

pub struct Secrets {
    sequences: SipHasher24,
    ports: SipHasher24,
    port_counters: [AtomicU16; PORT_COUNTERS],
}

impl Secrets {
    pub fn new() -> Self {
        let [sequences, ports] = [(); 2].map(|()| SipHasher24::new_with_key(&random::array()));
        Self { sequences, ports, port_counters: [const { AtomicU16::new(0) }; _] }
    }

    /// RFC 9293, 3.4.1.
    pub fn first_sequence(&self, ends: Ends) -> TcpSeqNumber {
        let hash = self.sequences.hash(&ends.key().to_ne_bytes());
        TcpSeqNumber(hash.wrapping_add(clock::now() / SEQUENCE_TICK) as i32)
    }

    /// Where to look for a free port, for `ends` whose local port is 0. RFC 6056, algorithm 4.
    pub fn next_port(&self, ends: Ends) -> u16 {
        let hash = self.ports.hash(&ends.key().to_ne_bytes());
        let (offset, counter) = (hash as u16, (hash >> 32) as usize % PORT_COUNTERS);
        let [dice] = random::array();
        let step = u16::from(1 + dice % MAX_PORT_STEP);
        offset.wrapping_add(self.port_counters[counter].fetch_add(step, Relaxed))
    }
}

/// The seed with which a new smoltcp interface begins its connection at `sequence`.
///
/// smoltcp has no other way to be told. The number is its generator's second, the first being for
/// IP's identification, so this runs that generator two steps backwards.
pub fn seed_for(sequence: TcpSeqNumber) -> u64 {
    const MULTIPLIER: u64 = 0xbb2e_fcec_3c39_611d;
    const INVERSE: u64 = 0x4eab_3c1d_3452_6935;
    const INCREMENT: u64 = 0x7590_ef39;
    /// A state whose top three bits are 0 gives the 32 bits below them.
    const SHIFT: u32 = 29;
    const { assert!(MULTIPLIER.wrapping_mul(INVERSE) == 1) };
    let back = |state: u64| state.wrapping_sub(INCREMENT).wrapping_mul(INVERSE);
    // smoltcp draws again if the halves of the first number are equal. The bits below ours are free.
    let is_taken = |state: &u64| {
        let number = (state >> (u64::from(SHIFT) - (state >> 61))) as u32;
        number >> 16 != number & 0xffff
    };
    let mut first_states = (u64::from(sequence.0 as u32) << SHIFT..).map(back);
    back(first_states.find(is_taken).expect("nearly all are"))
}
