//! Disks, as attached with `burrow run --disk FILE`.
//!
//! Each access is a blocking call, as file I/O is in Go: the M sleeps until the device's
//! interrupt, and other goroutines get its P.
//!
//! ```
//! let disk = burrow::disk::Disk::open(0)?;
//! disk.write_at(b"hello", 1000)?;
//! disk.flush()?;
//!
//! let mut word = [0; 5];
//! disk.read_at(&mut word, 1000)?;
//! assert_eq!(&word, b"hello");
//! ```
#![deny(unsafe_code)]

use crate::chan::{self, Receiver, Sender};
use crate::drivers::block::{self, BlockDevice, MAX_IN_FLIGHT, SECTOR_SIZE};
use crate::drivers::dma::{self, Buffer};
use crate::io::{Error, ErrorKind, Result};
use crate::sync::{Condvar, LazyLock, Mutex};
use alloc::format;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

/// The most bytes in one request.
const MAX_REQUEST: usize = 1 << 20;
const SECTOR: u64 = SECTOR_SIZE as u64;

/// A disk: a fixed number of bytes, which any number of goroutines may read and write at once.
#[derive(Clone)]
pub struct Disk(&'static Drive);

struct Drive {
    device: BlockDevice,
    serial_number: Vec<u8>,
    /// Holds one message for each request in flight. Those who wait for room wait as goroutines,
    /// so a crowd of them cannot use up the Ms.
    in_flight: (Sender<()>, Receiver<()>),
    /// The sectors that are being written.
    writing: Mutex<Vec<Range<u64>>>,
    written: Condvar,
}

static DRIVES: LazyLock<Vec<Result<Drive>>> =
    LazyLock::new(|| block::start_all().into_iter().map(|device| Drive::new(device?)).collect());

impl Disk {
    /// The disk of the `index`th `--disk`, from 0. A disk may be opened any number of times.
    ///
    /// # Errors
    /// [`NotFound`](ErrorKind::NotFound) if there is none. The boot disk does not count.
    pub fn open(index: usize) -> Result<Self> {
        let serial_number = format!("burrow{index}");
        let mut drives_in_order = DRIVES.iter().flatten();
        let found = drives_in_order.find(|drive| drive.serial_number == serial_number.as_bytes());
        found.map(Self).ok_or_else(|| {
            let failure = DRIVES.iter().find_map(|drive| drive.as_ref().err());
            let advice = failure.map_or("attach one with --disk FILE".into(), |it| format!("{it}"));
            Error::new(ErrorKind::NotFound, format!("there is no disk {index}: {advice}"))
        })
    }

    /// The size in bytes, which is a multiple of 512.
    pub fn len(&self) -> u64 {
        self.0.device.sectors * SECTOR
    }

    /// Whether the size is 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Fills all of `buffer` with the bytes from `offset` on.
    ///
    /// # Errors
    /// [`InvalidInput`](ErrorKind::InvalidInput) if any of them is past the end, and
    /// [`Other`](ErrorKind::Other) if the device fails.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.transfer("read", offset, buffer.len(), dma::can_reach(buffer), |piece, copy| {
            let bytes = &mut buffer[piece.in_buffer];
            let Some(mut copy) = copy else {
                return self.0.device.read(piece.sectors.start, bytes);
            };
            self.0.device.read(piece.sectors.start, &mut copy)?;
            bytes.copy_from_slice(&copy[piece.in_sectors]);
            Ok(())
        })
    }

    /// Writes all of `buffer` from `offset` on. Writes to other bytes at the same time are not
    /// disturbed, even in the same sector. Only [`Self::flush`] makes it last.
    ///
    /// # Errors
    /// With nothing written, [`InvalidInput`](ErrorKind::InvalidInput) if any byte is past the end
    /// and [`PermissionDenied`](ErrorKind::PermissionDenied) if the disk is read-only.
    /// [`Other`](ErrorKind::Other) if the device fails, and then any part may have been written.
    pub fn write_at(&self, buffer: &[u8], offset: u64) -> Result<()> {
        self.transfer("write", offset, buffer.len(), dma::can_reach(buffer), |piece, copy| {
            self.0.write(&piece, &buffer[piece.in_buffer.clone()], copy)
        })
    }

    /// Waits until every write that has returned is on stable storage.
    pub fn flush(&self) -> Result<()> {
        let flushed = self.0.with_room(|| self.0.device.flush());
        flushed.map_err(|error| error.context(format_args!("cannot flush the disk")))
    }

    /// Cuts a transfer into requests, and runs `request` for each. That gets a buffer to copy
    /// through, unless the caller's bytes are whole sectors that the device can reach.
    fn transfer(
        &self,
        verb: &str,
        offset: u64,
        len: usize,
        is_reachable: bool,
        mut request: impl FnMut(Piece, Option<Buffer>) -> Result<()>,
    ) -> Result<()> {
        let failed =
            |error: Error| error.context(format_args!("cannot {verb} {len} bytes at {offset}"));
        if offset.checked_add(len as u64).is_none_or(|end| end > self.len()) {
            let message = format!("the disk has {} bytes", self.len());
            return Err(failed(Error::new(ErrorKind::InvalidInput, message)));
        }
        let (mut done, mut limit) = (0, MAX_REQUEST);
        while done < len {
            let piece = Piece::new(offset + done as u64, done..len, limit);
            let (size, end) = (piece.size(), piece.in_buffer.end);
            let needs_copy = !is_reachable || piece.in_sectors != (0..size);
            let step = || match needs_copy.then(|| Buffer::new(size)).transpose() {
                Ok(copy) => request(piece, copy).map(|()| done = end),
                // Free memory may be in scattered frames.
                Err(_) if limit > SECTOR_SIZE => {
                    limit = (limit / 2).next_multiple_of(SECTOR_SIZE);
                    Ok(())
                }
                Err(error) => Err(error),
            };
            self.0.with_room(step).map_err(failed)?;
        }
        Ok(())
    }
}

/// The part of a transfer that one request does.
struct Piece {
    sectors: Range<u64>,
    /// The caller's bytes, among those of the sectors.
    in_sectors: Range<usize>,
    in_buffer: Range<usize>,
}

impl Piece {
    /// As much of `remaining` as fits in `limit` bytes of sectors, from `offset` on the disk.
    fn new(offset: u64, remaining: Range<usize>, limit: usize) -> Self {
        let skipped = (offset % SECTOR) as usize;
        let len = remaining.len().min(limit - skipped);
        Self {
            sectors: offset / SECTOR..(offset + len as u64).div_ceil(SECTOR),
            in_sectors: skipped..skipped + len,
            in_buffer: remaining.start..remaining.start + len,
        }
    }

    fn size(&self) -> usize {
        self.in_sectors.end.next_multiple_of(SECTOR_SIZE)
    }
}

impl Drive {
    fn new(device: BlockDevice) -> Result<Self> {
        Ok(Self {
            serial_number: device.serial_number()?,
            device,
            in_flight: chan::bounded(MAX_IN_FLIGHT),
            writing: Mutex::default(),
            written: Condvar::new(),
        })
    }

    /// Runs `requests`, which makes one at a time, once the device has room for it.
    fn with_room<T>(&self, requests: impl FnOnce() -> T) -> T {
        self.in_flight.0.send(()).expect("the drive holds the receiver");
        crate::defer!(self.in_flight.1.recv());
        requests()
    }

    /// A device writes only whole sectors, so a write to part of one reads it first. No other write
    /// to that sector may come in between, or it would be undone.
    fn write(&self, piece: &Piece, bytes: &[u8], copy: Option<Buffer>) -> Result<()> {
        if self.device.is_read_only() {
            return Err(Error::new(ErrorKind::PermissionDenied, "the disk is read-only"));
        }
        let sectors = &piece.sectors;
        let overlaps = |other: &Range<u64>| other.start < sectors.end && sectors.start < other.end;
        self.written
            .wait_while(self.writing.lock(), |writing| writing.iter().any(overlaps))
            .push(sectors.clone());
        crate::defer! {
            self.writing.lock().retain(|other| other != sectors);
            self.written.notify_all();
        }
        let Some(mut copy) = copy else { return self.device.write(sectors.start, bytes) };
        if bytes.len() < copy.len() {
            self.device.read(sectors.start, &mut copy)?;
        }
        copy[piece.in_sectors.clone()].copy_from_slice(bytes);
        self.device.write(sectors.start, &copy)
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disk").field("len", &self.len()).finish_non_exhaustive()
    }
}
