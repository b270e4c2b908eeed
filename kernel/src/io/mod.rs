//! Standard input, and the error type and traits of all input and output.
//!
//! The traits are those of `embedded-io`, which are std's with an error type of one's choice.
#![deny(unsafe_code)]

pub(crate) mod print;
mod stdin;

pub use crate::support::io_error::{Error, ErrorKind, Result};
pub use embedded_io::{BufRead, Read, Write};
pub use stdin::{Lines, Stdin, StdinLock, stdin};

use alloc::vec::Vec;

/// Appends to `bytes` all that `reader` has left, and returns how much that was.
pub(crate) fn read_to_end(
    mut reader: impl Read<Error = Error>,
    bytes: &mut Vec<u8>,
) -> Result<usize> {
    let (start, mut chunk) = (bytes.len(), [0; 2048]);
    loop {
        match reader.read(&mut chunk)? {
            0 => return Ok(bytes.len() - start),
            count => bytes.extend_from_slice(&chunk[..count]),
        }
    }
}

/// Appends to `text` what `read` reads, if that is UTF-8.
pub(crate) fn read_text(
    text: &mut alloc::string::String,
    read: impl FnOnce(&mut Vec<u8>) -> Result<usize>,
) -> Result<usize> {
    let mut bytes = Vec::new();
    let outcome = read(&mut bytes);
    let valid = alloc::string::String::from_utf8(bytes).map(|new| match text.capacity() {
        0 => *text = new,
        _ => text.push_str(&new),
    });
    let count = outcome?;
    valid.map(|()| count).map_err(|error| {
        Error::new(ErrorKind::InvalidData, alloc::format!("the input is not UTF-8: {error}"))
    })
}
