//! The calls that take a path.

use super::open_file::{OpenFile, UMASK, to_stat};
use super::tree::{CURRENT, Place};
use crate::errno::{Errno, Result, c, try_c};
use crate::{descriptor, memory};
use burrow_abi::files::{MAX_PATH, Request};
use libc::{AT_FDCWD, c_char, c_int, mode_t, ssize_t};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

/// Where `path` leads from the open folder `folder`.
///
/// # Safety
/// `path` must be a C string.
unsafe fn find(folder: c_int, path: *const c_char, follows_last: bool) -> Result<Place> {
    // SAFETY: the caller's promise.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    let start = match folder {
        _ if path.is_absolute() => "/".into(),
        AT_FDCWD => CURRENT.lock().clone(),
        _ => OpenFile::get(folder)?.place.0.clone(),
    };
    Place::find(start, path, follows_last)
}

/// Makes a call on two places, which must be in one file system.
fn call_on_both<'a>(
    from: &'a Place,
    to: &'a Place,
    request: fn(&'a [u8], &'a [u8]) -> Request<'a>,
) -> Result<c_int> {
    if from.mount().number != to.mount().number {
        return Err(Errno(libc::EXDEV));
    }
    from.call(|from| request(from, to.within())).map(|_| 0)
}

/// Writes `path` as a C string, in a new block if `buffer` is null.
///
/// # Safety
/// Otherwise it must have room for `size` bytes.
unsafe fn give(path: Result<&Path>, buffer: *mut c_char, size: usize) -> *mut c_char {
    let fits = |path: &&Path| buffer.is_null() || path.as_os_str().len() < size;
    let path = path.and_then(|path| Some(path).filter(fits).ok_or(Errno(libc::ERANGE)));
    let Ok(bytes) = path.map(|path| path.as_os_str().as_bytes()) else {
        c(path.map(|_| 0));
        return ptr::null_mut();
    };
    // SAFETY: either way there is room.
    unsafe {
        let buffer = if buffer.is_null() { memory::malloc(bytes.len() + 1).cast() } else { buffer };
        if !buffer.is_null() {
            buffer.copy_from(bytes.as_ptr().cast(), bytes.len());
            buffer.add(bytes.len()).write(0);
        }
        buffer
    }
}

export! {
    fn openat(folder: c_int, path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
        let follows_last = flags & (libc::O_NOFOLLOW | libc::O_EXCL) == 0;
        try_c(|| Ok(descriptor::open(Arc::new(OpenFile::open(find(folder, path, follows_last)?, flags, mode)?))))
    }

    fn open(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
        openat(AT_FDCWD, path, flags, mode)
    }

    fn fstatat(folder: c_int, path: *const c_char, stat: *mut libc::stat, flags: c_int) -> c_int {
        try_c(|| {
            let place = find(folder, path, flags & libc::AT_SYMLINK_NOFOLLOW == 0)?;
            stat.write(to_stat(place.mount(), place.call(Request::Stat)?));
            Ok(0)
        })
    }

    fn stat(path: *const c_char, stat: *mut libc::stat) -> c_int {
        fstatat(AT_FDCWD, path, stat, 0)
    }

    fn lstat(path: *const c_char, stat: *mut libc::stat) -> c_int {
        fstatat(AT_FDCWD, path, stat, libc::AT_SYMLINK_NOFOLLOW)
    }

    fn mkdir(path: *const c_char, mode: mode_t) -> c_int {
        try_c(|| {
            let place = find(AT_FDCWD, path, false)?;
            let made = place.call(|path| Request::MakeFolder(path, mode & !UMASK)).map(|_| 0);
            // That it is there already comes before any other objection.
            made.map_err(|error| if place.call(Request::Stat).is_ok() { Errno(libc::EEXIST) } else { error })
        })
    }

    fn unlinkat(folder: c_int, path: *const c_char, flags: c_int) -> c_int {
        let is_folder = flags & libc::AT_REMOVEDIR != 0;
        try_c(|| find(folder, path, false)?.call(|path| Request::Remove { path, is_folder }).map(|_| 0))
    }

    fn unlink(path: *const c_char) -> c_int {
        unlinkat(AT_FDCWD, path, 0)
    }

    fn rmdir(path: *const c_char) -> c_int {
        unlinkat(AT_FDCWD, path, libc::AT_REMOVEDIR)
    }

    fn renameat(from_folder: c_int, from: *const c_char, to_folder: c_int, to: *const c_char) -> c_int {
        try_c(|| call_on_both(&find(from_folder, from, false)?, &find(to_folder, to, false)?, |from, to| Request::Rename { from, to }))
    }

    fn rename(from: *const c_char, to: *const c_char) -> c_int {
        renameat(AT_FDCWD, from, AT_FDCWD, to)
    }

    fn linkat(from_folder: c_int, from: *const c_char, to_folder: c_int, to: *const c_char, flags: c_int) -> c_int {
        try_c(|| {
            let from = find(from_folder, from, flags & libc::AT_SYMLINK_FOLLOW != 0)?;
            call_on_both(&from, &find(to_folder, to, false)?, |from, to| Request::HardLink { from, to })
        })
    }

    fn symlink(target: *const c_char, path: *const c_char) -> c_int {
        try_c(|| match CStr::from_ptr(target).to_bytes() {
            [] => Err(Errno(libc::ENOENT)),
            target if target.len() >= MAX_PATH => Err(Errno(libc::ENAMETOOLONG)),
            target => find(AT_FDCWD, path, false)?.call(|path| Request::MakeLink { path, target }).map(|_| 0),
        })
    }

    fn readlink(path: *const c_char, buffer: *mut u8, size: usize) -> ssize_t {
        try_c(|| {
            let target = find(AT_FDCWD, path, false)?.target()?;
            let len = size.min(target.as_os_str().len());
            buffer.copy_from(target.as_os_str().as_bytes().as_ptr(), len);
            Ok(len as ssize_t)
        })
    }

    fn chmod(path: *const c_char, mode: mode_t) -> c_int {
        try_c(|| find(AT_FDCWD, path, true)?.call(|path| Request::SetMode(path, mode)).map(|_| 0))
    }

    fn realpath(path: *const c_char, buffer: *mut c_char) -> *mut c_char {
        let place = find(AT_FDCWD, path, true).and_then(|place| place.call(Request::Stat).map(|_| place.0));
        give(place.as_deref().map_err(|&error| error), buffer, MAX_PATH)
    }

    fn getcwd(buffer: *mut c_char, size: usize) -> *mut c_char {
        give(Ok(&CURRENT.lock()), buffer, size)
    }

    fn chdir(path: *const c_char) -> c_int {
        try_c(|| {
            let place = find(AT_FDCWD, path, true)?;
            if place.call(Request::Stat)?.mode & libc::S_IFMT != libc::S_IFDIR {
                return Err(Errno(libc::ENOTDIR));
            }
            *CURRENT.lock() = place.0;
            Ok(0)
        })
    }
}
