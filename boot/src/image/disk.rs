//! Makes disk images, through a helper that is built on first use: see `boot/image`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::{
    cache::{Entry, Shelf},
    qemu::Firmware,
    sources,
    toolchain::{self, Toolchain},
};

const BUILDERS: Shelf = Shelf::new("bootloader", 32);
/// The helper's folder in the bundle.
const SOURCE: &str = "image";
const HELPER: &str = "burrow-image";

/// Whether a file that begins so has the partitions that `bootloader` makes.
pub fn is_one(start: &[u8]) -> bool {
    let has = |offset: usize, bytes: &[u8]| {
        start.get(offset..).is_some_and(|rest| rest.starts_with(bytes))
    };
    // The types of the first two entries in the MBR: the second stage, and FAT.
    let is_bios = has(510, b"\x55\xaa") && has(450, &[0x20]) && has(466, &[0x0c]);
    // The name of the first entry in the GPT, and the type of a second that is not there.
    is_bios || (has(512, b"EFI PART") && has(1080, b"b\0o\0o\0t\0\0\0") && has(1152, &[0; 16]))
}

/// A disk image that boots `kernel`.
pub fn make(firmware: Firmware, kernel: &Path) -> Result<TempPath> {
    let helper = helper(firmware)?;
    let image = NamedTempFile::with_prefix("burrow-")?.into_temp_path();
    let mut command = Command::new(helper.path().join(HELPER));
    command.arg(firmware.name()).args([kernel, &image]);
    toolchain::run(&mut command).context("cannot write the disk image")?;
    Ok(image)
}

/// Builds the bootloader now, unless the cache has it.
pub fn prepare(firmware: Firmware) -> Result<()> {
    helper(firmware).map(drop)
}

fn helper(firmware: Firmware) -> Result<Entry> {
    BUILDERS.get(&sources::bundle_key(SOURCE).with(firmware.name()), |entry| {
        let toolchain = Toolchain::find()?;
        toolchain.require_rust_src()?;
        if firmware == Firmware::Bios {
            toolchain.require_llvm_tools()?;
        }
        eprintln!(
            "burrow: building the {} bootloader; this takes a minute or two, once",
            firmware.name().to_uppercase()
        );
        let package = TempDir::new_in(entry)?;
        sources::unpack(SOURCE, package.path())?;
        let mut cargo = toolchain.command("cargo")?;
        cargo.current_dir(&package).args([
            "build",
            "--release",
            "--locked",
            "--features",
            firmware.name(),
        ]);
        run_with_brief_output(cargo.args(["--target-dir", "target"]))?;
        fs::rename(package.path().join("target/release").join(HELPER), entry.join(HELPER))?;
        Ok(())
    })
}

/// Shows cargo's progress. Its errors go to a file, since those of `bootloader` fill 20,000 lines.
fn run_with_brief_output(cargo: &mut Command) -> Result<()> {
    let mut log = NamedTempFile::with_prefix("burrow-bootloader-")?;
    let mut child = cargo.args(["--color", "never"]).stderr(Stdio::piped()).spawn()?;
    let mut failed = false;
    for line in BufReader::new(child.stderr.take().expect("it is piped")).lines() {
        let line = line?;
        writeln!(log, "{line}")?;
        if !failed {
            eprintln!("{line}");
        }
        failed |= line.starts_with("error");
    }
    if !child.wait()?.success() {
        bail!("cannot build the bootloader; the log is in {}", log.keep()?.1.display());
    }
    Ok(())
}
