//! The files that QEMU boots: an ELF file for a direct boot, or a disk image for a firmware.

mod disk;
pub mod elf;

use std::{fs, io::Write};

use anyhow::{Context, Result};
use burrow_abi::boot::{self, Entry};
use tempfile::{NamedTempFile, TempPath};

use crate::{compile::Executable, output::Kind, qemu::Boot};

pub const KIND: Kind = Kind {
    name: "a boot image from `burrow build`",
    recognises: |file| elf::is_one(file.buffer()) || disk::is_one(file.buffer()),
};

/// A deployed disk image goes on past its partitions, with the ELF file that has the debug
/// information. Then come zeros up to a sector's end, that file's offset, and this.
const TRAILER: &[u8; 8] = b"burrowdb";
const SECTOR_SIZE: usize = 512;

/// Builds the bootloader now, if `boot` needs one and the cache does not have it.
pub fn prepare(boot: Boot) -> Result<()> {
    match boot {
        Boot::Direct => Ok(()),
        Boot::Disk(firmware) => disk::prepare(firmware),
    }
}

/// A file that boots `executable` and hands it the boot record.
pub fn temporary(boot: Boot, executable: &Executable, record: &str) -> Result<TempPath> {
    let mut kernel = NamedTempFile::with_prefix("burrow-")?;
    let mut file = executable.stripped()?;
    if boot::entries(record).any(|entry| matches!(entry, Entry::Trace | Entry::Chaos)) {
        elf::enable_tracepoints(&mut file)?;
    }
    kernel.write_all(&elf::finish(file, record)?)?;
    match boot {
        Boot::Direct => Ok(kernel.into_temp_path()),
        Boot::Disk(firmware) => disk::make(firmware, kernel.path()),
    }
}

/// Like [`temporary`], with what `burrow symbolize` needs. None of that is loaded into the guest.
pub fn deployed(boot: Boot, executable: &Executable, record: &str) -> Result<Vec<u8>> {
    let id = blake3::hash(&executable.stripped()?).to_hex();
    let record = format!("{record}{}", Entry::Image(&id[..12]));
    let debuggable = elf::finish(executable.with_lines()?, &record)?;
    if boot == Boot::Direct {
        return Ok(debuggable);
    }
    let mut image = fs::read(temporary(boot, executable, &record)?)?;
    let trailer = [(image.len() as u64).to_le_bytes(), *TRAILER].concat();
    image.extend(debuggable);
    image.resize((image.len() + trailer.len()).next_multiple_of(SECTOR_SIZE) - trailer.len(), 0);
    image.extend(trailer);
    Ok(image)
}

/// The ELF file with debug information in a [`deployed`] image.
pub fn debuggable(image: &[u8]) -> Result<&[u8]> {
    let appended = || {
        let (rest, offset) = image.strip_suffix(TRAILER)?.split_last_chunk()?;
        rest.get(u64::from_le_bytes(*offset) as usize..)
    };
    let file = appended().unwrap_or(image);
    elf::is_one(file)
        .then_some(file)
        .context("it is no whole image from this release's `burrow build`")
}
