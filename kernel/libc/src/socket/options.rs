//! A socket's options. Those that Burrow's sockets lack are refused.

use super::{Endpoint, Socket};
use crate::address::store;
use crate::errno::{Errno, Result, try_c};
use burrow::time::Duration;
use libc::{IPPROTO_TCP, SOL_SOCKET, c_int, socklen_t, timeval};

#[derive(Default)]
pub struct Options {
    read_timeout: Option<Duration>,
    write_timeout: Option<Duration>,
    /// Unlike Linux's, a new socket sends small segments at once.
    delays: bool,
}

impl Options {
    pub(super) fn apply(&self, endpoint: &Endpoint) -> Result<()> {
        match endpoint {
            Endpoint::Stream(stream) => {
                stream.set_read_timeout(self.read_timeout)?;
                stream.set_write_timeout(self.write_timeout)?;
                stream.set_nodelay(!self.delays)?;
            }
            Endpoint::Udp(socket) => {
                socket.set_read_timeout(self.read_timeout)?;
                socket.set_write_timeout(self.write_timeout)?;
            }
            Endpoint::Listener(_) | Endpoint::Failed => {}
        }
        Ok(())
    }
}

/// To C, a timeout of zero means none.
fn from_c(time: timeval) -> Option<Duration> {
    let span = Duration::from_secs(time.tv_sec as u64)
        .saturating_add(Duration::from_micros(time.tv_usec as u64));
    (!span.is_zero()).then_some(span)
}

fn to_c(timeout: Option<Duration>) -> timeval {
    let span = timeout.unwrap_or_default();
    timeval { tv_sec: span.as_secs() as _, tv_usec: span.subsec_micros().into() }
}

export! {
    fn setsockopt(socket: c_int, level: c_int, name: c_int, value: *const u8, _: socklen_t) -> c_int {
        try_c(|| {
            let socket = Socket::get(socket)?;
            let mut options = socket.options.lock();
            let (is_on, time) = (|| value.cast::<c_int>().read_unaligned() != 0, || from_c(value.cast::<timeval>().read_unaligned()));
            match (level, name) {
                // Every socket is like that already.
                (SOL_SOCKET, libc::SO_REUSEADDR | libc::SO_KEEPALIVE) if is_on() => {}
                (SOL_SOCKET, libc::SO_RCVTIMEO) => options.read_timeout = time(),
                (SOL_SOCKET, libc::SO_SNDTIMEO) => options.write_timeout = time(),
                (IPPROTO_TCP, libc::TCP_NODELAY) => options.delays = !is_on(),
                _ => return Err(Errno(libc::ENOSYS)),
            }
            socket.endpoint.get().map_or(Ok(()), |endpoint| options.apply(endpoint)).map(|()| 0)
        })
    }

    fn getsockopt(socket: c_int, level: c_int, name: c_int, value: *mut u8, len: *mut socklen_t) -> c_int {
        try_c(|| {
            let socket = Socket::get(socket)?;
            let options = socket.options.lock();
            match (level, name) {
                (SOL_SOCKET, libc::SO_ERROR) => store(socket.error.lock().take().map_or(0, |it| it.0), value, len),
                (SOL_SOCKET, libc::SO_RCVTIMEO) => store(to_c(options.read_timeout), value, len),
                (SOL_SOCKET, libc::SO_SNDTIMEO) => store(to_c(options.write_timeout), value, len),
                (IPPROTO_TCP, libc::TCP_NODELAY) => store(c_int::from(!options.delays), value, len),
                _ => return Err(Errno(libc::ENOSYS)),
            }
            Ok(0)
        })
    }
}
