//! Random bytes that are fit for keys. Go: `crypto/rand`.
//!
//! They come from ChaCha20, keyed from the CPU's generator or, if it has none, from the jitter of
//! its timing. Under `--seed` the seed is the key, so they repeat, and are no secret.
//!
//! ```
//! let mut key = [0; 32];
//! burrow::random::fill(&mut key);
//! assert_ne!(key, [0; 32]);
//! ```
#![deny(unsafe_code)]

use crate::env;
use crate::machine::{PreemptGuard, SpinLock, entropy};
use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};

/// Longer requests get a generator of their own, so that the lock is not held for long.
const MAX_UNDER_LOCK: usize = 256;

static GENERATOR: spin::Once<SpinLock<ChaCha20Rng>> = spin::Once::new();

/// Fills `bytes`. It never blocks.
pub fn fill(bytes: &mut [u8]) {
    if bytes.len() > MAX_UNDER_LOCK {
        return ChaCha20Rng::from_seed(array()).fill_bytes(bytes);
    }
    // Others spin while the first caller seeds it.
    let _guard = PreemptGuard::new();
    GENERATOR.call_once(|| SpinLock::new(seed())).lock().fill_bytes(bytes);
}

pub(crate) fn array<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill(&mut bytes);
    bytes
}

fn seed() -> ChaCha20Rng {
    let mut generator = ChaCha20Rng::seed_from_u64(env::seed().unwrap_or(0));
    if env::seed().is_none() {
        // Each block goes into the next key, so the last key depends on them all.
        entropy::gather(|block| {
            let mut key = [0; 32];
            generator.fill_bytes(&mut key);
            generator = ChaCha20Rng::from_seed(core::array::from_fn(|at| key[at] ^ block[at]));
        });
    }
    generator
}
