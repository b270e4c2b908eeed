//! An open file, and the calls on one.

use super::tree::{Mount, Place};
use crate::descriptor::{self, File};
use crate::errno::{Errno, Result, c, try_c};
use burrow::sync::Mutex;
use burrow_abi::files::{Handle, MAX_DATA, Reply, Request};
use libc::{c_int, c_void, mode_t, off_t, ssize_t};
use std::slice;
use std::sync::Arc;

/// The bits of a new file's mode that are left off.
pub const UMASK: mode_t = 0o022;

pub struct OpenFile {
    /// Where it was when it was opened.
    pub place: Place,
    mount: &'static Mount,
    handle: Handle,
    flags: c_int,
    position: Mutex<u64>,
}

impl OpenFile {
    pub fn open(place: Place, flags: c_int, mode: mode_t) -> Result<Self> {
        if flags & libc::O_TMPFILE == libc::O_TMPFILE || flags & libc::O_PATH != 0 {
            return Err(Errno(libc::EOPNOTSUPP));
        }
        // Without that flag, C passes no mode, and this is whatever a register held.
        let mode = if flags & libc::O_CREAT != 0 { mode & !UMASK } else { 0 };
        let handle = place.call(|path| Request::Open { path, flags, mode })?.number as Handle;
        Ok(Self { mount: place.mount(), place, handle, flags, position: Mutex::new(0) })
    }

    pub fn get(descriptor: c_int) -> Result<Arc<Self>> {
        descriptor::get_as(descriptor, libc::ESPIPE)
    }

    fn call(&self, request: impl FnOnce(Handle) -> Request<'static>) -> Result<Reply> {
        self.mount.call(request(self.handle))
    }

    fn refuse_if(&self, access: c_int) -> Result<()> {
        if self.flags & (libc::O_RDWR | libc::O_WRONLY) == access {
            Err(Errno(libc::EBADF))
        } else {
            Ok(())
        }
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.refuse_if(libc::O_WRONLY)?;
        in_pieces(buffer.len(), |start, len| {
            let request = Request::Read { file: self.handle, offset: offset + start as u64, len };
            self.mount.transfer(request, &[], &mut buffer[start..][..len])
        })
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<usize> {
        self.refuse_if(libc::O_RDONLY)?;
        in_pieces(bytes.len(), |start, len| {
            let request = Request::Write { file: self.handle, offset: offset + start as u64, len };
            self.mount.transfer(request, &bytes[start..][..len], &mut [])
        })
    }
}

/// A request holds only so much, but as on Linux, a call stops short only at the file's end or at an error.
fn in_pieces(
    total: usize,
    mut transfer: impl FnMut(usize, usize) -> Result<Reply>,
) -> Result<usize> {
    let mut done = 0;
    loop {
        let count = match transfer(done, MAX_DATA.min(total - done)) {
            Err(_) if done > 0 => 0,
            reply => reply?.number as usize,
        };
        done += count;
        if count < MAX_DATA || done == total {
            return Ok(done);
        }
    }
}

impl File for OpenFile {
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        let mut position = self.position.lock();
        self.read_at(buffer, *position).inspect(|&count| *position += count as u64)
    }

    fn write(&self, bytes: &[u8]) -> Result<usize> {
        let mut position = self.position.lock();
        let count = self.write_at(bytes, *position)?;
        *position = match self.flags & libc::O_APPEND {
            0 => *position + count as u64,
            _ => self.call(Request::StatOpen)?.number,
        };
        Ok(count)
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        _ = self.call(Request::Close);
    }
}

pub fn to_stat(mount: &Mount, reply: Reply) -> libc::stat {
    // SAFETY: it is all numbers.
    let mut stat: libc::stat = unsafe { std::mem::zeroed() };
    (stat.st_dev, stat.st_ino) = (mount.number as u64, reply.inode);
    (stat.st_mode, stat.st_nlink, stat.st_size) = (reply.mode, reply.links, reply.number as i64);
    (stat.st_blksize, stat.st_blocks) = (4096, reply.number.div_ceil(512) as i64);
    // Only the time of the last change is kept.
    let time = ((reply.modified / 1_000_000_000) as i64, (reply.modified % 1_000_000_000) as i64);
    [
        (stat.st_atime, stat.st_atime_nsec),
        (stat.st_mtime, stat.st_mtime_nsec),
        (stat.st_ctime, stat.st_ctime_nsec),
    ] = [time; 3];
    stat
}

fn unsigned(offset: off_t) -> Result<u64> {
    offset.try_into().map_err(|_| Errno(libc::EINVAL))
}

fn change(file: c_int, request: impl FnOnce(Handle) -> Request<'static>) -> c_int {
    c(OpenFile::get(file).and_then(|file| file.call(request)).map(|_| 0))
}

export! {
    fn pread(file: c_int, buffer: *mut c_void, len: usize, offset: off_t) -> ssize_t {
        try_c(|| Ok(OpenFile::get(file)?.read_at(slice::from_raw_parts_mut(buffer.cast(), len), unsigned(offset)?)? as ssize_t))
    }

    fn pwrite(file: c_int, bytes: *const c_void, len: usize, offset: off_t) -> ssize_t {
        try_c(|| Ok(OpenFile::get(file)?.write_at(slice::from_raw_parts(bytes.cast(), len), unsigned(offset)?)? as ssize_t))
    }

    fn lseek(file: c_int, offset: off_t, origin: c_int) -> off_t {
        try_c(|| {
            let file = OpenFile::get(file)?;
            let mut position = file.position.lock();
            let start = match origin {
                libc::SEEK_SET => 0,
                libc::SEEK_CUR => *position,
                libc::SEEK_END => file.call(Request::StatOpen)?.number,
                _ => return Err(Errno(libc::EINVAL)),
            };
            *position = unsigned((start as off_t).checked_add(offset).unwrap_or(-1))?;
            Ok(*position as off_t)
        })
    }

    fn fstat(file: c_int, stat: *mut libc::stat) -> c_int {
        try_c(|| {
            let file = descriptor::get_as::<OpenFile>(file, libc::ENOSYS)?;
            stat.write(to_stat(file.mount, file.call(Request::StatOpen)?));
            Ok(0)
        })
    }

    fn ftruncate(file: c_int, len: off_t) -> c_int {
        try_c(|| {
            let len = OpenFile::get(file)?.refuse_if(libc::O_RDONLY).and(unsigned(len))?;
            Ok(change(file, |handle| Request::SetLen(handle, len)))
        })
    }

    fn fchmod(file: c_int, mode: mode_t) -> c_int {
        change(file, |handle| Request::SetOpenMode(handle, mode))
    }

    fn fsync(file: c_int) -> c_int {
        change(file, Request::Sync)
    }

    fn fdatasync(file: c_int) -> c_int {
        fsync(file)
    }
}
