//! The program's start and end, and what it can ask about its surroundings.

use crate::errno::{Errno, c};
use crate::{environment, files};
use burrow::{env, for_libc, runtime};
use libc::{c_char, c_int, c_long, c_ulong, pid_t, sighandler_t};
use std::ffi::CString;
use std::{ptr, slice};

/// Takes the place of a `#[burrow::main]`, and of C's start-up code.
#[unsafe(no_mangle)]
fn __burrow_main() -> i32 {
    type Constructor = extern "C" fn();
    unsafe extern "C" {
        /// Rustc writes it, around the program's own.
        fn main(count: c_int, arguments: *const *mut c_char) -> c_int;
        static __init_array_start: Constructor;
        static __init_array_end: Constructor;
    }
    env::vars()
        .for_each(|(name, value)| _ = environment::set(name.as_bytes(), Some(value.as_bytes())));
    for_libc::become_thread();
    for_libc::install_hook(env::var("RUST_BACKTRACE").is_some_and(|value| value != "0"));

    let arguments =
        env::args().map(|it| CString::new(it).expect("the record has no NUL").into_raw());
    let arguments = Vec::leak(arguments.chain([ptr::null_mut()]).collect());
    let (first, end) = (&raw const __init_array_start, &raw const __init_array_end);
    let count = (end.addr() - first.addr()) / size_of::<Constructor>();
    // SAFETY: the linker gathers the constructors between those two symbols, and the arguments last.
    explain(unsafe {
        slice::from_raw_parts(first, count).iter().for_each(|construct| construct());
        main(arguments.len() as c_int - 1, arguments.as_ptr())
    })
}

/// Says what may have led to `status`, and returns that.
fn explain(status: c_int) -> c_int {
    if status != 0 && for_libc::is_hosted() {
        files::mention_what_was_missed();
    }
    status
}

export! {
    fn exit(status: c_int) -> ! {
        burrow::process::exit(explain(status))
    }

    fn _exit(status: c_int) -> ! {
        burrow::process::exit(status)
    }

    fn abort() -> ! {
        for_libc::fatal("the program has aborted")
    }

    /// A second thread that calls `exit` waits here for the first to end the program.
    fn pause() -> c_int {
        burrow::select! {}
    }

    fn getpid() -> pid_t {
        1
    }

    fn sysconf(name: c_int) -> c_long {
        c(match name {
            libc::_SC_PAGESIZE => Ok(4096),
            libc::_SC_NPROCESSORS_CONF | libc::_SC_NPROCESSORS_ONLN => Ok(runtime::gomaxprocs(0) as c_long),
            _ => Err(Errno(libc::EINVAL)),
        })
    }

    /// 0 says that there is no such value.
    fn getauxval(_: c_ulong) -> c_ulong {
        0
    }

    /// No signal is ever sent to a handler, so the one thing that can be granted is to ignore one.
    fn signal(_: c_int, handler: sighandler_t) -> sighandler_t {
        if handler == libc::SIG_IGN { libc::SIG_IGN } else { c::<isize>(Err(Errno(libc::ENOSYS))) as sighandler_t }
    }

    /// `std` asks who handles faults before it takes them over, to report a stack's overflow. The kernel
    /// does that, so the answer is not the default.
    fn sigaction(_: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
        if !new.is_null() {
            return c(Err(Errno(libc::ENOSYS)));
        }
        old.as_mut().into_iter().for_each(|old| *old = libc::sigaction { sa_sigaction: libc::SIG_IGN, ..std::mem::zeroed() });
        0
    }
}
