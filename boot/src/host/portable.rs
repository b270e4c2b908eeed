//! Any other Unix, such as macOS.

use std::{
    io::{self, ErrorKind},
    net::TcpStream,
    os::{fd::RawFd, unix::process::CommandExt},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use rustix::process::Pid;

/// QEMU builds the device `ivshmem` only on Linux.
pub const SHARES_MEMORY: bool = false;

pub fn has_kvm() -> bool {
    false
}

pub fn borrow_socket(_: Pid, _: RawFd) -> io::Result<TcpStream> {
    Err(ErrorKind::Unsupported.into())
}

pub fn reset(_: TcpStream) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// Has the child killed when this process ends, however it does.
pub fn tie_to_parent(command: &mut Command, _signal: i32) {
    static WATCHDOG: LazyLock<Child> = LazyLock::new(watchdog);
    command.process_group(WATCHDOG.id() as i32);
}

/// Leads a new group of processes, and kills it once its own input is closed.
fn watchdog() -> Child {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read -r line; kill -s KILL 0"]).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.spawn().expect("every Unix has a shell")
}

#[test]
fn the_watchdog_kills_its_group_when_its_input_closes() {
    use std::os::unix::process::ExitStatusExt;
    let mut watchdog = watchdog();
    let mut child =
        Command::new("sleep").arg("60").process_group(watchdog.id() as i32).spawn().unwrap();
    assert!(child.try_wait().unwrap().is_none());
    watchdog.wait().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
}
