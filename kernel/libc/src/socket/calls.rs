//! The C functions of sockets.

use super::{Endpoint, Socket, or_again};
use crate::errno::{Errno, Result, c, try_c};
use crate::{address, descriptor, pipe};
use burrow::net::Shutdown;
use libc::{c_int, c_void, sockaddr, socklen_t, ssize_t};
use std::sync::Arc;
use std::{ptr, slice};

/// There is never a SIGPIPE, so that flag changes nothing.
fn refuse_flags(flags: c_int) -> Result<()> {
    if flags & !libc::MSG_NOSIGNAL == 0 { Ok(()) } else { Err(Errno(libc::ENOSYS)) }
}

export! {
    fn socket(family: c_int, kind: c_int, _: c_int) -> c_int {
        c(match (family, kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)) {
            (libc::AF_INET, base @ (libc::SOCK_STREAM | libc::SOCK_DGRAM)) => Ok(descriptor::open(Arc::new(Socket::new(base == libc::SOCK_DGRAM, kind)))),
            (libc::AF_INET6, _) => Err(Errno(libc::EAFNOSUPPORT)),
            _ => Err(Errno(libc::ENOSYS)),
        })
    }

    fn bind(socket: c_int, address: *const sockaddr, _: socklen_t) -> c_int {
        try_c(|| Socket::get(socket)?.bind(address::read(address)?).map(|()| 0))
    }

    fn listen(socket: c_int, _: c_int) -> c_int {
        try_c(|| match Socket::get(socket)?.endpoint.get() {
            Some(Endpoint::Listener(_)) => Ok(0),
            _ => Err(Errno(libc::EINVAL)),
        })
    }

    fn accept4(socket: c_int, peer: *mut sockaddr, len: *mut socklen_t, flags: c_int) -> c_int {
        try_c(|| {
            let socket = Socket::get(socket)?;
            let Some(Endpoint::Listener(listener)) = socket.endpoint.get() else { return Err(Errno(libc::EINVAL)) };
            let ((stream, from), accepted) = (or_again(listener.accept())?, Socket::new(false, flags));
            accepted.settle(Endpoint::Stream(stream))?;
            address::write(from, peer, len);
            Ok(descriptor::open(Arc::new(accepted)))
        })
    }

    fn connect(socket: c_int, peer: *const sockaddr, _: socklen_t) -> c_int {
        try_c(|| Socket::get(socket)?.connect(address::read(peer)?).map(|()| 0))
    }

    fn getsockname(socket: c_int, place: *mut sockaddr, len: *mut socklen_t) -> c_int {
        c(Socket::get(socket).and_then(|it| it.local_address()).map(|it| address::write(it, place, len)).map(|()| 0))
    }

    fn getpeername(socket: c_int, place: *mut sockaddr, len: *mut socklen_t) -> c_int {
        c(Socket::get(socket).and_then(|it| it.peer_address()).map(|it| address::write(it, place, len)).map(|()| 0))
    }

    fn shutdown(socket: c_int, how: c_int) -> c_int {
        if let Ok(end) = descriptor::get_as::<pipe::End>(socket, libc::ENOTSOCK) {
            end.shut_down(how != libc::SHUT_WR, how != libc::SHUT_RD);
            return 0;
        }
        let how = match how {
            libc::SHUT_RD => Shutdown::Read,
            libc::SHUT_WR => Shutdown::Write,
            _ => Shutdown::Both,
        };
        try_c(|| Ok(Socket::get(socket)?.stream()?.shutdown(how).map(|()| 0)?))
    }

    fn send(socket: c_int, bytes: *const c_void, len: usize, flags: c_int) -> ssize_t {
        c(refuse_flags(flags).map(|()| descriptor::write(socket, bytes, len)))
    }

    fn sendto(socket: c_int, bytes: *const c_void, len: usize, flags: c_int, to: *const sockaddr, _: socklen_t) -> ssize_t {
        if to.is_null() {
            return send(socket, bytes, len, flags);
        }
        try_c(|| {
            let (bytes, ()) = (slice::from_raw_parts(bytes.cast(), len), refuse_flags(flags)?);
            Ok(or_again(Socket::get(socket)?.udp()?.send_to(bytes, address::read(to)?))? as ssize_t)
        })
    }

    fn recv(socket: c_int, buffer: *mut c_void, len: usize, flags: c_int) -> ssize_t {
        match flags {
            0 => descriptor::read(socket, buffer, len),
            _ => recvfrom(socket, buffer, len, flags, ptr::null_mut(), ptr::null_mut()),
        }
    }

    fn recvfrom(socket: c_int, buffer: *mut c_void, len: usize, flags: c_int, from: *mut sockaddr, from_len: *mut socklen_t) -> ssize_t {
        try_c(|| {
            let (socket, buffer) = (Socket::get(socket)?, slice::from_raw_parts_mut(buffer.cast(), len));
            let (count, sender) = match (socket.is_udp, flags) {
                (true, 0) => or_again(socket.udp()?.recv_from(buffer))?,
                (false, 0) => (descriptor::File::read(&*socket, buffer)?, socket.peer_address()?),
                (false, libc::MSG_PEEK) => (or_again(socket.stream()?.peek(buffer))?, socket.peer_address()?),
                _ => return Err(Errno(libc::ENOSYS)),
            };
            address::write(sender, from, from_len);
            Ok(count as ssize_t)
        })
    }
}
