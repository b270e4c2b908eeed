//! The calls that `std` and crates make by number, for lack of a C function in older libraries.

use crate::errno::{Errno, Result, c};
use crate::{thread, time};
use burrow::for_libc::{self, Woken};
use burrow::time::Instant;
use libc::{c_int, c_long, c_uint, c_void, ssize_t, timespec};
use std::sync::atomic::AtomicU32;

/// # Safety
/// As for Linux's call.
unsafe fn futex(
    word: *mut u32,
    operation: c_int,
    value: u32,
    time: *const timespec,
    bits: u32,
) -> Result<c_long> {
    const ANY_BITS: u32 = u32::MAX;
    let is_wall_clock = operation & libc::FUTEX_CLOCK_REALTIME != 0;
    let clock = if is_wall_clock { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
    // SAFETY: the caller's promise, for an operation that takes a time.
    let time = || unsafe { time.as_ref() };
    let deadline = match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAKE => return Ok(for_libc::futex_wake(word.addr(), value as usize) as c_long),
        libc::FUTEX_WAIT => time().map(|span| Ok(Instant::now() + time::duration(span)?)),
        libc::FUTEX_WAIT_BITSET if bits == ANY_BITS => time().map(|end| time::moment(clock, end)),
        _ => return Err(Errno(libc::ENOSYS)),
    };
    // SAFETY: the caller's promise.
    match for_libc::futex_wait(unsafe { AtomicU32::from_ptr(word) }, value, deadline.transpose()?) {
        Woken::ByWake => Ok(0),
        Woken::Changed => Err(Errno(libc::EAGAIN)),
        Woken::TimedOut => Err(Errno(libc::ETIMEDOUT)),
    }
}

export! {
    /// In C it is variadic. On x86_64 such integers are passed as any others are.
    fn syscall(number: c_long, first: usize, second: usize, third: usize, fourth: usize, _: usize, sixth: usize) -> c_long {
        c(match number {
            libc::SYS_futex => futex(first as _, second as _, third as _, fourth as _, sixth as _),
            libc::SYS_getrandom => Ok(getrandom(first as _, second, 0) as c_long),
            libc::SYS_gettid => Ok(thread::gettid().into()),
            _ => Err(Errno(libc::ENOSYS)),
        })
    }

    fn getrandom(buffer: *mut c_void, len: usize, _: c_uint) -> ssize_t {
        if len > 0 {
            buffer.write_bytes(0, len);
            burrow::random::fill(std::slice::from_raw_parts_mut(buffer.cast(), len));
        }
        len as ssize_t
    }
}
