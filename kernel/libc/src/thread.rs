//! Threads, which are goroutines.

use crate::errno::{Errno, c};
use burrow::{Builder, JoinHandle, SpawnError, for_libc, runtime};
use libc::{c_char, c_int, c_void, cpu_set_t, pid_t, pthread_attr_t, pthread_t};
use std::ffi::CStr;

const DEFAULT_STACK_SIZE: usize = 2 << 20;

/// A `pthread_t` from `pthread_create` is one of these. The thread's result is a pointer's address.
type Thread = JoinHandle<usize>;

export! {
    /// The attributes hold only the size of the stack.
    fn pthread_attr_init(attributes: *mut pthread_attr_t) -> c_int {
        pthread_attr_setstacksize(attributes, DEFAULT_STACK_SIZE)
    }

    fn pthread_attr_setstacksize(attributes: *mut pthread_attr_t, size: usize) -> c_int {
        attributes.cast::<usize>().write(size);
        0
    }

    fn pthread_attr_destroy(_: *mut pthread_attr_t) -> c_int {
        0
    }

    fn pthread_create(
        thread: *mut pthread_t,
        attributes: *const pthread_attr_t,
        start: extern "C" fn(*mut c_void) -> *mut c_void,
        argument: *mut c_void,
    ) -> c_int {
        // Linux rounds a small stack up by more than this.
        const LEAST_STACK_SIZE: usize = 64 << 10;
        let size = attributes.cast::<usize>().as_ref().map_or(DEFAULT_STACK_SIZE, |&size| size);
        let argument = argument.expose_provenance();
        let builder = Builder::new().stack_limit(size.max(LEAST_STACK_SIZE));
        match for_libc::start_thread(builder, move || start(argument as *mut c_void).expose_provenance()) {
            Ok(handle) => thread.write(Box::into_raw(Box::new(handle)) as pthread_t),
            Err(SpawnError::InvalidStackLimit(_)) => return libc::EINVAL,
            Err(_) => return libc::EAGAIN,
        }
        0
    }

    fn pthread_join(thread: pthread_t, result: *mut *mut c_void) -> c_int {
        let value = Box::from_raw(thread as *mut Thread).join() as *mut c_void;
        result.as_mut().into_iter().for_each(|result| *result = value);
        0
    }

    fn pthread_detach(thread: pthread_t) -> c_int {
        drop(Box::from_raw(thread as *mut Thread));
        0
    }

    /// It tells threads apart, and is odd, so that it is never taken for one that can be joined.
    fn pthread_self() -> pthread_t {
        (2 * runtime::goroutine_id() + 1) as pthread_t
    }

    fn gettid() -> pid_t {
        runtime::goroutine_id() as pid_t
    }

    fn pthread_setname_np(thread: pthread_t, name: *const c_char) -> c_int {
        if thread != pthread_self() {
            return libc::ENOSYS;
        }
        // `std` cuts a name to Linux's 15 bytes, and keeps the whole.
        let (given, own) = (CStr::from_ptr(name).to_string_lossy(), std::thread::current());
        let is_whole = |whole: &&str| whole.as_bytes().starts_with(CStr::from_ptr(name).to_bytes());
        for_libc::set_name(own.name().filter(is_whole).unwrap_or(&given));
        0
    }

    fn sched_yield() -> c_int {
        runtime::gosched();
        0
    }

    /// As many threads run at once as there are Ps.
    fn sched_getaffinity(_: pid_t, size: usize, set: *mut cpu_set_t) -> c_int {
        if size < size_of::<cpu_set_t>() {
            return c(Err(Errno(libc::EINVAL)));
        }
        set.cast::<u8>().write_bytes(0, size);
        (0..runtime::gomaxprocs(0)).for_each(|core| libc::CPU_SET(core, &mut *set));
        0
    }
}
