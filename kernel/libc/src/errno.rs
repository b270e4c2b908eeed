//! How a C function fails.

use crate::locals;
use burrow::io::{self, ErrorKind};
use libc::{c_char, c_int};

/// A number such as `EINVAL`.
#[derive(Clone, Copy, PartialEq)]
pub struct Errno(pub c_int);

pub type Result<T> = std::result::Result<T, Errno>;

const TEXTS: &[(c_int, &str)] = &[
    (libc::EACCES, "Permission denied"),
    (libc::EADDRINUSE, "Address in use"),
    (libc::EADDRNOTAVAIL, "Address not available"),
    (libc::EAFNOSUPPORT, "Only IPv4 is supported on Burrow"),
    (libc::EAGAIN, "Resource temporarily unavailable"),
    (libc::EBADF, "Bad file descriptor"),
    (libc::ECONNREFUSED, "Connection refused"),
    (libc::ECONNRESET, "Connection reset by peer"),
    (libc::EEXIST, "File exists"),
    (libc::EHOSTUNREACH, "Host is unreachable"),
    (libc::EINPROGRESS, "Operation in progress"),
    (libc::EINVAL, "Invalid argument"),
    (libc::EIO, "Input/output error"),
    (libc::EISCONN, "Socket is connected"),
    (libc::EISDIR, "Is a directory"),
    (libc::ELOOP, "Too many levels of symbolic links"),
    (libc::ENAMETOOLONG, "File name too long"),
    (libc::ENETUNREACH, "Network is unreachable"),
    (libc::ENOENT, "No such file or directory"),
    (libc::ENOMEM, "Out of memory"),
    (libc::ENOSPC, "No space left on device"),
    (libc::ENOSYS, "Not supported on Burrow"),
    (libc::ENOTCONN, "Socket is not connected"),
    (libc::ENOTDIR, "Not a directory"),
    (libc::ENOTEMPTY, "Directory not empty"),
    (libc::ENOTSOCK, "Not a socket"),
    (libc::ENOTTY, "Not a terminal"),
    (libc::EPERM, "Operation not permitted"),
    (libc::EPIPE, "Broken pipe"),
    (libc::EROFS, "Read-only file system"),
    (libc::ETIMEDOUT, "Timed out"),
    (libc::EXDEV, "Invalid cross-device link"),
];

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(match error.kind() {
            ErrorKind::AddrInUse => libc::EADDRINUSE,
            ErrorKind::AddrNotAvailable => libc::EADDRNOTAVAIL,
            ErrorKind::BrokenPipe => libc::EPIPE,
            ErrorKind::ConnectionRefused => libc::ECONNREFUSED,
            ErrorKind::ConnectionReset => libc::ECONNRESET,
            ErrorKind::HostUnreachable => libc::EHOSTUNREACH,
            ErrorKind::InvalidInput => libc::EINVAL,
            ErrorKind::NetworkUnreachable => libc::ENETUNREACH,
            ErrorKind::NotConnected => libc::ENOTCONN,
            ErrorKind::NotFound => libc::ENOENT,
            ErrorKind::OutOfMemory => libc::ENOMEM,
            ErrorKind::PermissionDenied => libc::EACCES,
            ErrorKind::TimedOut => libc::ETIMEDOUT,
            ErrorKind::Unsupported => libc::ENOSYS,
            _ => libc::EIO,
        })
    }
}

/// Like [`c`], for a body that uses `?`.
#[inline]
pub fn try_c<T: From<i8>>(body: impl FnOnce() -> Result<T>) -> T {
    c(body())
}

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
        strerror_r(number, buffer, size)
    }

    fn strerror_r(number: c_int, buffer: *mut c_char, size: usize) -> c_int {
        let text = TEXTS.iter().find(|it| it.0 == number).map_or("Unknown error", |it| it.1);
        if text.len() >= size {
            return libc::ERANGE;
        }
        buffer.copy_from(text.as_ptr().cast(), text.len());
        buffer.add(text.len()).write(0);
        0
    }
}
