//! Where a guest's text goes, and where its input comes from.

use std::{
    io::{self, Read, Write},
    sync::{Arc, Mutex},
};

#[derive(Clone)]
pub enum Streams {
    /// This process's own.
    Inherited,
    /// There is no input, and all output goes to the watcher.
    Watched(Arc<Mutex<dyn Watcher>>),
}

/// Follows a guest's output as it comes.
pub trait Watcher: Send {
    fn print(&mut self, text: &[u8]) -> io::Result<()>;
    fn eprint(&mut self, text: &[u8]) -> io::Result<()>;
    /// Whether the guest is to be stopped now, as by a timeout.
    fn is_late(&mut self) -> bool;
}

/// Keeps both output streams of a guest, in the order written.
#[derive(Default)]
pub struct Transcript(Vec<u8>);

impl Transcript {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl Watcher for Transcript {
    fn print(&mut self, text: &[u8]) -> io::Result<()> {
        self.0.write_all(text)
    }

    fn eprint(&mut self, text: &[u8]) -> io::Result<()> {
        self.print(text)
    }

    fn is_late(&mut self) -> bool {
        false
    }
}

impl Streams {
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Inherited => io::stdin().read(buffer),
            Self::Watched(_) => Ok(0),
        }
    }

    pub fn print(&self, text: &[u8]) -> io::Result<()> {
        self.write(io::stdout(), text, |watcher| watcher.print(text))
    }

    pub fn eprint(&self, text: &[u8]) -> io::Result<()> {
        self.write(io::stderr(), text, |watcher| watcher.eprint(text))
    }

    pub fn is_late(&self) -> bool {
        // A watcher that is busy with output is asked again later, so signals are not kept waiting.
        matches!(self, Self::Watched(watcher) if watcher.try_lock().is_ok_and(|mut it| it.is_late()))
    }

    fn write(
        &self,
        mut inherited: impl Write,
        text: &[u8],
        tell: impl FnOnce(&mut dyn Watcher) -> io::Result<()>,
    ) -> io::Result<()> {
        match self {
            Self::Inherited => inherited.write_all(text).and_then(|()| inherited.flush()),
            Self::Watched(watcher) => tell(&mut *watcher.lock().expect("no holder panics")),
        }
    }
}
