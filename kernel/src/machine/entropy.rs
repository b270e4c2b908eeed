//! Numbers that nobody can predict, from the CPU's own generator.
#![deny(unsafe_code)]

use x86_64::instructions::random::RdRand;

/// Proof that the CPU has `rdrand`.
#[derive(Clone, Copy)]
pub struct Entropy(RdRand);

impl Entropy {
    pub fn new() -> Option<Self> {
        RdRand::new().map(Self)
    }

    pub fn next(self) -> u64 {
        // Intel's guide to the generator says that ten failures in a row mean that it is broken.
        let number = (0..10).find_map(|_| self.0.get_u64());
        number.unwrap_or_else(|| super::crash::fatal!("the CPU's random number generator failed"))
    }
}
