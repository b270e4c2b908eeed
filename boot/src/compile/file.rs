//! Compiles a single-file program with one call of rustc.

use std::{env, ffi::OsString, fs, io::IsTerminal, path::Path, process::Command};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Executable, PROGRAMS, Profile, WITH_SYMBOLS, runtime::Runtime, strip};
use crate::{
    sources::Tree,
    toolchain::{self, Toolchain},
};

const FLAGS: [&str; 6] = [
    "--edition=2024",
    // As in Go's backtraces, the program's functions are in `main`.
    "--crate-name=main",
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cdebuginfo=2",
    "-Zchecksum-hash-algorithm=blake3",
];

/// Rustc's list of what it read, with checksums.
const INPUTS: &str = "main.d";

pub fn compile(
    path: &Path,
    tree: &Tree,
    profile: Profile,
    overrides: &[&str],
) -> Result<Executable> {
    let source = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let runtime = Runtime::get(tree, profile)?;
    // The path is in the key as it was typed, since panics show it so.
    let key = runtime
        .key()
        .with(FLAGS.concat() + &overrides.concat())
        .with_path(&path.canonicalize()?)
        .with_path(path)
        .with(source);

    // Only rustc knows which other files a program includes. So each version of them gets the next
    // free variant of the key, and a look-up takes the first variant that is still true.
    let mut variant = 0_u64;
    loop {
        let mut built = false;
        let entry = PROGRAMS.get(&key.clone().with(variant.to_le_bytes()), |entry| {
            built = true;
            build(path, overrides, &runtime, entry)
        })?;
        if built || is_unchanged(&fs::read_to_string(entry.path().join(INPUTS))?) {
            return Ok(Executable(entry));
        }
        variant += 1;
    }
}

pub fn lint(toolchain: &Toolchain, path: &Path, tree: &Tree, args: &[OsString]) -> Result<()> {
    let runtime = Runtime::get(tree, Profile::Fast)?;
    let output = TempDir::new()?;
    let mut clippy = command(toolchain, "clippy-driver", path, &[], &runtime, output.path())?;
    toolchain::run(clippy.arg("--emit=metadata").args(args))?;
    Ok(())
}

fn build(path: &Path, overrides: &[&str], runtime: &Runtime, entry: &Path) -> Result<()> {
    if std::io::stderr().is_terminal() {
        eprintln!("burrow: compiling {}", path.display());
    }
    let toolchain = Toolchain::find()?;
    // Output files go by rustc's own names, as `--emit` would split a path at its commas.
    toolchain::run(
        command(&toolchain, "rustc", path, overrides, runtime, entry)?.arg("--emit=link,dep-info"),
    )?;
    fs::rename(entry.join("main"), entry.join(WITH_SYMBOLS))?;
    strip(&toolchain, entry)
}

fn command(
    toolchain: &Toolchain,
    tool: &str,
    path: &Path,
    overrides: &[&str],
    runtime: &Runtime,
    output: &Path,
) -> Result<Command> {
    let mut rustc = toolchain.command(tool)?;
    // Rustc would take `-x.rs` for an option, and `@x.rs` for a file of options.
    let is_ambiguous = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
    rustc.arg(Path::new(if is_ambiguous { "." } else { "" }).join(path));
    rustc.args(FLAGS).args(overrides).arg("--out-dir").arg(output);
    runtime.link(&mut rustc);
    Ok(rustc)
}

/// Whether every file and variable in rustc's dep-info is as it was then.
fn is_unchanged(dep_info: &str) -> bool {
    dep_info.lines().all(|line| {
        if let Some(file) = line.strip_prefix("# checksum:blake3=") {
            let [checksum, _length, path] = file.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                return false;
            };
            let contents = fs::read(path.replace("\\ ", " "));
            contents.is_ok_and(|contents| blake3::hash(&contents).to_hex().as_str() == checksum)
        } else if let Some(variable) = line.strip_prefix("# env-dep:") {
            match variable.split_once('=') {
                Some((name, value)) => env::var(name).is_ok_and(|now| now == value),
                None => env::var_os(variable).is_none(),
            }
        } else {
            true
        }
    })
}
