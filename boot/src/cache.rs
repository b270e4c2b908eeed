//! Build products, kept in the user's cache folder and shared by all checkouts and runs.
//!
//! An entry is a folder named by a hash of its inputs, and is filled once. Its builder holds an
//! exclusive lock on the folder and its users hold shared ones, so nothing is built twice at once,
//! or evicted while in use.

use std::{
    cmp::Reverse,
    env,
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// The file that marks an entry as complete. Its time is that of the last use.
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
    pub name: &'static str,
    pub budget_mib: u64,
}

impl Shelf {
    /// The entry for `key`. If there is none, `build` fills its empty folder.
    pub fn get(&self, key: &Key, build: impl FnOnce(&Path) -> Result<()>) -> Result<Entry> {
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
                if let Ok(mark) = File::open(path.join(COMPLETE)) {
                    mark.set_modified(SystemTime::now())?;
                    return Ok(Entry { path, _lock: lock });
                }
                if acquired(lock.try_lock())?
                    && is_at(&lock, &path)
                    && !path.join(COMPLETE).exists()
                {
                    fill(&path, build)?;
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
    if let Err(error) = build(path) {
        let _ = fs::remove_dir_all(path);
        return Err(error);
    }
    Ok(fs::write(path.join(COMPLETE), "")?)
}

/// A folder that keeps its contents from one build to the next, and has one user at a time.
pub struct Workshop {
    pub path: PathBuf,
    _lock: File,
}

impl Workshop {
    /// Waits for the folder, and empties it if it has outgrown its budget.
    pub fn enter(name: &str, budget_mib: u64) -> Result<Self> {
        let path = root()?.join(name);
        let lock = File::create(path.with_extension("lock"))?;
        if !acquired(lock.try_lock())? {
            eprintln!("burrow: waiting for another build");
            lock.lock()?;
        }
        if size_of_folder(&path) > budget_mib << 20 {
            fs::remove_dir_all(&path)?;
        }
        fs::create_dir_all(&path)?;
        Ok(Self { path, _lock: lock })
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
    let files = WalkDir::new(path).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len() / file.nlink().max(1)).sum()
}
