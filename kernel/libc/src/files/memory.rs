//! A file system in memory.

use crate::errno::{Errno, Result};
use burrow::sync::Mutex;
use burrow::time::{SystemTime, UNIX_EPOCH};
use burrow_abi::files::{self, Handle, Path, Reply, Request};
use libc::{S_IFDIR, S_IFLNK, S_IFMT, S_IFREG};
use std::collections::BTreeMap;
use std::sync::Arc;

/// It lasts while a folder names it, or it is open.
type Shared = Arc<Mutex<Node>>;

#[derive(Default)]
struct Node {
    mode: u32,
    links: u64,
    modified: u64,
    /// A file's contents, or a link's target.
    bytes: Vec<u8>,
    /// A folder's.
    entries: BTreeMap<Vec<u8>, Shared>,
}

pub struct Memory {
    root: Shared,
    /// With whether each appends.
    open: BTreeMap<Handle, (Shared, bool)>,
    next_handle: Handle,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

fn new_node(mode: u32, bytes: &[u8]) -> Shared {
    Arc::new(Mutex::new(Node { mode, modified: now(), bytes: bytes.into(), ..Node::default() }))
}

fn kind(node: &Shared) -> u32 {
    node.lock().mode & S_IFMT
}

fn stat(shared: &Shared) -> Reply {
    let Node { mode, links, modified, ref bytes, .. } = *shared.lock();
    Reply {
        mode,
        links,
        modified,
        inode: Arc::as_ptr(shared).addr() as u64,
        ..Reply::of(bytes.len())
    }
}

fn require(holds: bool, otherwise: i32) -> Result<()> {
    if holds { Ok(()) } else { Err(Errno(otherwise)) }
}

fn copy_out(bytes: &[u8], answer: &mut [u8]) -> Reply {
    let len = bytes.len().min(answer.len());
    answer[..len].copy_from_slice(&bytes[..len]);
    Reply::of(len)
}

impl Node {
    fn resize(&mut self, len: u64) -> Result<()> {
        let more = (len as usize).saturating_sub(self.bytes.len());
        let bytes = &mut self.bytes;
        bytes
            .try_reserve(more)
            .or_else(|_| bytes.try_reserve_exact(more))
            .map_err(|_| Errno(libc::ENOSPC))?;
        bytes.resize(len as usize, 0);
        self.modified = now();
        Ok(())
    }

    fn set_mode(&mut self, mode: u32) {
        self.mode = self.mode & S_IFMT | mode & !S_IFMT;
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self { root: new_node(S_IFDIR | 0o755, &[]), open: BTreeMap::new(), next_handle: 0 }
    }
}

impl Memory {
    fn find(&self, path: Path) -> Result<Shared> {
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty());
        names.try_fold(self.root.clone(), |folder, name| {
            require(kind(&folder) == S_IFDIR, libc::ENOTDIR)?;
            folder.lock().entries.get(name).cloned().ok_or(Errno(libc::ENOENT))
        })
    }

    /// Makes `path` name `node`, or nothing.
    fn set(&self, path: Path, node: Option<Shared>) -> Result<()> {
        let (above, name) =
            path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1));
        require(!name.is_empty(), libc::EBUSY)?;
        require(name.len() <= libc::NAME_MAX as usize, libc::ENAMETOOLONG)?;
        let folder = self.find(above)?;
        require(kind(&folder) == S_IFDIR, libc::ENOTDIR)?;
        node.iter().for_each(|node| node.lock().links += 1);
        let mut folder = folder.lock();
        folder.modified = now();
        let old = match node {
            Some(node) => folder.entries.insert(name.into(), node),
            None => folder.entries.remove(name),
        };
        old.iter().for_each(|old| old.lock().links -= 1);
        Ok(())
    }

    fn add(&self, path: Path, node: Shared) -> Result<()> {
        require(self.find(path).is_err(), libc::EEXIST)?;
        self.set(path, Some(node))
    }

    /// Checks that `node` may be removed, or replaced, as a folder or as anything else.
    fn check_removal(node: &Shared, as_folder: bool) -> Result<()> {
        require(
            (kind(node) == S_IFDIR) == as_folder,
            if as_folder { libc::ENOTDIR } else { libc::EISDIR },
        )?;
        require(node.lock().entries.is_empty(), libc::ENOTEMPTY)
    }

    fn open(&mut self, path: Path, flags: i32, mode: u32) -> Result<Reply> {
        let has = |flag| flags & flag != 0;
        if has(libc::O_CREAT) && (has(libc::O_EXCL) || self.find(path).is_err()) {
            self.add(path, new_node(S_IFREG | mode & !S_IFMT, &[]))?;
        }
        let node = self.find(path)?;
        require(kind(&node) == S_IFDIR || !has(libc::O_DIRECTORY), libc::ENOTDIR)?;
        require(kind(&node) != S_IFLNK, libc::ELOOP)?;
        require(kind(&node) != S_IFDIR || !has(libc::O_WRONLY | libc::O_RDWR), libc::EISDIR)?;
        if has(libc::O_TRUNC) {
            node.lock().resize(0)?;
        }
        self.next_handle = self.next_handle.wrapping_add(1);
        self.open.insert(self.next_handle, (node, has(libc::O_APPEND)));
        Ok(Reply::of(self.next_handle as usize))
    }

    fn rename(&self, from: Path, to: Path) -> Result<()> {
        let node = self.find(from)?;
        require(!to.strip_prefix(from).is_some_and(|rest| rest.starts_with(b"/")), libc::EINVAL)?;
        match self.find(to) {
            Ok(old) if Arc::ptr_eq(&old, &node) => return Ok(()),
            Ok(old) => Self::check_removal(&old, kind(&node) == S_IFDIR)?,
            Err(_) => require(!from.is_empty(), libc::EBUSY)?,
        }
        self.set(to, Some(node))?;
        self.set(from, None)
    }

    pub fn answer(&mut self, request: Request, data: &[u8], answer: &mut [u8]) -> Result<Reply> {
        let file = |handle| &self.open[&handle].0;
        match request {
            Request::Stat(path) => return Ok(stat(&self.find(path)?)),
            Request::Open { path, flags, mode } => return self.open(path, flags, mode),
            Request::List { path, skip } => {
                return Ok(files::list(
                    self.find(path)?.lock().entries.keys().skip(skip).map(|name| &**name),
                    answer,
                ));
            }
            Request::ReadLink(path) => {
                let link = self.find(path)?;
                require(kind(&link) == S_IFLNK, libc::EINVAL)?;
                return Ok(copy_out(&link.lock().bytes, answer));
            }
            Request::MakeFolder(path, mode) => {
                self.add(path, new_node(S_IFDIR | mode & !S_IFMT, &[]))?
            }
            Request::MakeLink { path, target } => {
                self.add(path, new_node(S_IFLNK | 0o777, target))?
            }
            Request::HardLink { from, to } => {
                require(kind(&self.find(from)?) != S_IFDIR, libc::EPERM)?;
                self.add(to, self.find(from)?)?;
            }
            Request::Rename { from, to } => self.rename(from, to)?,
            Request::Remove { path, is_folder } => {
                Self::check_removal(&self.find(path)?, is_folder)?;
                self.set(path, None)?;
            }
            Request::SetMode(path, mode) => self.find(path)?.lock().set_mode(mode),

            Request::Close(handle) => _ = self.open.remove(&handle),
            Request::StatOpen(handle) => return Ok(stat(file(handle))),
            Request::Read { file: handle, offset, .. } => {
                require(kind(file(handle)) != S_IFDIR, libc::EISDIR)?;
                return Ok(copy_out(
                    file(handle).lock().bytes.get(offset as usize..).unwrap_or_default(),
                    answer,
                ));
            }
            Request::Write { file: handle, offset, .. } => {
                let mut node = file(handle).lock();
                let len = node.bytes.len() as u64;
                let start = if self.open[&handle].1 { len } else { offset };
                node.resize(len.max(start + data.len() as u64))?;
                node.bytes[start as usize..][..data.len()].copy_from_slice(data);
                return Ok(Reply::of(data.len()));
            }
            Request::SetLen(handle, len) => file(handle).lock().resize(len)?,
            Request::SetOpenMode(handle, mode) => file(handle).lock().set_mode(mode),
            // As on Linux's tmpfs, the bytes are already as safe as they can be.
            Request::Sync(_) => {}
        }
        Ok(Reply::default())
    }
}
