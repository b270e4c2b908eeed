//! C's plain mutex. `std` has its own, but `getrandom` and others use this one.

use burrow::for_libc;
use libc::{c_int, pthread_mutex_t};
use std::sync::atomic::{AtomicU32, Ordering};

/// `PTHREAD_MUTEX_INITIALIZER` is all zeros.
const FREE: u32 = 0;
const HELD: u32 = 1;

export! {
    fn pthread_mutex_lock(mutex: *mut pthread_mutex_t) -> c_int {
        let word = AtomicU32::from_ptr(mutex.cast());
        while word.swap(HELD, Ordering::Acquire) == HELD {
            for_libc::futex_wait(word, HELD, None);
        }
        0
    }

    fn pthread_mutex_unlock(mutex: *mut pthread_mutex_t) -> c_int {
        AtomicU32::from_ptr(mutex.cast()).store(FREE, Ordering::Release);
        for_libc::futex_wake(mutex.addr(), 1);
        0
    }
}
