//! `--trace`: lends the guest a buffer, and turns the events that it leaves there into a file.

mod encode;
mod go;
mod page;
mod recording;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use burrow_abi::trace::BUFFER_BYTES;

use crate::backtrace::Symbols;
use crate::compile::Executable;
use crate::output::Output;
use crate::qemu::SharedMemory;
use crate::status::bail_usage;
use recording::Recording;

/// Where a trace goes, and in which format.
pub struct Destination {
    pub output: Output,
    render: fn(&Recording) -> Vec<u8>,
}

impl Destination {
    pub fn claim(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str() {
            Some("html") => Self { output: Output::claim(path, page::KIND)?, render: page::render },
            Some("trace") => Self { output: Output::claim(path, go::KIND)?, render: go::render },
            _ => bail_usage!(
                "--trace {}: the name must end in .html (a page) or .trace (for `go tool trace`)",
                path.display()
            ),
        })
    }
}

/// The trace of one run.
pub struct Capture<'a> {
    destination: &'a Destination,
    buffer: SharedMemory,
    symbols: PathBuf,
}

impl<'a> Capture<'a> {
    /// Prepares a trace, if one is wanted.
    pub fn new(
        destination: Option<&'a Destination>,
        executable: &Executable,
    ) -> Result<Option<Self>> {
        let Some(destination) = destination else { return Ok(None) };
        let buffer = SharedMemory::new(BUFFER_BYTES).context("cannot create the trace buffer")?;
        Ok(Some(Self { destination, buffer, symbols: executable.with_symbols() }))
    }

    /// Gives the guest the buffer.
    pub fn attach(&self, qemu: &mut Command) -> Result<()> {
        Ok(self.buffer.attach(qemu, "trace")?)
    }

    /// Writes the output. Call it once QEMU has gone, however the run ended.
    pub fn finish(mut self) -> Result<()> {
        let mut buffer = Vec::new();
        self.buffer.file.read_to_end(&mut buffer).context("cannot read the trace buffer")?;
        let recording = Recording::new(&buffer, &mut Symbols::load(&self.symbols)?);
        let output = self.destination.output.name.display();
        ensure!(
            recording.length > 0,
            "{output} was not written: the guest stopped before its scheduler started"
        );
        self.destination.output.write(&(self.destination.render)(&recording))?;
        eprintln!("burrow: wrote {} events to {output}", recording.length);
        if let Some(why) = recording.cut_short {
            eprintln!("burrow: {why}");
        }
        Ok(())
    }
}
