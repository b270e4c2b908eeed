//! `--trace`: lends the guest a buffer, and turns the events that it leaves there into a file.

mod encode;
mod go;
mod page;
mod recording;

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use burrow_abi::trace::BUFFER_BYTES;

use recording::Recording;

/// The trace of one run. The buffer is a file that QEMU maps, so it outlives any end of the guest.
pub struct Capture {
    output: PathBuf,
    render: fn(&Recording) -> Vec<u8>,
    buffer: File,
}

impl Capture {
    /// Prepares a trace that will go to `output`, which is checked now and left as it is.
    pub fn new(output: &Path) -> Result<Self> {
        let extension = output.extension().unwrap_or_default().to_ascii_lowercase();
        let render = match extension.to_str() {
            Some("html") => page::render,
            Some("trace") => go::render,
            _ => bail!(
                "--trace {}: the name must end in .html (a page) or .trace (for `go tool trace`)",
                output.display()
            ),
        };
        check_writable(output).with_context(|| format!("cannot write {}", output.display()))?;
        let buffer = tempfile::tempfile()
            .and_then(|file| file.set_len(BUFFER_BYTES as u64).map(|()| file))
            .context("cannot create the trace buffer")?;
        Ok(Self { output: output.to_owned(), render, buffer })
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
        let output = self.output.display();
        ensure!(
            recording.length > 0,
            "{output} was not written: the guest stopped before its scheduler started"
        );
        fs::write(&self.output, (self.render)(&recording))
            .with_context(|| format!("cannot write {output}"))?;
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

fn check_writable(output: &Path) -> std::io::Result<()> {
    if output.exists() {
        return File::options().append(true).open(output).map(drop);
    }
    File::create_new(output)?;
    fs::remove_file(output)
}
