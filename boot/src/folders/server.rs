//! Does the guest's calls on the host's files.
//!
//! The guest is not trusted. Each path is walked one name at a time from its folder, following no
//! symbolic link and no `..`, so nothing outside the folder can be reached.

use std::{collections::HashMap, os::fd::OwnedFd};

use burrow_abi::{
    files::{self, Handle, MAX_DATA, Path, Reply, Request},
    shared_console::Call,
};
use rustix::{
    fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat},
    io::{self, Errno, Result},
};

use super::Folder;

/// Without the last, to open a named pipe would wait for its other end.
const SAFELY: OFlags =
    OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NOCTTY).union(OFlags::NONBLOCK);
/// The start of the year 2000, when every seeded run begins.
const SEEDED_TIME: u64 = 946_684_800_000_000_000;

pub struct Server {
    folders: Vec<Folder>,
    /// By the number of the folder, too, so that no handle escapes its folder's `:ro`.
    open: HashMap<(usize, Handle), OwnedFd>,
    next_handle: Handle,
    is_seeded: bool,
}

/// The folder that holds the last name of `path`, and that name.
fn parent<'a>(folder: &Folder, path: Path<'a>) -> Result<(OwnedFd, &'a [u8])> {
    let mut names: Vec<_> =
        path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()).collect();
    if names.contains(&&b".."[..]) {
        return Err(Errno::ACCESS);
    }
    let last = names.pop().unwrap_or(b".");
    let descend =
        |above: OwnedFd, name| fs::openat(above, name, SAFELY | OFlags::DIRECTORY, Mode::empty());
    Ok((names.into_iter().try_fold(io::fcntl_dupfd_cloexec(&folder.root, 0)?, descend)?, last))
}

/// It opens only files and folders, and no device or socket of the host.
fn open(folder: &Folder, path: Path, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
    let (above, name) = parent(folder, path)?;
    let kind = fs::statat(&above, name, AtFlags::SYMLINK_NOFOLLOW)
        .map(|it| FileType::from_raw_mode(it.st_mode));
    match kind {
        Ok(FileType::RegularFile | FileType::Directory | FileType::Symlink) | Err(_) => {
            fs::openat(above, name, flags | SAFELY, mode)
        }
        Ok(_) => Err(Errno::ACCESS),
    }
}

/// The guest may not make a program that runs as this user.
fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode((mode & 0o777) as _)
}

fn list(folder: &Folder, path: Path, skip: usize, data: &mut [u8]) -> Result<Reply> {
    let entries = Dir::new(open(folder, path, OFlags::DIRECTORY, Mode::empty())?)?
        .collect::<Result<Vec<_>>>()?;
    let mut names: Vec<_> = entries
        .iter()
        .map(|it| it.file_name().to_bytes())
        .filter(|&name| name != b"." && name != b"..")
        .collect();
    names.sort();
    Ok(files::list(names.into_iter().skip(skip), data))
}

impl Server {
    pub fn new(folders: Vec<Folder>, is_seeded: bool) -> Self {
        Self { folders, open: HashMap::new(), next_handle: 0, is_seeded }
    }

    pub fn answer(&mut self, call: &mut Call) {
        // The guest could change the original between a check and its use.
        let request = call.request;
        let request = files::decode(&request).ok_or(Errno::INVAL);
        let reply =
            request.and_then(|(folder, request)| self.perform(folder, request, &mut call.data));
        call.reply =
            reply.unwrap_or_else(|error| Reply { error: error.raw_os_error(), ..Reply::default() });
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between hosts")]
    fn describe(&self, stat: Stat) -> Reply {
        let modified = (stat.st_mtime.max(0) as u64)
            .saturating_mul(1_000_000_000)
            .saturating_add(stat.st_mtime_nsec as u64);
        Reply {
            mode: stat.st_mode as u32,
            inode: stat.st_ino as u64,
            links: stat.st_nlink as u64,
            modified: if self.is_seeded { SEEDED_TIME } else { modified },
            ..Reply::of(stat.st_size as usize)
        }
    }

    fn perform(&mut self, number: usize, request: Request, data: &mut [u8]) -> Result<Reply> {
        let folder = self.folders.get(number).ok_or(Errno::INVAL)?;
        if folder.is_read_only && request.changes_something() {
            return Err(Errno::ROFS);
        }
        let (at, file) = (
            |path| parent(folder, path),
            |handle| self.open.get(&(number, handle)).ok_or(Errno::BADF),
        );
        match request {
            Request::Stat(path) => {
                let (above, name) = at(path)?;
                return Ok(self.describe(fs::statat(above, name, AtFlags::SYMLINK_NOFOLLOW)?));
            }
            Request::Open { path, flags, mode } => {
                let allowed = OFlags::RWMODE
                    | OFlags::CREATE
                    | OFlags::EXCL
                    | OFlags::TRUNC
                    | OFlags::APPEND
                    | OFlags::DIRECTORY
                    | OFlags::SYNC;
                let file = open(
                    folder,
                    path,
                    OFlags::from_bits_truncate(flags as _) & allowed,
                    permissions(mode),
                )?;
                self.next_handle = self.next_handle.wrapping_add(1);
                self.open.insert((number, self.next_handle), file);
                return Ok(Reply::of(self.next_handle as usize));
            }
            Request::List { path, skip } => return list(folder, path, skip, data),
            Request::ReadLink(path) => {
                let (above, name) = at(path)?;
                return fs::readlinkat_raw(above, name, data).map(Reply::of);
            }
            Request::MakeFolder(path, mode) => {
                at(path).and_then(|(above, name)| fs::mkdirat(above, name, permissions(mode)))?
            }
            Request::MakeLink { path, target } => {
                at(path).and_then(|(above, name)| fs::symlinkat(target, above, name))?
            }
            Request::HardLink { from, to } => {
                let (from, to) = (at(from)?, at(to)?);
                fs::linkat(from.0, from.1, to.0, to.1, AtFlags::empty())?;
            }
            Request::Rename { from, to } => {
                let (from, to) = (at(from)?, at(to)?);
                fs::renameat(from.0, from.1, to.0, to.1)?;
            }
            Request::Remove { path, is_folder } => {
                let (above, name) = at(path)?;
                fs::unlinkat(
                    above,
                    name,
                    if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() },
                )?;
            }
            Request::SetMode(path, mode) => {
                fs::fchmod(open(folder, path, OFlags::RDONLY, Mode::empty())?, permissions(mode))?
            }

            Request::Close(handle) => _ = self.open.remove(&(number, handle)),
            Request::StatOpen(handle) => return Ok(self.describe(fs::fstat(file(handle)?)?)),
            Request::Read { file: handle, offset, len } => {
                return io::pread(file(handle)?, &mut data[..len.min(MAX_DATA)], offset)
                    .map(Reply::of);
            }
            Request::Write { file: handle, offset, len } => {
                return io::pwrite(file(handle)?, &data[..len.min(MAX_DATA)], offset)
                    .map(Reply::of);
            }
            Request::SetLen(handle, len) => fs::ftruncate(file(handle)?, len)?,
            Request::SetOpenMode(handle, mode) => fs::fchmod(file(handle)?, permissions(mode))?,
            Request::Sync(handle) => fs::fsync(file(handle)?)?,
        }
        Ok(Reply::default())
    }
}
