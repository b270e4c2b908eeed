//! Files that the command writes where the user says. As with `go build`, one may replace an empty
//! file or an earlier output of its kind, and nothing else.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::status::bail_usage;

/// A kind of output.
#[derive(Clone, Copy)]
pub struct Kind {
    /// As in "it is not a boot image".
    pub name: &'static str,
    /// Whether a file is one. Its first few kilobytes are in the reader's buffer.
    pub recognises: fn(&mut BufReader<File>) -> bool,
}

/// A place where an output may be written.
#[derive(Clone)]
pub struct Output {
    /// As the user gave it.
    pub name: PathBuf,
    /// With links followed.
    path: PathBuf,
    kind: Kind,
}

impl Output {
    /// Checks the place, and leaves it as it is.
    pub fn claim(name: &Path, kind: Kind) -> Result<Self> {
        let path = name.canonicalize().or_else(|_| path::absolute(name))?;
        let output = Self { name: name.to_owned(), path, kind };
        output.stage()?;
        Ok(output)
    }

    pub fn is_at(&self, other: &Path) -> bool {
        other.canonicalize().is_ok_and(|other| other == self.path)
    }

    /// An earlier output stays until this one is whole.
    pub fn write(&self, contents: &[u8]) -> Result<()> {
        // A run may have been long, so the place is checked again.
        let write = |staged: Option<NamedTempFile>| -> io::Result<()> {
            let Some(mut staged) = staged else { return fs::write(&self.path, contents) };
            staged.write_all(contents)?;
            Ok(staged.persist(&self.path).map(drop)?)
        };
        write(self.stage()?).with_context(|| format!("cannot write {}", self.name.display()))
    }

    /// A new file beside the place. `None` for a place such as `/dev/stdout`, which holds nothing.
    fn stage(&self) -> Result<Option<NamedTempFile>> {
        let name = self.name.display();
        let existing = fs::metadata(&self.path).map(|file| file.file_type());
        if existing.is_ok_and(|file| file.is_char_device() || file.is_fifo()) {
            return Ok(None);
        }
        let beside = || {
            let folder = self.path.parent().unwrap_or(&self.path);
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
        };
        match self.is_replaceable().and_then(|is_free| is_free.then(beside).transpose()) {
            Ok(Some(staged)) => Ok(Some(staged)),
            Ok(None) => bail_usage!(
                "{name} exists and is not {}, so it is left as it is: choose another name, or remove it",
                self.kind.name
            ),
            Err(error) => bail_usage!("cannot write {name}: {error}"),
        }
    }

    fn is_replaceable(&self) -> io::Result<bool> {
        // Opening it for writing also refuses a file that its owner has made read-only.
        let file = match File::options().read(true).write(true).open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
            file => file?,
        };
        let is_regular = file.metadata()?.is_file();
        let mut file = BufReader::new(file);
        Ok(is_regular && (file.fill_buf()?.is_empty() || (self.kind.recognises)(&mut file)))
    }
}

/// Whether `file` is a JSON object with all of these `keys`.
pub fn is_json_with(file: &mut BufReader<File>, keys: &[&str]) -> bool {
    let object = serde_json::from_reader::<_, serde_json::Map<_, _>>(file);
    object.is_ok_and(|object| keys.iter().all(|&key| object.contains_key(key)))
}
