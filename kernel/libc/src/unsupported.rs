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
    chroot execvp fork kill pipe pipe2 raise setgid setgroups setpgid setsid setuid sigaddset sigaltstack
    sigemptyset waitid waitpid mmap mprotect munmap gethostname getppid
}
// Files.
unsupported! { |minus_one| minus_one =>
    chdir chown fchown lchown mkfifo preadv pwritev chmod close closedir dirfd dup dup2 fchmod fcntl fdatasync flock fstat fstatat fsync ftruncate
    futimens ioctl linkat lseek lstat mkdir open openat pread pwrite readlink rename rmdir sendfile splice
    stat symlink unlink unlinkat utimensat
}
// Sockets.
unsupported! { |minus_one| minus_one =>
    accept4 bind connect getpeername getsockname getsockopt listen recv recvfrom recvmsg send sendmsg sendto
    setsockopt shutdown socket socketpair
}
unsupported! { |_| 0 => dlsym fdopendir getcwd opendir readdir realpath }
unsupported! { |_| libc::ENOSYS as isize =>
    getpwuid_r posix_spawn_file_actions_addchdir_np posix_spawn_file_actions_adddup2 posix_spawn_file_actions_destroy posix_spawn_file_actions_init
    posix_spawnattr_destroy posix_spawnattr_init posix_spawnattr_setflags posix_spawnattr_setpgroup
    posix_spawnattr_setsigdefault posix_spawnp pthread_attr_getguardsize pthread_attr_getstack pthread_getattr_np
}

export! {
    fn getaddrinfo() -> libc::c_int {
        c::<isize>(Err(Errno(libc::ENOSYS)));
        libc::EAI_SYSTEM
    }

    /// Nothing is ever given that it could free.
    fn freeaddrinfo() {}

    fn gai_strerror() -> *const libc::c_char {
        c"Not supported on Burrow".as_ptr()
    }

    /// The program is the only user that there is.
    fn getuid() -> libc::uid_t {
        0
    }
}
