//! Commands for the user to paste.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

/// `words` as one line, each quoted as a shell needs.
pub fn join(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let words: Vec<_> = words.into_iter().collect();
    let line = shlex::bytes::try_join(words.iter().map(|word| word.as_ref().as_bytes()));
    String::from_utf8_lossy(&line.expect("arguments and paths hold no NUL")).into_owned()
}
