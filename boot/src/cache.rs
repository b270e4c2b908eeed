//! Build products, kept in the user's cache folder and shared by all checkouts and runs.
//!
//! An entry is a folder named by a hash of its inputs, and is filled once. Its builder holds an
//! exclusive lock on the folder and its users hold shared ones, so nothing is built twice at once,
//! or evicted while in use. An entry is checked against a hash of its contents at each use, and is
//! filled again if it has been damaged.

use std::{
    cmp::Reverse,
    env,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};
use walkdir::WalkDir;

/// The file that marks an entry as complete, and holds its seal. Its time is that of the last use.
const COMPLETE: &str = ".complete";
const LOCK_POLL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(5);

/// A hash of everything that an entry is made from.
#[derive(Clone, Default)]
pub struct Key(blake3::Hasher);

impl Key {
    pub fn with(mut self, input: impl AsRef<[u8]>) -> Self {
        let input = input.as_ref();
        self.0.update(&input.len().to_le_bytes()).update(input);
        self
    }

    pub fn with_path(self, path: &Path) -> Self {
        self.with(path.as_os_str().as_encoded_bytes())
    }

    pub fn name(&self) -> String {
        self.0.finalize().to_hex()[..24].to_owned()
    }
}

/// A complete entry, which stays in place for as long as this value lives.
pub struct Entry {
    path: PathBuf,
    _lock: File,
}

impl Entry {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// One kind of entry. Past its budget, the entries that were used longest ago are evicted.
pub struct Shelf {
    name: &'static str,
    budget_mib: u64,
    /// Its entries hold [`Workshop`]s, which change and so check themselves.
    holds_workshops: bool,
}

impl Shelf {
    pub const fn new(name: &'static str, budget_mib: u64) -> Self {
        Self { name, budget_mib, holds_workshops: false }
    }

    pub const fn of_workshops(name: &'static str, budget_mib: u64) -> Self {
        Self { name, budget_mib, holds_workshops: true }
    }

    fn seal(&self, entry: &Path) -> Result<String> {
        if self.holds_workshops { Ok(String::new()) } else { seal(entry, |file| fs::read(file)) }
    }

    /// The entry for `key`. If there is none, `build` fills its empty folder.
    pub fn get(&self, key: &Key, build: impl FnOnce(&Path) -> Result<()>) -> Result<Entry> {
        self.get_or_repair(key, |entry, _| build(entry))
    }

    /// Like [`Self::get`]. `build` is also told whether it replaces an entry that was damaged.
    pub fn get_or_repair(
        &self,
        key: &Key,
        build: impl FnOnce(&Path, bool) -> Result<()>,
    ) -> Result<Entry> {
        let mut is_repair = false;
        let shelf = root()?.join(self.name);
        let path = shelf.join(key.name());
        let mut waited = Duration::ZERO;
        loop {
            fs::create_dir_all(&path)
                .with_context(|| format!("cannot create {}", path.display()))?;
            let Ok(lock) = File::open(&path) else {
                continue; // Evicted just now.
            };
            if acquired(lock.try_lock_shared())? && is_at(&lock, &path) {
                if let Ok(sealed) = fs::read(path.join(COMPLETE)) {
                    if self.seal(&path).is_ok_and(|seal| seal.as_bytes() == sealed) {
                        File::open(path.join(COMPLETE))?.set_modified(SystemTime::now())?;
                        return Ok(Entry { path, _lock: lock });
                    }
                    let _ = fs::remove_file(path.join(COMPLETE));
                    is_repair = true;
                }
                if acquired(lock.try_lock())?
                    && is_at(&lock, &path)
                    && !path.join(COMPLETE).exists()
                {
                    share_with_children(&lock, true)?;
                    fill(&path, |entry| build(entry, is_repair))?;
                    share_with_children(&lock, false)?;
                    fs::write(path.join(COMPLETE), self.seal(&path)?)?;
                    lock.lock_shared()?;
                    self.evict(&shelf)?;
                    return Ok(Entry { path, _lock: lock });
                }
            }
            drop(lock);
            thread::sleep(LOCK_POLL);
            waited += LOCK_POLL;
            if waited == PATIENCE {
                eprintln!("burrow: waiting for another build of the {}", self.name);
            }
        }
    }

    fn evict(&self, shelf: &Path) -> Result<()> {
        let mut entries: Vec<_> =
            fs::read_dir(shelf)?.flatten().map(|entry| entry.path()).collect();
        entries.sort_by_cached_key(|path| {
            Reverse(fs::metadata(path.join(COMPLETE)).and_then(|mark| mark.modified()).ok())
        });
        let mut total = 0;
        for path in entries {
            total += size_of_folder(&path);
            if total > self.budget_mib << 20
                && let Ok(lock) = File::open(&path)
                && acquired(lock.try_lock())?
                && is_at(&lock, &path)
            {
                // The mark goes first, in case this process is killed half way.
                let _ = fs::remove_file(path.join(COMPLETE));
                fs::remove_dir_all(&path)?;
            }
        }
        Ok(())
    }
}

fn fill(path: &Path, build: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    // A build that was killed leaves files behind.
    for leftover in WalkDir::new(path).min_depth(1).contents_first(true) {
        let leftover = leftover?;
        if leftover.file_type().is_dir() {
            fs::remove_dir(leftover.path())?;
        } else {
            fs::remove_file(leftover.path())?;
        }
    }
    build(path).inspect_err(|_| _ = fs::remove_dir_all(path))
}

/// Has the compilers that are started from now on hold `lock` too. If this process is killed, they
/// may go on writing for a while, and the next builder must wait for that.
fn share_with_children(lock: &File, shares: bool) -> io::Result<()> {
    Ok(fcntl_setfd(lock, if shares { FdFlags::empty() } else { FdFlags::CLOEXEC })?)
}

/// A hash of the name of each file in `folder`, and of what `describe` says of it.
fn seal(folder: &Path, describe: impl Fn(&Path) -> io::Result<Vec<u8>>) -> Result<String> {
    let mut key = Key::default();
    for file in WalkDir::new(folder).sort_by_file_name() {
        let file = file?;
        if file.file_type().is_file() && file.file_name() != COMPLETE {
            key = key.with_path(file.path().strip_prefix(folder)?).with(describe(file.path())?);
        }
    }
    Ok(key.name())
}

/// A folder that keeps its contents from one build to the next, and has one user at a time. It is too
/// large to be hashed at each use, so its seal covers the sizes and times of its files.
pub struct Workshop {
    pub path: PathBuf,
    lock: File,
}

impl Workshop {
    /// Waits for the folder of this name, and empties it if it has outgrown its budget.
    pub fn enter(name: &str, budget_mib: u64) -> Result<Self> {
        let workshop = Self::at(root()?.join(name))?;
        if size_of_folder(&workshop.path) > budget_mib << 20 {
            workshop.clear()?;
        }
        Ok(workshop)
    }

    /// Waits for the folder, and empties it if anything has changed it since its last user left.
    pub fn at(path: PathBuf) -> Result<Self> {
        fs::create_dir_all(&path)?;
        let lock = File::create(path.with_extension("lock"))?;
        if !acquired(lock.try_lock())? {
            eprintln!("burrow: waiting for another build");
            lock.lock()?;
        }
        share_with_children(&lock, true)?;
        let workshop = Self { path, lock };
        // A user that was killed has left no seal. Cargo knows what it had finished by then.
        if let Ok(sealed) = fs::read(workshop.seal_path()) {
            if workshop.seal()?.as_bytes() != sealed {
                workshop.clear()?;
            }
            fs::remove_file(workshop.seal_path())?;
        }
        Ok(workshop)
    }

    pub fn clear(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.path).and_then(|()| fs::create_dir(&self.path))
    }

    fn seal_path(&self) -> PathBuf {
        self.path.with_extension("seal")
    }

    fn seal(&self) -> Result<String> {
        // Archives and container images keep only the whole seconds.
        let describe = |file: fs::Metadata| format!("{} {}", file.len(), file.mtime()).into();
        seal(&self.path, |file| fs::metadata(file).map(describe))
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        let _ = self.seal().map(|seal| fs::write(self.seal_path(), seal));
        // A server that a compiler has started, such as sccache's, may still have the file open.
        let _ = self.lock.unlock();
    }
}

fn root() -> Result<PathBuf> {
    let root = env::var_os("BURROW_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("burrow")))
        .context("there is no home folder for the cache: set BURROW_CACHE")?;
    Ok(path::absolute(root)?)
}

fn acquired(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock the cache"),
    }
}

/// Whether `folder` is still the one at `path`. It may have been evicted before it was locked.
fn is_at(folder: &File, path: &Path) -> bool {
    matches!((folder.metadata(), fs::metadata(path)), (Ok(a), Ok(b)) if a.ino() == b.ino())
}

/// A file with several links counts for a share in each place.
fn size_of_folder(path: &Path) -> u64 {
    use walkdir::os::unix::MetadataExt;
    let files = WalkDir::new(path).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len() / file.nlink().max(1)).sum()
}
