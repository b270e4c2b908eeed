//! `--gdb`: holds the machine at its first instruction until a debugger lets it go.

use std::{
    fs::Permissions,
    os::unix::{fs::PermissionsExt, net::UnixListener},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{qemu, shell};

/// Has QEMU wait for gdb, and says how to attach. The socket lasts as long as the folder returned.
pub fn attach(qemu: &mut Command, symbols: &Path) -> Result<TempDir> {
    // Whoever can connect controls the guest.
    let folder = tempfile::Builder::new()
        .prefix("burrow-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()?;
    let socket = folder.path().join("gdb");
    // Listening here makes the command good from the moment that it is printed.
    let listener = UnixListener::bind(&socket)
        .with_context(|| format!("cannot listen on {}", socket.display()))?;
    qemu::attach_socket(qemu, "id=gdb,server=on,wait=off", listener.into());
    qemu.args(["-gdb", "chardev:gdb", "-S"]);

    let connect = format!("target remote {}", socket.display());
    // Until the kernel is loaded and mapped, only a hardware breakpoint can be set in it.
    let steps = [&connect, "thbreak start_burrow", "continue"];
    eprintln!(
        "burrow: waiting for a debugger. In another terminal, run:\ngdb -q {} {}",
        shell::join([symbols]),
        shell::join(steps.into_iter().flat_map(|step| ["-ex", step])),
    );
    Ok(folder)
}
