//! `--trace`: lends the guest a buffer, and turns the events that it leaves there into a file.

mod encode;
mod go;
mod page;
mod recording;

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use burrow_abi::trace::BUFFER_BYTES;

use crate::output::Output;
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

/// The trace of one run. The buffer is a file that QEMU maps, so it outlives any end of the guest.
pub struct Capture<'a> {
    destination: &'a Destination,
    buffer: File,
}

impl<'a> Capture<'a> {
    /// Prepares a trace, if one is wanted.
    pub fn new(destination: Option<&'a Destination>) -> Result<Option<Self>> {
        let Some(destination) = destination else { return Ok(None) };
        let buffer = tempfile::tempfile()
            .and_then(|file| file.set_len(BUFFER_BYTES as u64).map(|()| file))
            .context("cannot create the trace buffer")?;
        Ok(Some(Self { destination, buffer }))
    }

    /// The options that give the guest the buffer, as BAR 2 of PCI device 1af4:1110.
    pub fn qemu_args(&self) -> Vec<OsString> {
        let path = self.buffer_path();
        let memory =
            format!("memory-backend-file,id=trace,share=on,size={BUFFER_BYTES},mem-path={path}");
        ["-object", &memory, "-device", "ivshmem-plain,memdev=trace"].map(OsString::from).into()
    }

    /// Writes the output. Call it once QEMU has gone, however the run ended.
    pub fn finish(self) -> Result<()> {
        let buffer = fs::read(self.buffer_path()).context("cannot read the trace buffer")?;
        let recording = Recording::new(&buffer);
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

    /// The file has no name of its own, so nothing is left behind even if we are killed.
    fn buffer_path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.buffer.as_raw_fd())
    }
}
