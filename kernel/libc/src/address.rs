//! Socket addresses as C has them, and looking them up. There is only IPv4.

use crate::errno::{Errno, Result, c};
use burrow::net::{SocketAddr, SocketAddrV4, ToSocketAddrs};
use libc::{addrinfo, c_char, c_int, in_addr, sockaddr, sockaddr_in, socklen_t};
use std::ffi::CStr;
use std::ptr;

/// # Safety
/// It must be an address of the family that it names.
pub unsafe fn read(address: *const sockaddr) -> Result<SocketAddr> {
    // SAFETY: the caller's promise.
    let address = unsafe {
        ((*address).sa_family == libc::AF_INET as u16)
            .then(|| address.cast::<sockaddr_in>().read_unaligned())
    };
    let sockaddr_in { sin_addr, sin_port, .. } = address.ok_or(Errno(libc::EAFNOSUPPORT))?;
    Ok(SocketAddrV4::new(u32::from_be(sin_addr.s_addr).into(), u16::from_be(sin_port)).into())
}

fn to_c(address: SocketAddr) -> Option<sockaddr_in> {
    let SocketAddr::V4(address) = address else { return None };
    let (sin_addr, sin_port) =
        (in_addr { s_addr: address.ip().to_bits().to_be() }, address.port().to_be());
    Some(sockaddr_in { sin_family: libc::AF_INET as u16, sin_port, sin_addr, sin_zero: [0; _] })
}

/// Stores as much of `value` as fits in `*len` bytes, and sets `*len` to its whole size.
///
/// # Safety
/// `place` must be null, or have that much room.
pub unsafe fn store<T>(value: T, place: *mut u8, len: *mut socklen_t) {
    if !place.is_null() {
        // SAFETY: the caller's promise.
        unsafe {
            place.copy_from(
                (&raw const value).cast(),
                size_of::<T>().min(len.replace(size_of::<T>() as socklen_t) as usize),
            )
        }
    }
}

/// # Safety
/// As for [`store`].
pub unsafe fn write(address: SocketAddr, place: *mut sockaddr, len: *mut socklen_t) {
    // SAFETY: the caller's promise.
    unsafe { store(to_c(address).expect("the network has only IPv4"), place.cast(), len) }
}

export! {
    /// `std` asks only for a host's addresses, and fills in the port itself.
    fn getaddrinfo(host: *const c_char, service: *const c_char, _: *const addrinfo, list: *mut *mut addrinfo) -> c_int {
        if host.is_null() || !service.is_null() {
            return c::<c_int>(Err(Errno(libc::ENOSYS))).min(libc::EAI_SYSTEM);
        }
        let Ok(found) = (&*CStr::from_ptr(host).to_string_lossy(), 0).to_socket_addrs() else { return libc::EAI_NONAME };
        list.write(found.filter_map(to_c).rev().fold(ptr::null_mut(), |ai_next, address| {
            Box::into_raw(Box::new(addrinfo {
                ai_family: libc::AF_INET,
                ai_socktype: libc::SOCK_STREAM,
                ai_addrlen: size_of::<sockaddr_in>() as socklen_t,
                ai_addr: Box::into_raw(Box::new(address)).cast(),
                ai_next,
                ..std::mem::zeroed()
            }))
        }));
        if list.read().is_null() { libc::EAI_NONAME } else { 0 }
    }

    fn freeaddrinfo(list: *mut addrinfo) {
        if !list.is_null() {
            let first = Box::from_raw(list);
            drop(Box::from_raw(first.ai_addr.cast::<sockaddr_in>()));
            freeaddrinfo(first.ai_next);
        }
    }

    fn gai_strerror(_: c_int) -> *const c_char {
        c"the name does not resolve".as_ptr()
    }
}
