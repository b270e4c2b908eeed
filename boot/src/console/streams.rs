//! Where a guest's text goes, and where its input comes from.

use std::{
    io::{self, Read, Write},
    sync::{Arc, Mutex, MutexGuard},
};

#[derive(Clone)]
pub enum Streams {
    /// This process's own.
    Inherited,
    /// There is no input, and all output is kept.
    Captured(Transcript),
}

/// Both output streams of a guest, in the order written. Clones share the text.
#[derive(Clone, Default)]
pub struct Transcript(Arc<Mutex<Vec<u8>>>);

impl Transcript {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Streams {
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Inherited => io::stdin().read(buffer),
            Self::Captured(_) => Ok(0),
        }
    }

    pub fn print(&self, text: &[u8]) -> io::Result<()> {
        self.write(io::stdout(), text)
    }

    pub fn eprint(&self, text: &[u8]) -> io::Result<()> {
        self.write(io::stderr(), text)
    }

    fn write(&self, mut inherited: impl Write, text: &[u8]) -> io::Result<()> {
        match self {
            Self::Inherited => inherited.write_all(text).and_then(|()| inherited.flush()),
            Self::Captured(transcript) => transcript.bytes().write_all(text),
        }
    }
}
