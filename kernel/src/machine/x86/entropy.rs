//! Numbers that nobody can predict, to seed a generator with.
#![deny(unsafe_code)]

use super::clock;
use crate::machine::crash::fatal;
use x86_64::instructions::random::RdRand;

/// Gives `absorb` at least 256 unpredictable bits, spread over any number of blocks.
pub fn gather(mut absorb: impl FnMut([u8; 32])) {
    let Some(generator) = RdRand::new() else { return gather_jitter(absorb) };
    let mut block = [0; 32];
    for word in block.as_chunks_mut().0 {
        // Intel's guide to the generator says that ten failures in a row mean that it is broken.
        let number = (0..10).find_map(|_| generator.get_u64());
        let number = number.unwrap_or_else(|| fatal!("the CPU's random number generator failed"));
        *word = number.to_le_bytes();
    }
    absorb(block);
}

/// For a CPU with no generator. As Linux does there, it times a slow instruction again and again,
/// whose speed depends on caches, on the host and on much else.
fn gather_jitter(mut absorb: impl FnMut([u8; 32])) {
    /// Each is taken to be worth only a sixteenth of a bit.
    const SURPRISES: usize = 16 * 256;
    const MAX_BLOCKS: usize = 1 << 16;
    let (mut surprises, mut recent) = (0, [0; 2]);
    for _ in 0..MAX_BLOCKS {
        absorb(core::array::from_fn(|_| {
            let before = clock::cycles();
            core::hint::black_box(core::arch::x86_64::__cpuid(0));
            let after = clock::cycles();
            let took = after.wrapping_sub(before);
            // A time that repeats one of the last two is no surprise.
            surprises += usize::from(!recent.contains(&took));
            recent = [took, recent[0]];
            (took ^ after >> 4) as u8
        }));
        if surprises >= SURPRISES {
            return;
        }
    }
    fatal!("the machine has no source of randomness: start QEMU with -cpu max")
}
