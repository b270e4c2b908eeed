//! File descriptors, and the calls that work on any of them.

use crate::errno::{Errno, Result, c, try_c};
use crate::streams::Standard;
use crate::watch::Observers;
use burrow::sync::{LazyLock, RwLock};
use libc::{c_int, c_void, iovec, ssize_t};
use std::any::Any;
use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What a descriptor stands for. It closes when its last descriptor does.
pub trait File: Any + Send + Sync {
    fn read(&self, _: &mut [u8]) -> Result<usize> {
        Err(Errno(libc::EINVAL))
    }

    fn write(&self, _: &[u8]) -> Result<usize> {
        Err(Errno(libc::EINVAL))
    }

    /// `None` if it always blocks, and cannot be polled.
    fn status(&self) -> Option<&Status> {
        None
    }

    /// The `EPOLL` events that hold now.
    fn events(&self) -> c_int {
        0
    }

    fn set_nonblocking(&self, is_nonblocking: bool) -> Result<()> {
        self.status().ok_or(Errno(libc::ENOSYS))?.is_nonblocking.store(is_nonblocking, Relaxed);
        Ok(())
    }
}

/// What each file that can be polled has.
#[derive(Default)]
pub struct Status {
    pub observers: Arc<Observers>,
    pub is_nonblocking: AtomicBool,
    /// Something outside the program may make it ready.
    pub is_network: bool,
}

/// The set of those events that hold.
pub fn events<const N: usize>(candidates: [(bool, c_int); N]) -> c_int {
    candidates.into_iter().filter(|&(holds, _)| holds).fold(0, |all, (_, event)| all | event)
}

struct Table {
    files: Vec<Option<Arc<dyn File>>>,
    /// C gives out the lowest number that is free.
    free: BTreeSet<usize>,
}

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(|| {
    let files = Standard::ALL.map(|stream| Some(Arc::new(stream) as Arc<dyn File>)).into();
    RwLock::new(Table { files, free: BTreeSet::new() })
});

pub fn open(file: Arc<dyn File>) -> c_int {
    open_from(0, file)
}

fn open_from(least: usize, file: Arc<dyn File>) -> c_int {
    let Table { files, free } = &mut *TABLE.write();
    let number = free.range(least..).next().copied().unwrap_or(files.len().max(least));
    free.extend(files.len()..number);
    free.remove(&number);
    files.resize(files.len().max(number + 1), None);
    files[number] = Some(file);
    number as c_int
}

pub fn get(descriptor: c_int) -> Result<Arc<dyn File>> {
    TABLE.read().files.get(descriptor as usize).cloned().flatten().ok_or(Errno(libc::EBADF))
}

/// Fails with `otherwise` if it is another kind of file.
pub fn get_as<T: File>(descriptor: c_int, otherwise: c_int) -> Result<Arc<T>> {
    (get(descriptor)? as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| Errno(otherwise))
}

/// # Safety
/// There must be `count` parts.
unsafe fn parts(first: *const iovec, count: c_int) -> impl Iterator<Item = *mut [u8]> {
    // SAFETY: the caller's promise.
    let all = (0..count as usize).map(move |index| unsafe { *first.add(index) });
    all.filter(|it| it.iov_len > 0)
        .map(|it| std::ptr::slice_from_raw_parts_mut(it.iov_base.cast(), it.iov_len))
}

export! {
    fn read(descriptor: c_int, buffer: *mut c_void, len: usize) -> ssize_t {
        try_c(|| Ok(get(descriptor)?.read(slice::from_raw_parts_mut(buffer.cast(), len))? as ssize_t))
    }

    fn write(descriptor: c_int, bytes: *const c_void, len: usize) -> ssize_t {
        try_c(|| Ok(get(descriptor)?.write(slice::from_raw_parts(bytes.cast(), len))? as ssize_t))
    }

    /// Pollers take a short count to mean that the file has no more, so this reads for all parts at once.
    fn readv(descriptor: c_int, first: *const iovec, count: c_int) -> ssize_t {
        let mut whole = vec![0_u8; parts(first, count).map(|part| part.len()).sum()];
        let len = read(descriptor, whole.as_mut_ptr().cast(), whole.len());
        let mut rest = &whole[..len.max(0) as usize];
        parts(first, count).for_each(|part| _ = std::io::Read::read(&mut rest, &mut *part));
        len
    }

    /// A socket sends what it is given in one piece as one segment.
    fn writev(descriptor: c_int, first: *const iovec, count: c_int) -> ssize_t {
        // A socket or a pipe may take only so much, and the rest would be copied in vain. A file takes all.
        let is_stream = get(descriptor).is_ok_and(|file| file.status().is_some());
        let enough = if is_stream { 32 << 10 } else { usize::MAX };
        if let Some(part) = parts(first, count).next().filter(|part| part.len() >= enough) {
            return write(descriptor, part.cast(), part.len());
        }
        let mut whole = Vec::new();
        parts(first, count).for_each(|part| whole.extend_from_slice(&(&*part)[..part.len().min(enough - whole.len())]));
        write(descriptor, whole.as_ptr().cast(), whole.len())
    }

    fn close(descriptor: c_int) -> c_int {
        let mut table = TABLE.write();
        let Some(file) = table.files.get_mut(descriptor as usize).and_then(Option::take) else {
            return c(Err(Errno(libc::EBADF)));
        };
        table.free.insert(descriptor as usize);
        drop((table, file));
        0
    }

    fn dup(descriptor: c_int) -> c_int {
        c(get(descriptor).map(open))
    }

    /// No program is ever executed, so whether a file would be closed then makes no difference.
    fn fcntl(descriptor: c_int, command: c_int, argument: c_int) -> c_int {
        const MAX_LEAST: c_int = 1 << 16;
        try_c(|| {
            let file = get(descriptor)?;
            let is_nonblocking = file.status().is_some_and(|it| it.is_nonblocking.load(Relaxed));
            match command {
                libc::F_DUPFD | libc::F_DUPFD_CLOEXEC if (0..MAX_LEAST).contains(&argument) => Ok(open_from(argument as usize, file)),
                libc::F_GETFD => Ok(libc::FD_CLOEXEC),
                libc::F_SETFD => Ok(0),
                libc::F_GETFL => Ok(libc::O_RDWR | if is_nonblocking { libc::O_NONBLOCK } else { 0 }),
                libc::F_SETFL => file.set_nonblocking(argument & libc::O_NONBLOCK != 0).map(|()| 0),
                _ => Err(Errno(libc::ENOSYS)),
            }
        })
    }

    fn ioctl(descriptor: c_int, request: libc::Ioctl, argument: *const c_int) -> c_int {
        try_c(|| match request {
            libc::FIONBIO => get(descriptor)?.set_nonblocking(*argument != 0).map(|()| 0),
            _ => Err(Errno(libc::ENOTTY)),
        })
    }

    fn isatty(_: c_int) -> c_int {
        c::<c_int>(Err(Errno(libc::ENOTTY))).max(0)
    }
}
