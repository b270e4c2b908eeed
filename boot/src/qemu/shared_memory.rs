//! Memory that the guest and this process both see. It outlives the guest, however that ends.

use std::{fs::File, io, os::fd::AsRawFd, process::Command};

/// It is a file with no name, so nothing is left behind even if we are killed.
pub struct SharedMemory {
    pub file: File,
    len: usize,
}

impl SharedMemory {
    /// `len` zeros. The guest tells one use from another by that size.
    pub fn new(len: usize) -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        file.set_len(len as u64)?;
        Ok(Self { file, len })
    }

    /// Gives it to the guest, as BAR 2 of PCI device 1af4:1110.
    pub fn attach(&self, qemu: &mut Command, id: &str) -> io::Result<()> {
        let file = self.file.try_clone()?;
        let (len, path) = (self.len, format!("/dev/fd/{}", file.as_raw_fd()));
        super::hand_over(qemu, file.into());
        qemu.arg("-object")
            .arg(format!("memory-backend-file,id={id},share=on,size={len},mem-path={path}"));
        qemu.arg("-device").arg(format!("ivshmem-plain,memdev={id}"));
        Ok(())
    }
}
