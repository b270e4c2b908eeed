//! The three standard streams, which are the only open files.

use crate::errno::{Errno, Result, c};
use burrow::for_libc::{self, Stream};
use burrow::io::Read;
use libc::{c_int, c_void, iovec, nfds_t, pollfd, ssize_t};
use std::slice;

fn output(descriptor: c_int) -> Result<Stream> {
    match descriptor {
        libc::STDOUT_FILENO => Ok(Stream::Stdout),
        libc::STDERR_FILENO => Ok(Stream::Stderr),
        _ => Err(Errno(libc::EBADF)),
    }
}

/// A vectored call may move less than it is offered, so these use one part: the first with any room.
///
/// # Safety
/// There must be `count` parts.
unsafe fn first_part(parts: *const iovec, count: c_int) -> (*mut c_void, usize) {
    // SAFETY: the caller's promise.
    let part =
        (0..count as usize).map(|index| unsafe { *parts.add(index) }).find(|it| it.iov_len > 0);
    part.map_or((std::ptr::dangling_mut(), 0), |part| (part.iov_base, part.iov_len))
}

export! {
    fn write(descriptor: c_int, bytes: *const c_void, len: usize) -> ssize_t {
        c(output(descriptor).map(|stream| {
            for_libc::write_bytes(stream, slice::from_raw_parts(bytes.cast(), len));
            len as ssize_t
        }))
    }

    fn read(descriptor: c_int, buffer: *mut c_void, len: usize) -> ssize_t {
        if descriptor != libc::STDIN_FILENO {
            return c(Err(Errno(libc::EBADF)));
        }
        let count = burrow::io::stdin().read(slice::from_raw_parts_mut(buffer.cast(), len));
        c(count.map(|count| count as ssize_t).map_err(|_| Errno(libc::EIO)))
    }

    fn writev(descriptor: c_int, parts: *const iovec, count: c_int) -> ssize_t {
        let (bytes, len) = first_part(parts, count);
        write(descriptor, bytes, len)
    }

    fn readv(descriptor: c_int, parts: *const iovec, count: c_int) -> ssize_t {
        let (buffer, len) = first_part(parts, count);
        read(descriptor, buffer, len)
    }

    fn isatty(_: c_int) -> c_int {
        c::<c_int>(Err(Errno(libc::ENOTTY))).max(0)
    }

    /// `std` starts by asking, with no events and no wait, whether the streams are open.
    fn poll(entries: *mut pollfd, count: nfds_t, timeout: c_int) -> c_int {
        let entries = (0..count as usize).map(|index| &mut *entries.add(index));
        let mut invalid = 0;
        for entry in entries {
            if entry.events != 0 || timeout != 0 {
                return c(Err(Errno(libc::ENOSYS)));
            }
            entry.revents = if entry.fd > libc::STDERR_FILENO { libc::POLLNVAL } else { 0 };
            invalid += c_int::from(entry.revents != 0);
        }
        invalid
    }
}
