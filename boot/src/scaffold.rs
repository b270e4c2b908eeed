//! Fills a new or empty folder with files: all of them or none, and never over one of the user's.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::status::bail_usage;

/// Makes `folder`, with the files that `fill` writes into the empty folder that it is given.
/// `folder` may exist if it is empty, or an empty git repository.
pub fn create(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    require_empty(folder, None)?;
    let is_missing = |path: &&Path| path.symlink_metadata().is_err();
    let missing: Vec<_> = folder.ancestors().take_while(is_missing).collect();
    let result = stage_and_move(folder, fill);
    if result.is_err() {
        for made in missing {
            // This removes only what is empty.
            let _ = fs::remove_dir(made);
        }
    }
    result.with_context(|| format!("cannot create {}", folder.display()))
}

/// Writes the file `path` in `folder`, and the folders that lead to it.
pub fn write(folder: &Path, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// The folder itself is never replaced, since it may be some shell's current one.
fn stage_and_move(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    fs::create_dir_all(folder)?;
    let stage = TempDir::with_prefix_in(".burrow-", folder)?;
    fill(stage.path())?;
    require_empty(folder, Some(stage.path()))?;
    for entry in fs::read_dir(&stage)?.collect::<Result<Vec<_>, _>>()? {
        fs::rename(entry.path(), folder.join(entry.file_name()))?;
    }
    Ok(())
}

fn require_empty(folder: &Path, stage: Option<&Path>) -> Result<()> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => bail_usage!("cannot use {} as a folder: {error}", folder.display()),
    };
    for entry in entries {
        let name = entry?.file_name();
        if name != ".git" && stage.and_then(Path::file_name) != Some(&name) {
            bail_usage!("{} is not empty: it holds {}", folder.display(), name.display());
        }
    }
    Ok(())
}
