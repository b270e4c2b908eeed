//! Makes a BIOS image quicker to load.
//!
//! For each cluster of a file, however small, the bootloader reads the allocation table and then
//! 16 KiB of the disk. Its own images have clusters of one or two sectors.

use std::{
    fs,
    io::{Cursor, Read, Write},
    path::Path,
};

use anyhow::Result;
use fatfs::{FileSystem, FormatVolumeOptions, FsOptions};
use mbrman::MBR;

const SECTOR_BYTES: u32 = 512;
/// The size of the bootloader's read buffer.
const CLUSTER_BYTES: u32 = 16 * 1024;
/// The first partition holds the bootloader's second stage.
const FAT_PARTITION: usize = 2;

/// Formats the image's file system again with large clusters, keeping its files.
pub fn enlarge(image: &Path) -> Result<()> {
    let mut disk = fs::read(image)?;
    let table = MBR::read_from(&mut Cursor::new(&disk), SECTOR_BYTES)?;
    let partition = &mut disk[(table[FAT_PARTITION].starting_lba * SECTOR_BYTES) as usize..];

    let old = FileSystem::new(Cursor::new(partition.to_vec()), FsOptions::new())?;
    partition.fill(0);
    let options = FormatVolumeOptions::new().bytes_per_cluster(CLUSTER_BYTES);
    fatfs::format_volume(Cursor::new(&mut *partition), options)?;
    let new = FileSystem::new(Cursor::new(partition), FsOptions::new())?;
    for entry in old.root_dir().iter() {
        let entry = entry?;
        let mut contents = Vec::new();
        entry.to_file().read_to_end(&mut contents)?;
        new.root_dir().create_file(&entry.file_name())?.write_all(&contents)?;
    }
    new.unmount()?;
    Ok(fs::write(image, disk)?)
}
