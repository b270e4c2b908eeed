//! Where a guest's text goes, and where its input comes from.

use std::{
    io,
    sync::{Arc, Mutex},
};

use super::Terminal;

#[derive(Clone)]
pub enum Streams {
    /// This process's own.
    Inherited(Arc<Terminal>),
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

/// Keeps both output streams of a guest, in the order written. Each piece has the means to show it.
#[derive(Default)]
pub struct Transcript(Vec<(Show, Vec<u8>)>);

type Show = fn(&Terminal, &[u8]) -> io::Result<()>;

impl Transcript {
    pub fn text(&self) -> String {
        let bytes: Vec<_> = self.0.iter().flat_map(|(_, text)| text).copied().collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn replay(&self, terminal: &Terminal) -> io::Result<()> {
        self.0.iter().try_for_each(|(show, text)| show(terminal, text))
    }
}

impl Watcher for Transcript {
    fn print(&mut self, text: &[u8]) -> io::Result<()> {
        self.0.push((Terminal::print, text.into()));
        Ok(())
    }

    fn eprint(&mut self, text: &[u8]) -> io::Result<()> {
        self.0.push((Terminal::eprint, text.into()));
        Ok(())
    }

    fn is_late(&mut self) -> bool {
        false
    }
}

impl Streams {
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Inherited(terminal) => terminal.read(buffer),
            Self::Watched(_) => Ok(0),
        }
    }

    pub fn print(&self, text: &[u8]) -> io::Result<()> {
        match self {
            Self::Inherited(terminal) => terminal.print(text),
            Self::Watched(watcher) => watcher.lock().expect("no holder panics").print(text),
        }
    }

    pub fn eprint(&self, text: &[u8]) -> io::Result<()> {
        match self {
            Self::Inherited(terminal) => terminal.eprint(text),
            Self::Watched(watcher) => watcher.lock().expect("no holder panics").eprint(text),
        }
    }

    pub fn wants_dump(&self) -> bool {
        matches!(self, Self::Inherited(terminal) if terminal.keyboard.was_pressed())
    }

    pub fn is_late(&self) -> bool {
        // A watcher that is busy with output is asked again later, so signals are not kept waiting.
        matches!(self, Self::Watched(watcher) if watcher.try_lock().is_ok_and(|mut it| it.is_late()))
    }
}
