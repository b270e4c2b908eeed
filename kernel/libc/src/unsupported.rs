//! The functions that programs link but that cannot work here. Each fails with `ENOSYS`, which `std`
//! reports as `ErrorKind::Unsupported`.

use crate::errno::{Errno, c};

/// Each takes any arguments, and returns what its kind of function returns for a failure.
macro_rules! unsupported {
    ($failure:expr => $($name:ident)*) => {
        export! {$(fn $name() -> isize { $failure(c::<isize>(Err(Errno(libc::ENOSYS)))) })*}
    };
}

// Processes, signals and users.
unsupported! { |minus_one| minus_one =>
    chroot execvp fork gethostname getppid kill mmap mprotect munmap raise setgid setgroups setpgid
    setrlimit setsid setuid sigaddset sigaltstack sigemptyset waitid waitpid
}
// Files.
unsupported! { |minus_one| minus_one =>
    chown dup2 fchown flock futimens lchown mkfifo preadv pwritev sendfile splice utimensat
}
unsupported! { |minus_one| minus_one => recvmsg sendmsg }
unsupported! { |_| 0 => dlsym }
unsupported! { |_| libc::ENOSYS as isize =>
    getpwuid_r posix_spawn_file_actions_addchdir_np posix_spawn_file_actions_adddup2
    posix_spawn_file_actions_destroy posix_spawn_file_actions_init posix_spawnattr_destroy
    posix_spawnattr_init posix_spawnattr_setflags posix_spawnattr_setpgroup
    posix_spawnattr_setsigdefault posix_spawnp pthread_attr_getguardsize pthread_attr_getstack
    pthread_getattr_np
}

export! {
    /// The program is the only user that there is.
    fn getuid() -> libc::uid_t {
        0
    }

    /// Linux's highest signal. tokio sizes a table by it, even if it never takes a signal.
    fn __libc_current_sigrtmax() -> libc::c_int {
        64
    }

    /// The handlers would run at a `fork`, and there never is one.
    fn pthread_atfork() -> libc::c_int {
        0
    }
}
