//! Checks a `--disk`. The guest gets its bytes as they are, so a file that is really something else
//! would be misread, and ruined by the first write.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::Result;

use crate::{shell, status::bail_usage};

const SECTOR_BYTES: u64 = 512;
/// How much is read at each end.
const SAMPLE_BYTES: u64 = 64 << 10;

/// QEMU's other formats: the name, and a signature with its offset.
const FORMATS: [(&str, usize, &[u8]); 6] = [
    ("qcow2", 0, b"QFI\xfb"),
    ("QED", 0, b"QED\0"),
    ("VDI", 64, b"\x7f\x10\xda\xbe"),
    ("VHD", 0, b"conectix"),
    ("VHDX", 0, b"vhdxfile"),
    ("VMDK", 0, b"KDMV"),
];

pub fn check(path: &Path) -> Result<()> {
    let (name, word) = (path.display(), shell::join([path]));
    let (size, [head, tail]) = match sample(path) {
        Ok(sample) => sample,
        Err(error) => bail_usage!("cannot open the disk {name}: {error}"),
    };
    let has =
        |offset, signature| head.get(offset..).is_some_and(|it: &[u8]| it.starts_with(signature));
    if let Some((format, ..)) =
        FORMATS.iter().find(|&&(_, offset, signature)| has(offset, signature))
    {
        bail_usage!(
            "{name} is a {format} image, and a disk is raw bytes: run `qemu-img convert -O raw {word} disk.img`"
        );
    }
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    if head.contains(&b'\n') && head.iter().chain(&tail).all(is_text) {
        bail_usage!(
            "{name} is a text file, and not a disk: give it to the program on standard input, as in \
             `< {word}`. If it is a disk that is full of text, run `truncate -s +1 {word}; truncate -s %512 {word}`"
        );
    }
    if !size.is_multiple_of(SECTOR_BYTES) {
        bail_usage!(
            "{name} has {size} bytes, and a disk is whole sectors of {SECTOR_BYTES}: to pad it with \
             zeros, run `truncate -s %{SECTOR_BYTES} {word}`"
        );
    }
    Ok(())
}

/// The size, and the bytes at each end.
fn sample(path: &Path) -> io::Result<(u64, [Vec<u8>; 2])> {
    let mut file = File::options().read(true).write(true).open(path)?;
    // A block device has no size in its metadata.
    let size = file.seek(SeekFrom::End(0))?;
    let length = size.min(SAMPLE_BYTES);
    let mut ends = [(); 2].map(|()| vec![0; length as usize]);
    file.read_exact_at(&mut ends[0], 0)?;
    file.read_exact_at(&mut ends[1], size - length)?;
    Ok((size, ends))
}
