//! Relays the guest's console.

mod decode;
mod streams;

use std::{
    io::{self, Write},
    process::ChildStdin,
    sync::mpsc::{self, Sender},
    thread,
};

use anyhow::{Result, bail};
use burrow_abi::wire;
use tempfile::TempPath;

use crate::{
    backtrace::Printer,
    qemu::{Output, Pulse},
};
use decode::{Decoder, Message, Stream};
pub use streams::{Streams, Transcript, Watcher};

/// What the console told about a run.
#[derive(Default)]
pub struct Report {
    pub kernel_started: bool,
    pub status: Option<u8>,
}

pub struct Console {
    pub streams: Streams,
    /// Whether to show what the firmware writes.
    pub verbose: bool,
    /// The boot disk, which is deleted once QEMU has it open, in case this process is killed.
    pub image: Option<TempPath>,
    pub backtraces: Printer,
    pub pulse: Pulse,
}

impl Console {
    /// Relays the guest's streams until QEMU ends.
    pub fn relay(mut self, output: Output, input: ChildStdin) -> Result<Report> {
        let requests = serve_input(self.streams.clone(), input);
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
                    self.pulse.beat();
                }
                Message::Text(Stream::Stdout, text) => self.streams.print(&text)?,
                Message::Text(Stream::Stderr, text) => self.streams.eprint(&text)?,
                Message::Text(Stream::Backtrace, line) => {
                    self.pulse.beat();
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
                Message::Exit(status) => report.status = Some(status),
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
fn serve_input(streams: Streams, mut guest: ChildStdin) -> Sender<()> {
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || -> io::Result<()> {
        let mut buffer = [0; wire::MAX_INPUT];
        for () in requests {
            let count = streams.read(&mut buffer).unwrap_or_else(|error| {
                eprintln!("burrow: cannot read standard input: {error}");
                0
            });
            let parts: Vec<_> = buffer[..count].split(|&byte| byte == wire::ESCAPE).collect();
            guest.write_all(&parts.join(&[wire::ESCAPE; 2][..]))?;
            guest.write_all(&[wire::ESCAPE, wire::INPUT_DONE])?;
        }
        Ok(())
    });
    sender
}
