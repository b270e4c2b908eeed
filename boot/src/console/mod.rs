//! Relays the guest's console.

mod decode;
mod keyboard;
mod streams;
mod terminal;

use std::{
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    thread,
};

use anyhow::{Result, bail};
use tempfile::TempPath;

use crate::{
    backtrace::Printer,
    qemu::{Control, Output},
};
use decode::{Decoder, Message, Stream};
pub use streams::{Streams, Transcript, Watcher};
pub use terminal::Terminal;

/// What the console told about a run.
#[derive(Default)]
pub struct Report {
    pub kernel_started: bool,
    pub status: Option<u8>,
    /// The kernel was held, and QEMU has been told to quit.
    pub was_released: bool,
    pub has_leaked: bool,
}

pub struct Console {
    pub streams: Streams,
    /// Whether to show what the firmware writes.
    pub verbose: bool,
    /// The file that is booted. It is deleted once QEMU has used it, in case this process is killed.
    pub image: Option<TempPath>,
    pub backtraces: Printer,
    pub control: Arc<Control>,
}

impl Console {
    /// Relays the guest's streams until QEMU ends.
    pub fn relay(mut self, output: Output) -> Result<Report> {
        let requests = serve_input(self.streams.clone(), self.control.clone());
        let mut decoder = Decoder::new();
        let mut report = Report::default();
        let mut bootloader_panicked = false;
        let mut handle = |message| -> Result<()> {
            if !matches!(message, Message::Text(Stream::Backtrace, _)) {
                self.streams.eprint(self.backtraces.take().as_bytes())?;
            }
            match message {
                Message::Hello => {
                    report.kernel_started = true;
                    self.image = None;
                    self.control.note_pulse();
                }
                Message::Text(Stream::Stdout, text) => self.streams.print(&text)?,
                Message::Text(Stream::Stderr, text) => self.streams.eprint(&text)?,
                Message::Text(Stream::Backtrace, line) => {
                    self.control.note_pulse();
                    self.backtraces.push(&line);
                }
                Message::Text(Stream::Firmware, line) => {
                    let line = String::from_utf8_lossy(&line);
                    if self.verbose {
                        // OVMF clears the screen and moves the cursor.
                        let plain = strip_ansi_escapes::strip_str(line.trim_end()) + "\n";
                        self.streams.eprint(plain.as_bytes())?;
                    }
                    // A panic's message is on the line after its place. The bootloader then halts.
                    if bootloader_panicked {
                        bail!(
                            "the bootloader failed, most likely for lack of --memory: {}",
                            line.trim()
                        );
                    }
                    bootloader_panicked = line.contains("panicked at");
                }
                // The server is gone only if QEMU is.
                Message::WantInput => requests.send(()).unwrap_or_default(),
                // Where several guests run, or a test does, a signal is for the command.
                Message::WantSignals if matches!(self.streams, Streams::Watched(_)) => {}
                Message::WantSignals => self.control.grant_signal(),
                Message::Busy => self.control.note_pulse(),
                Message::Leak => report.has_leaked = true,
                Message::Abandon(own, peer) => self.control.abandon(own, peer),
                Message::Exit(mut status) => {
                    let released = self.control.release();
                    report.was_released = matches!(released, Some(Ok(_)));
                    // If QEMU does not answer, it has been stopped, and that is what gets reported.
                    if let Some(Ok(lost @ 1..)) = released {
                        let note = format!("burrow: {lost} bytes have not reached their peers\n");
                        self.streams.eprint(note.as_bytes())?;
                        status = status.max(1);
                    }
                    report.status = Some(status);
                }
            }
            Ok(())
        };
        for bytes in output {
            decoder.feed(&bytes).into_iter().try_for_each(&mut handle)?;
        }
        decoder.take_text().map_or(Ok(()), handle)?;
        self.streams.eprint(self.backtraces.take().as_bytes())?;
        Ok(report)
    }
}

/// Answers each request with one read of standard input, so that a program that does not ask
/// leaves the terminal alone.
fn serve_input(streams: Streams, control: Arc<Control>) -> Sender<()> {
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = Vec::new();
        requests.iter().try_for_each(|()| control.answer(&mut buffer, |it| streams.read(it)))
    });
    sender
}
