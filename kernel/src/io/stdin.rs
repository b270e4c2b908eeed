//! Standard input: a buffer in front of the console.

use super::{BufRead, Error, Read, Result};
use crate::drivers::serial;
use crate::sync::{Mutex, MutexGuard};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use embedded_io::ErrorType;

struct Input {
    buffer: Vec<u8>,
    consumed: usize,
}

static INPUT: Mutex<Input> = Mutex::new(Input { buffer: Vec::new(), consumed: 0 });

/// Standard input. A read that has to wait is a blocking call: its M sleeps, and other goroutines
/// get the P.
///
/// ```
/// for line in burrow::io::stdin().lines() {
///     burrow::println!("{}", line?.to_uppercase());
/// }
/// ```
pub fn stdin() -> Stdin {
    Stdin(())
}

/// A handle to standard input. All handles share one buffer, and each call locks it.
#[derive(Clone, Copy, Debug)]
pub struct Stdin(());

/// Standard input, kept from other goroutines.
pub struct StdinLock<'a>(MutexGuard<'a, Input>);

/// The lines of standard input, without their `\n` or `\r\n`.
#[derive(Debug)]
pub struct Lines<'a>(StdinLock<'a>);

impl Stdin {
    /// Waits until no other goroutine is reading.
    pub fn lock(&self) -> StdinLock<'static> {
        StdinLock(INPUT.lock())
    }

    /// See [`StdinLock::read_line`].
    pub fn read_line(&self, line: &mut String) -> Result<usize> {
        self.lock().read_line(line)
    }

    /// The remaining lines. Other readers wait until the iterator is dropped.
    pub fn lines(self) -> Lines<'static> {
        self.lock().lines()
    }

    /// Appends all remaining input to `bytes`, and returns its length.
    pub fn read_to_end(&self, bytes: &mut Vec<u8>) -> Result<usize> {
        super::read_to_end(self.lock(), bytes)
    }

    /// Appends all remaining input, which must be UTF-8, to `text`, and returns its length.
    pub fn read_to_string(&self, text: &mut String) -> Result<usize> {
        super::read_text(text, |bytes| self.read_to_end(bytes))
    }
}

impl<'a> StdinLock<'a> {
    /// Appends a line with its ending, and returns its length: 0 at the end of input.
    ///
    /// # Errors
    /// A line that is not UTF-8 is skipped, with [`InvalidData`](super::ErrorKind::InvalidData).
    /// [`Self::read_until`] takes any bytes.
    pub fn read_line(&mut self, line: &mut String) -> Result<usize> {
        super::read_text(line, |bytes| self.read_until(b'\n', bytes))
    }

    /// Appends input up to and including `delimiter`, or up to the end, and returns its length.
    pub fn read_until(&mut self, delimiter: u8, bytes: &mut Vec<u8>) -> Result<usize> {
        let start = bytes.len();
        loop {
            let available = self.fill_buf()?;
            let part = available.split_inclusive(|&byte| byte == delimiter).next().unwrap_or(&[]);
            let (count, is_last) = (part.len(), part.last().is_none_or(|&last| last == delimiter));
            bytes.extend_from_slice(part);
            self.consume(count);
            if is_last {
                return Ok(bytes.len() - start);
            }
        }
    }

    /// The remaining lines.
    pub fn lines(self) -> Lines<'a> {
        Lines(self)
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = String::new();
        if let Err(error) = self.0.read_line(&mut line) {
            return Some(Err(error));
        }
        let bare = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n'));
        let (length, is_line) = (bare.unwrap_or(&line).len(), !line.is_empty());
        line.truncate(length);
        is_line.then_some(Ok(line))
    }
}

impl ErrorType for StdinLock<'_> {
    type Error = Error;
}

impl BufRead for StdinLock<'_> {
    fn fill_buf(&mut self) -> Result<&[u8]> {
        let Input { buffer, consumed } = &mut *self.0;
        if *consumed == buffer.len() {
            (*buffer, *consumed) = (serial::read()?, 0);
        }
        Ok(&buffer[*consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.0.consumed += count.min(self.0.buffer.len() - self.0.consumed);
    }
}

impl Read for StdinLock<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let Ok(count) = self.fill_buf()?.read(buffer);
        self.consume(count);
        Ok(count)
    }
}

impl ErrorType for Stdin {
    type Error = Error;
}

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.lock().read(buffer)
    }
}

impl fmt::Debug for StdinLock<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StdinLock").finish_non_exhaustive()
    }
}
