//! The C library, as far as Rust's `std` and common crates need one. `std` is built unchanged for Linux
//! and musl, and its calls end here, on the API that `no_std` programs use.
//!
//! Each function is the one of that name in POSIX or Linux, and its caller must keep that contract.
#![feature(allocator_api)]
#![expect(clippy::missing_safety_doc, reason = "the contracts are C's")]

/// Defines C functions.
macro_rules! export {
    ($($(#[$attribute:meta])* fn $name:ident $arguments:tt $(-> $result:ty)? $body:block)*) => {$(
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        #[allow(unsafe_op_in_unsafe_fn, reason = "all that it does rests on its caller's contract")]
        pub unsafe extern "C" fn $name $arguments $(-> $result)? $body
    )*};
}

pub mod address;
pub mod descriptor;
pub mod environment;
pub mod epoll;
pub mod errno;
pub mod files;
pub mod locals;
pub mod math;
pub mod memory;
pub mod mutex;
pub mod pipe;
pub mod process;
pub mod socket;
pub mod streams;
pub mod syscall;
pub mod thread;
pub mod time;
pub mod unsupported;
pub mod watch;
