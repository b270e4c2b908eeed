//! How a C function fails.

use crate::locals;
use libc::{c_char, c_int};

/// A number such as `EINVAL`.
pub struct Errno(pub c_int);

pub type Result<T> = std::result::Result<T, Errno>;

/// Makes a result what C expects: on failure, -1 with the cause in `errno`.
#[inline]
pub fn c<T: From<i8>>(result: Result<T>) -> T {
    result.unwrap_or_else(|Errno(number)| {
        locals::current().errno.set(number);
        T::from(-1)
    })
}

export! {
    fn __errno_location() -> *mut c_int {
        locals::current().errno.as_ptr()
    }

    fn __xpg_strerror_r(number: c_int, buffer: *mut c_char, size: usize) -> c_int {
        let text = match number {
            libc::EAGAIN => "Resource temporarily unavailable",
            libc::EBADF => "Bad file descriptor",
            libc::EINVAL => "Invalid argument",
            libc::EIO => "Input/output error",
            libc::ENOMEM => "Cannot allocate memory",
            libc::ENOSYS => "Not supported on Burrow",
            libc::ENOTTY => "Not a terminal",
            libc::ETIMEDOUT => "Timed out",
            _ => "Unknown error",
        };
        if text.len() >= size {
            return libc::ERANGE;
        }
        buffer.copy_from(text.as_ptr().cast(), text.len());
        buffer.add(text.len()).write(0);
        0
    }
}
