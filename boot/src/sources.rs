//! Where the kernel's source comes from: a checkout if there is one, else the copy in this binary.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use include_dir::{Dir, DirEntry, File, include_dir};
use walkdir::WalkDir;

use crate::{
    cache::{Entry, Key, Shelf},
    scaffold,
    status::bail_usage,
};

/// An installed command must carry the kernel, the labs and the examples. `cargo package` takes no file
/// from outside this package's folder, but follows symbolic links, so the bundle is made of those. It
/// skips any folder with a `Cargo.toml`, so the links to manifests and lock files end in `.in`. A build
/// script could gather the files for a clone or a git URL, but would find none in a package.
static BUNDLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundle");

/// Files that cargo needs to find on disk.
pub const UNPACKED: Shelf = Shelf::new("sources", 32);
/// A lab's folder has this at its top.
pub const LAB_MANIFEST: &str = "lab.toml";
pub const TARGET_SPEC: &str = "kernel/x86_64-burrow.json";

/// A folder laid out like the checkout.
pub struct Tree {
    pub root: PathBuf,
    _unpacked: Option<Entry>,
}

impl Tree {
    /// The nearest checkout around `program`, the current folder or this binary, else the bundle.
    pub fn find(program: Option<&Path>) -> Result<Self> {
        let program = program.and_then(|path| path.canonicalize().ok());
        let starts = [program, env::current_dir().ok(), env::current_exe().ok()];
        let checkout = starts
            .iter()
            .flatten()
            .flat_map(|start| start.ancestors())
            .find(|folder| folder.join(TARGET_SPEC).is_file());
        match checkout {
            Some(root) => Ok(Self { root: root.to_owned(), _unpacked: None }),
            None => Self::bundled(),
        }
    }

    /// The bundle, unpacked into the cache.
    pub fn bundled() -> Result<Self> {
        let entry = UNPACKED.get(&bundle_key(""), |folder| unpack("", folder))?;
        Ok(Self { root: entry.path().to_owned(), _unpacked: Some(entry) })
    }

    /// The tree around another copy of the kernel. If that is the same, this one stands for it, so that
    /// all such packages share a build.
    pub fn with_kernel(self, kernel: &Path) -> Result<Self> {
        let Some(root) = kernel.parent().filter(|_| kernel.ends_with("kernel")) else {
            bail_usage!("the kernel's folder must be called `kernel`, not {}", kernel.display())
        };
        let is_same = folder_key(kernel)?.name() == folder_key(&self.kernel())?.name();
        Ok(if is_same { self } else { Self { root: root.into(), _unpacked: None } })
    }

    pub fn kernel(&self) -> PathBuf {
        self.root.join("kernel")
    }

    pub fn target_spec(&self) -> PathBuf {
        self.root.join(TARGET_SPEC)
    }
}

/// A hash of the source files in `folder` and below.
pub fn folder_key(folder: &Path) -> Result<Key> {
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        name != b"target" && !name.starts_with(b".")
    };
    let mut key = Key::default();
    for entry in
        WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_source)
    {
        let path = entry?.into_path();
        if path.is_file() {
            key = key.with_path(path.strip_prefix(folder)?).with(fs::read(&path)?);
        }
    }
    Ok(key)
}

/// A hash of one folder of the bundle.
pub fn bundle_key(folder: &str) -> Key {
    bundled_files(folder)
        .iter()
        .fold(Key::default(), |key, file| key.with_path(file.path()).with(file.contents()))
}

/// Writes the contents of one folder of the bundle into `destination`.
pub fn unpack(folder: &str, destination: &Path) -> Result<()> {
    unpacked(folder).try_for_each(|(path, contents)| scaffold::write(destination, path, contents))
}

/// What [`unpack`] writes.
pub fn unpacked(folder: &str) -> impl Iterator<Item = (PathBuf, &'static [u8])> {
    bundled_files(folder).into_iter().map(move |file| {
        let mut path = file.path().strip_prefix(folder).expect("it is in there").to_owned();
        if path.extension().is_some_and(|extension| extension == "in") {
            path.set_extension("");
        }
        (path, file.contents())
    })
}

/// The files in one folder of the bundle and below.
pub fn bundled_files(folder: &str) -> Vec<&'static File<'static>> {
    let mut files = Vec::new();
    let mut pending: Vec<_> = BUNDLE.entries().iter().collect();
    while let Some(entry) = pending.pop() {
        match entry {
            DirEntry::Dir(dir) => pending.extend(dir.entries()),
            DirEntry::File(file) if file.path().starts_with(folder) => files.push(file),
            DirEntry::File(_) => {}
        }
    }
    files
}
