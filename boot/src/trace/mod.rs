//! `--trace` and `--profile`: lends the guest a buffer, and turns what it leaves there into files.

mod encode;
mod go;
mod page;
mod profile;
mod recording;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use burrow_abi::{boot::Entry, trace::BUFFER_BYTES};

use crate::backtrace::Symbols;
use crate::compile::Executable;
use crate::output::Output;
use crate::qemu::{SharedMemory, Stop};
use crate::status::bail_usage;
use recording::Recording;

/// Where a recording goes, and in which format.
pub struct Destination {
    pub output: Output,
    /// What it asks of the guest.
    entry: Entry<'static>,
    render: fn(&Recording) -> Vec<u8>,
}

impl Destination {
    pub fn for_trace(path: &Path) -> Result<Self> {
        let (kind, render): (_, fn(&Recording) -> _) = match &*extension(path) {
            "html" => (page::KIND, page::render),
            "trace" => (go::KIND, go::render),
            _ => bail_usage!(
                "--trace {}: the name must end in .html (a page) or .trace (for `go tool trace`)",
                path.display()
            ),
        };
        Ok(Self { output: Output::claim(path, kind)?, entry: Entry::Trace, render })
    }

    pub fn for_profile(path: &Path) -> Result<Self> {
        let (kind, render): (_, fn(&Recording) -> _) = match &*extension(path) {
            "svg" => (profile::FLAME_GRAPH, profile::flame_graph),
            "pprof" => (profile::PPROF, profile::pprof),
            _ => bail_usage!(
                "--profile {}: the name must end in .svg (a flame graph) or .pprof (for `go tool pprof`)",
                path.display()
            ),
        };
        Ok(Self { output: Output::claim(path, kind)?, entry: Entry::Profile, render })
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The recording of one run.
pub struct Capture<'a> {
    destinations: &'a [Destination],
    buffer: SharedMemory,
    symbols: PathBuf,
    title: String,
    stop: OnceLock<Stop>,
}

impl<'a> Capture<'a> {
    /// Prepares a recording of the program `name`, if one is wanted.
    pub fn new(
        destinations: &'a [Destination],
        executable: &Executable,
        name: &str,
        seed: Option<u64>,
    ) -> Result<Option<Self>> {
        if destinations.is_empty() {
            return Ok(None);
        }
        let buffer = SharedMemory::new(BUFFER_BYTES).context("cannot create the trace buffer")?;
        let title = seed.map_or(name.into(), |seed| format!("{name}, seed {seed}"));
        let symbols = executable.with_symbols();
        Ok(Some(Self { destinations, buffer, symbols, title, stop: OnceLock::new() }))
    }

    /// What it adds to the boot record.
    pub fn entries(&self) -> String {
        self.destinations.iter().map(|destination| destination.entry.to_string()).collect()
    }

    /// Gives the guest the buffer.
    pub fn attach(&self, qemu: &mut Command) -> Result<()> {
        Ok(self.buffer.attach(qemu, "trace")?)
    }

    /// The guest cannot tell a timeout from Ctrl-\.
    pub fn note_stop(&self, stop: Stop) {
        self.stop.get_or_init(|| stop);
    }

    /// Writes the outputs. Call it once QEMU has gone, however the run ended.
    pub fn finish(mut self) -> Result<()> {
        let mut buffer = Vec::new();
        self.buffer.file.read_to_end(&mut buffer).context("cannot read the trace buffer")?;
        let mut recording =
            Recording::new(&buffer, &self.title, &mut Symbols::load(&self.symbols)?);
        if let (Some(cause), Some(Stop::TimedOut)) = (&mut recording.cause, self.stop.get()) {
            cause.headline = "it has timed out";
        }
        for Destination { output, entry, render } in self.destinations {
            let name = output.name.display();
            let (count, items) = match entry {
                Entry::Trace => (recording.length, "events"),
                _ => (recording.samples.values().sum::<u64>() as usize, "samples"),
            };
            ensure!(
                count > 0 || *entry != Entry::Trace,
                "{name} was not written: the guest stopped before its scheduler started"
            );
            output.write(&render(&recording))?;
            eprintln!("burrow: wrote {count} {items} to {name}");
        }
        if let Some(why) = recording.cut_short {
            eprintln!("burrow: {why}");
        }
        Ok(())
    }
}
