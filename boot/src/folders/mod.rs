//! `--dir`: lets the guest use folders of the host, by answering the calls of [`burrow_abi::files`].

mod folder;
mod server;

use std::{io::Read, os::unix::net::UnixStream, process::Command, sync::Arc, thread};

use anyhow::Result;
use burrow_abi::files::{DOORBELL, SEEDED_RINGS};
use rustix::net::{RecvFlags, recv, sockopt::set_socket_send_buffer_size};

use crate::qemu::{self, Control};
pub use folder::Folder;
use server::Server;

/// The answerer for one guest.
pub struct Service {
    server: Server,
    doorbell: UnixStream,
    is_seeded: bool,
}

impl Service {
    /// Gives the machine its doorbell, if there are any folders.
    pub fn attach(qemu: &mut Command, folders: &[Folder], is_seeded: bool) -> Result<Option<Self>> {
        if folders.is_empty() {
            return Ok(None);
        }
        let (doorbell, theirs) = UnixStream::pair()?;
        // The least that Linux allows holds six rings.
        set_socket_send_buffer_size(&theirs, 0)?;
        qemu::attach_socket(qemu, "id=doorbell", theirs.into());
        qemu.arg("-device").arg(format!("isa-debugcon,iobase={DOORBELL:#x},chardev=doorbell"));
        Ok(Some(Self { server: Server::new(folders.into(), is_seeded), doorbell, is_seeded }))
    }

    /// Answers calls until QEMU ends.
    pub fn start(mut self, control: Arc<Control>) {
        thread::spawn(move || -> Result<()> {
            while let (_, 1..) =
                rustix::io::retry_on_intr(|| recv(&self.doorbell, &mut [0], RecvFlags::PEEK))?
            {
                control.answer_call(|call| self.server.answer(call), !self.is_seeded)?;
                self.doorbell.read_exact(
                    &mut [0; SEEDED_RINGS][..if self.is_seeded { SEEDED_RINGS } else { 1 }],
                )?;
            }
            Ok(())
        });
    }
}
