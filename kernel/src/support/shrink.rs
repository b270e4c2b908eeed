//! Giving back the memory of a collection that was once much larger.
#![deny(unsafe_code)]

use alloc::vec::Vec;

/// An empty buffer to move `len` items to, if a buffer of `capacity` is far more than they and
/// `spare` more need. Unlike `shrink_to_fit`, it does no harm when memory has run out.
pub fn smaller_buffer<T>(len: usize, spare: usize, capacity: usize) -> Option<Vec<T>> {
    let mut smaller = Vec::new();
    (capacity > 4 * (len + spare) && smaller.try_reserve_exact(len).is_ok()).then_some(smaller)
}
