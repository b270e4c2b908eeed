//! A log of records that survives a crash at any moment.
//!
//! The first sector says which half of the rest holds the log. Each record there follows its length
//! and a checksum that covers all the records before it, so the log ends where a write was torn. A
//! log that fills its half is replaced by a shorter one in the other.

use alloc::vec;
use alloc::vec::Vec;
use burrow::disk::Disk;
use burrow::io::{Error, ErrorKind, Result};
use burrow::random;

const MAGIC: u64 = u64::from_le_bytes(*b"burrowkv");
const FIRST_SECTOR: u64 = 512;
/// A length and a checksum.
const RECORD_HEADER: u64 = 16;
const LEAST_DISK: u64 = 64 << 10;

pub struct Log {
    disk: Disk,
    /// 0 or 1.
    half: u64,
    /// Where in its half the next record goes.
    end: u64,
    checksum: u64,
}

impl Log {
    /// Opens the log, or starts one on a blank disk. `replay` gets each record.
    pub fn open(disk: Disk, mut replay: impl FnMut(&[u8])) -> Result<Self> {
        if disk.len() < LEAST_DISK {
            return Err(Error::other("the disk must have at least 64 KiB"));
        }
        let mut first_sector = [0; FIRST_SECTOR as usize];
        disk.read_at(&mut first_sector, 0)?;
        let [magic, half, checksum] = numbers(&first_sector);
        let mut log = Self { disk, half, end: 0, checksum };
        if first_sector == [0; _] {
            return log.replace(&[]).map(|()| log);
        } else if magic != MAGIC || half > 1 {
            return Err(Error::new(ErrorKind::InvalidData, "this disk holds something else"));
        }
        while let Some(record) = log.read_next()? {
            replay(&record);
        }
        Ok(log)
    }

    /// The length of the longest record that would fit.
    pub fn room(&self) -> usize {
        self.half_size().saturating_sub(self.end + RECORD_HEADER) as usize
    }

    /// Adds a record. It is safe once this returns.
    pub fn append(&mut self, record: &[u8]) -> Result<()> {
        if record.len() >= self.room() {
            return Err(Error::other("the disk is full"));
        }
        let checksum = checksum(self.checksum, record);
        let header = [record.len() as u64, checksum].map(u64::to_le_bytes);
        self.disk.write_at(&[header.as_flattened(), record].concat(), self.place())?;
        self.disk.flush()?;
        self.advance(record, checksum);
        Ok(())
    }

    /// Makes `record` the only one. The old log stands until the new one is safe.
    pub fn replace(&mut self, record: &[u8]) -> Result<()> {
        // With a new beginning for the checksums, no old record passes for a new one.
        let mut salt = [0; 8];
        random::fill(&mut salt);
        let (half, checksum) = (1 - self.half, u64::from_le_bytes(salt));
        let mut new = Self { disk: self.disk.clone(), half, end: 0, checksum };
        new.append(record)?;
        let switched =
            self.disk.write_at([MAGIC, half, checksum].map(u64::to_le_bytes).as_flattened(), 0);
        // If that fails, nobody knows which log counts, and so no more may be acknowledged.
        switched.and_then(|()| self.disk.flush()).expect("cannot switch to the new log");
        *self = new;
        Ok(())
    }

    fn read_next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut header = [0; RECORD_HEADER as usize];
        if self.room() > 0 {
            self.disk.read_at(&mut header, self.place())?;
        }
        let [length, expected] = numbers(&header);
        if length >= self.room() as u64 {
            return Ok(None);
        }
        let mut record = vec![0; length as usize];
        self.disk.read_at(&mut record, self.place() + RECORD_HEADER)?;
        let is_whole = checksum(self.checksum, &record) == expected;
        Ok(is_whole.then_some(record).inspect(|record| self.advance(record, expected)))
    }

    fn advance(&mut self, record: &[u8], checksum: u64) {
        (self.end, self.checksum) = (self.end + RECORD_HEADER + record.len() as u64, checksum);
    }

    fn half_size(&self) -> u64 {
        (self.disk.len() - FIRST_SECTOR) / 2
    }

    /// Where on the disk the next record goes.
    pub fn place(&self) -> u64 {
        FIRST_SECTOR + self.half * self.half_size() + self.end
    }
}

fn numbers<const N: usize>(bytes: &[u8]) -> [u64; N] {
    core::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
}

/// FNV-1a, going on from the checksum before.
fn checksum(before: u64, record: &[u8]) -> u64 {
    const PRIME: u64 = 0x100_0000_01b3;
    let bytes = (record.len() as u64).to_le_bytes().into_iter().chain(record.iter().copied());
    bytes.fold(before, |sum, byte| (sum ^ u64::from(byte)).wrapping_mul(PRIME))
}
