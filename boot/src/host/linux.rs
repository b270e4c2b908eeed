//! Linux, also under WSL 2.

use std::{
    fs::{self, File},
    io,
    net::TcpStream,
    os::fd::RawFd,
    os::unix::process::{CommandExt, parent_id},
    process::Command,
};

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// Whether QEMU has the device `ivshmem`.
pub const SHARES_MEMORY: bool = true;

/// In some virtual machines `/dev/kvm` opens although the processor offers no virtualisation, and a
/// guest there hangs.
pub fn has_kvm() -> bool {
    let processor = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let virtualises = processor.split_whitespace().any(|flag| flag == "vmx" || flag == "svm");
    virtualises && File::options().read(true).write(true).open("/dev/kvm").is_ok()
}

/// A copy of a socket of a child process.
pub fn borrow_socket(child: Pid, fd: RawFd) -> io::Result<TcpStream> {
    let child = pidfd_open(child, PidfdFlags::empty())?;
    Ok(pidfd_getfd(child, fd, PidfdGetfdFlags::empty())?.into())
}

/// Resets the connection, though others have it open too.
pub fn reset(socket: TcpStream) -> io::Result<()> {
    Ok(rustix::net::connect_unspec(socket)?)
}

/// Has the child get `signal` when the thread that spawns it ends.
pub fn tie_to_parent(command: &mut Command, signal: i32) {
    let parent = std::process::id();
    let ask_for_signal = move || {
        // SAFETY: the call takes only numbers and touches no memory.
        let refused = unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal) != 0 };
        // The parent may have died before the request.
        if refused || parent_id() != parent {
            return Err(io::ErrorKind::Other.into());
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls and does not allocate, so it is safe after `fork`.
    unsafe { command.pre_exec(ask_for_signal) };
}
