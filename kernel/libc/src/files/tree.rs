//! Which file system a path leads to.

use super::memory::Memory;
use crate::errno::{Errno, Result};
use burrow::for_libc;
use burrow::sync::{LazyLock, Mutex, OnceLock};
use burrow_abi::files::{MAX_PATH, Reply, Request};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// As on Linux.
const MAX_LINKS: usize = 40;

/// A file system, and where it appears.
pub struct Mount {
    at: &'static Path,
    pub number: usize,
    store: Store,
}

enum Store {
    /// The folders that lead to other mounts.
    Root(Mutex<Memory>),
    Memory(Mutex<Memory>),
    Host(usize),
}

/// Of two that hold a path, the later wins.
static MOUNTS: LazyLock<Vec<Mount>> = LazyLock::new(|| {
    let own = [("/", Store::Root(Mutex::default())), ("/tmp", Store::Memory(Mutex::default()))];
    let hosts = for_libc::host_folders().enumerate().map(|(index, at)| (at, Store::Host(index)));
    let all = own.into_iter().chain(hosts).enumerate();
    let mut mounts: Vec<_> =
        all.map(|(number, (at, store))| Mount { at: Path::new(at), number, store }).collect();
    mounts.sort_by_key(|mount| mount.at.components().count());
    for mount in &mounts {
        for folder in Vec::from_iter(mount.at.ancestors()).into_iter().rev() {
            let above = mounts.iter().rfind(|it| folder.starts_with(it.at) && folder != it.at);
            if let Some(above @ Mount { store: Store::Root(memory) | Store::Memory(memory), .. }) =
                above
            {
                // It may be there already.
                _ = memory.lock().answer(
                    Request::MakeFolder(above.within(folder), 0o755),
                    &[],
                    &mut [],
                );
            }
        }
    }
    mounts
});

pub static CURRENT: LazyLock<Mutex<PathBuf>> =
    LazyLock::new(|| Mutex::new(for_libc::host_folders().next().unwrap_or("/").into()));

/// The first path that the program has tried in vain, and that the host may have.
static MISSED: OnceLock<PathBuf> = OnceLock::new();

impl Mount {
    fn within<'a>(&self, path: &'a Path) -> &'a [u8] {
        path.strip_prefix(self.at).expect("the path is in the mount").as_os_str().as_bytes()
    }

    /// `data` goes with a write, and what a call gives comes back in `answer`.
    pub fn transfer(&self, request: Request, data: &[u8], answer: &mut [u8]) -> Result<Reply> {
        match &self.store {
            Store::Root(_) if request.changes_something() => Err(Errno(libc::EROFS)),
            Store::Root(memory) | Store::Memory(memory) => {
                memory.lock().answer(request, data, answer)
            }
            &Store::Host(index) => match for_libc::call_host(index, request, data, answer) {
                Reply { error: error @ 1.., .. } => Err(Errno(error)),
                reply => Ok(reply),
            },
        }
    }

    pub fn call(&self, request: Request) -> Result<Reply> {
        self.transfer(request, &[], &mut [])
    }
}

/// An absolute path with no `.` or `..`, and no symbolic link before its last name.
pub struct Place(pub PathBuf);

impl Place {
    /// Where `path` leads from the folder `start`. There need be nothing at the last name.
    pub fn find(start: PathBuf, path: &Path, follows_last: bool) -> Result<Self> {
        if path.as_os_str().is_empty() {
            return Err(Errno(libc::ENOENT));
        }
        let (mut place, mut rest, mut links) = (Self(start), path.to_owned(), 0);
        loop {
            if place.0.as_os_str().len() + rest.as_os_str().len() >= MAX_PATH {
                return Err(Errno(libc::ENAMETOOLONG));
            }
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return Ok(place) };
            let mut after = parts.as_path().to_owned();
            let is_last = after.as_os_str().is_empty();
            match part {
                Component::ParentDir => _ = place.0.pop(),
                Component::CurDir => {}
                _ => place.0.push(part),
            }
            // The mounts and the folders above them are known to be folders.
            let is_known = MOUNTS.iter().any(|mount| mount.at.starts_with(&place.0));
            if matches!(part, Component::Normal(_)) && !is_known && (follows_last || !is_last) {
                match place
                    .mount()
                    .call(Request::Stat(place.within()))
                    .map(|it| it.mode & libc::S_IFMT)
                {
                    Ok(libc::S_IFLNK) if links == MAX_LINKS => return Err(Errno(libc::ELOOP)),
                    Ok(libc::S_IFLNK) => {
                        (after, links) = (place.target()?.join(after), links + 1);
                        place.0.pop();
                    }
                    Ok(libc::S_IFDIR) => {}
                    _ if is_last => {}
                    Ok(_) => return Err(Errno(libc::ENOTDIR)),
                    Err(error) => return Err(Self(place.0.join(after)).note_miss(error)),
                }
            }
            rest = after;
        }
    }

    pub fn mount(&self) -> &'static Mount {
        MOUNTS
            .iter()
            .rfind(|mount| self.0.starts_with(mount.at))
            .expect("the root holds every path")
    }

    /// Its path from the root of its file system.
    pub fn within(&self) -> &[u8] {
        self.mount().within(&self.0)
    }

    /// Makes the call that `request` writes for that path.
    pub fn call<'a>(&'a self, request: impl FnOnce(&'a [u8]) -> Request<'a>) -> Result<Reply> {
        self.mount().call(request(self.within())).map_err(|error| self.note_miss(error))
    }

    /// What the symbolic link here holds.
    pub fn target(&self) -> Result<PathBuf> {
        let mut target = vec![0; MAX_PATH];
        let reply = self.mount().transfer(Request::ReadLink(self.within()), &[], &mut target)?;
        Ok(OsStr::from_bytes(&target[..reply.number as usize]).into())
    }

    fn note_miss(&self, error: Errno) -> Errno {
        // Libraries look into these, and get by without them.
        const SYSTEM: [&str; 7] = ["/boot", "/dev", "/etc", "/lib", "/proc", "/sys", "/usr"];
        let is_system = SYSTEM.iter().any(|folder| self.0.starts_with(folder));
        let is_missed = match self.mount().store {
            Store::Root(_) => [libc::ENOENT, libc::EROFS].contains(&error.0),
            Store::Memory(_) => error.0 == libc::ENOENT,
            Store::Host(_) => false,
        };
        if is_missed && !is_system {
            MISSED.get_or_init(|| self.0.clone());
        }
        error
    }
}

/// The program is failing, and this may be why.
pub fn mention_what_was_missed() {
    if let Some(path) = MISSED.get() {
        let path = path.display();
        burrow::eprintln!(
            "burrow: the program tried to use {path}. It sees only the host's folders that --dir gives it"
        );
    }
}
