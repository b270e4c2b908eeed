//! The memory functions that the compiler calls. They take the place of its own, which use string instructions
//! at any length, though those are slow to start, and which compare 16 bytes at a time.
//!
//! Each covers its range with blocks of one size, of which the last may overlap the one before.
#![allow(unsafe_op_in_unsafe_fn, reason = "each does with its pointers just what C allows it")]

use super::entry::HAS_AVX;
use core::arch::asm;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

/// What a loop moves in one round.
type Block = [u64; 8];
const BLOCK: usize = size_of::<Block>();
/// From here on a string instruction is worth starting, if its two ranges are as far apart.
const LONG: usize = 256;

/// Calls `$both::<T>` with the largest `T` of which two cover `$len` bytes, and else does `$long`.
macro_rules! by_length {
    ($len:ident, $both:ident $arguments:tt, $empty:expr, $long:expr) => {
        match $len {
            8..16 => $both::<u64> $arguments,
            4..8 => $both::<u32> $arguments,
            2..4 => $both::<u16> $arguments,
            1 => $both::<u8> $arguments,
            0 => $empty,
            16..32 => $both::<[u64; 2]> $arguments,
            32..BLOCK => $both::<[u64; 4]> $arguments,
            _ => $long,
        }
    };
}

/// Keeps the compiler from turning a loop into a call of the very function that it is in.
#[inline(always)]
fn keep_the_loop() {
    compiler_fence(SeqCst);
}

#[inline(always)]
unsafe fn load<T>(from: *const u8, at: usize) -> T {
    from.add(at).cast::<T>().read_unaligned()
}

#[inline(always)]
unsafe fn store<T>(to: *mut u8, at: usize, value: T) {
    to.add(at).cast::<T>().write_unaligned(value);
}

#[inline(always)]
unsafe fn copy_ends<T>(to: *mut u8, from: *const u8, len: usize) {
    let last = len - size_of::<T>();
    let ends: (T, T) = (load(from, 0), load(from, last));
    store(to, 0, ends.0);
    store(to, last, ends.1);
}

#[inline(always)]
unsafe fn copy_blocks(to: *mut u8, from: *const u8, len: usize) {
    let last = len - BLOCK;
    // Each block is read before any that could overwrite it is written.
    let is_forward = to.addr().wrapping_sub(from.addr()) >= len;
    if is_forward && len >= LONG && from.addr().wrapping_sub(to.addr()) >= LONG {
        let kept: u64 = load(from, len - 8);
        asm!("rep movsq", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") len / 8 => _, options(nostack, preserves_flags));
        return store(to, len - 8, kept);
    }
    let end = if is_forward { last } else { 0 };
    let (mut at, step) = if is_forward { (0, BLOCK) } else { (last, BLOCK.wrapping_neg()) };
    let kept: Block = load(from, end);
    for _ in 0..last.div_ceil(BLOCK) {
        store::<Block>(to, at, load(from, at));
        at = at.wrapping_add(step);
        keep_the_loop();
    }
    store(to, end, kept);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    by_length!(len, copy_ends(to, from, len), (), copy_blocks(to, from, len));
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    by_length!(len, copy_ends(to, from, len), (), copy_blocks(to, from, len));
    to
}

#[inline(always)]
unsafe fn fill_ends<T>(to: *mut u8, pattern: &Block, len: usize) {
    store::<T>(to, 0, load(pattern.as_ptr().cast(), 0));
    store::<T>(to, len - size_of::<T>(), load(pattern.as_ptr().cast(), 0));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    let pattern = &[u64::from_ne_bytes([byte as u8; 8]); 8];
    by_length!(len, fill_ends(to, pattern, len), (), {
        for block in 0..(len - 1) / BLOCK {
            store(to, block * BLOCK, *pattern);
            keep_the_loop();
        }
        store(to, len - BLOCK, *pattern)
    });
    to
}

/// How many bytes are equal at the start, in whole stretches of [`LONG`]. Each takes one branch.
#[inline(always)]
unsafe fn equal_stretches(a: *const u8, b: *const u8, len: usize) -> usize {
    let mut at = 0;
    while len - at >= LONG {
        // An iterator's own function would be compiled without AVX.
        let mut differences = 0;
        for word in 0..LONG / 8 {
            differences |= load::<u64>(a, at + 8 * word) ^ load::<u64>(b, at + 8 * word);
        }
        if differences != 0 {
            break;
        }
        at += LONG;
    }
    at
}

#[target_feature(enable = "avx")]
unsafe fn equal_stretches_with_avx(a: *const u8, b: *const u8, len: usize) -> usize {
    equal_stretches(a, b, len)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
    let mut at = match len {
        ..LONG => 0,
        _ if HAS_AVX.load(Relaxed) => equal_stretches_with_avx(a, b, len),
        _ => equal_stretches(a, b, len),
    };
    while at < len {
        // The last word may overlap bytes that are known to be equal.
        let (left, right) = match len {
            ..8 => (load::<u8>(a, at).into(), load::<u8>(b, at).into()),
            _ => (load::<u64>(a, at.min(len - 8)), load::<u64>(b, at.min(len - 8))),
        };
        if left != right {
            return if left.to_be() < right.to_be() { -1 } else { 1 };
        }
        at += if len < 8 { 1 } else { 8 };
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
    // A plain call would be turned into one of `bcmp`.
    core::hint::black_box(memcmp as unsafe extern "C" fn(_, _, _) -> _)(a, b, len)
}
