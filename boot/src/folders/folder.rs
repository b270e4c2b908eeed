//! One folder of the host that the guest may use.

use std::{
    fs::File,
    path::{Component, Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

#[derive(Clone)]
pub struct Folder {
    pub(super) root: Arc<File>,
    /// Where it appears in the guest.
    pub at: String,
    pub is_read_only: bool,
}

impl Folder {
    /// With no other place named, it has the same path in the guest.
    pub fn open(host: &Path, at: Option<&str>, is_read_only: bool) -> Result<Self, String> {
        let fail = |error| format!("cannot open {}: {error}", host.display());
        let path = host.canonicalize().map_err(fail)?;
        if !path.is_dir() {
            return Err(format!("{} is not a folder", host.display()));
        }
        let at: PathBuf = at.map_or(&*path, Path::new).components().collect();
        if !at.is_absolute() || at.components().any(|part| part == Component::ParentDir) {
            return Err(format!(
                "the guest's path must be absolute, with no `..`, and not {}",
                at.display()
            ));
        }
        let at =
            at.to_str().ok_or("the path is not UTF-8, so give it another in the guest")?.into();
        Ok(Self { root: Arc::new(File::open(&path).map_err(fail)?), at, is_read_only })
    }
}

impl FromStr for Folder {
    type Err = String;

    /// `HOST[:GUEST][:ro]`. The host's path may hold colons too.
    fn from_str(text: &str) -> Result<Self, String> {
        let (paths, is_read_only) =
            text.strip_suffix(":ro").map_or((text, false), |paths| (paths, true));
        match paths.rsplit_once(':').filter(|_| !Path::new(paths).exists()) {
            Some((host, at)) => Self::open(Path::new(host), Some(at), is_read_only),
            None => Self::open(Path::new(paths), None, is_read_only),
        }
    }
}
