//! Prints the notes on a disk, and then adds each line of standard input to them.
//!
//!     truncate -s 1M notes.img
//!     echo "buy milk" | burrow run notes --disk notes.img

use burrow::{disk::Disk, io};

/// The disk starts with the length of the text, which follows.
const TEXT_START: u64 = 8;

fn main() -> io::Result<()> {
    let disk = Disk::open(0)?;
    let mut header = [0; TEXT_START as usize];
    disk.read_at(&mut header, 0)?;
    let mut length = u64::from_le_bytes(header);
    if length > disk.len() - TEXT_START {
        return Err(io::Error::other("this disk holds something other than notes"));
    }
    let mut text = vec![0; length as usize];
    disk.read_at(&mut text, TEXT_START)?;
    print!("{}", String::from_utf8_lossy(&text));

    for line in io::stdin().lines() {
        let note = line? + "\n";
        // The note is safe before the length says that it is there, so a crash tears nothing.
        disk.write_at(note.as_bytes(), TEXT_START + length)?;
        disk.flush()?;
        length += note.len() as u64;
        disk.write_at(&length.to_le_bytes(), 0)?;
        disk.flush()?;
    }
    Ok(())
}
