//! Compiles a single-file program with one call of rustc.

use std::{
    env,
    ffi::OsString,
    fs,
    io::IsTerminal,
    os::unix::fs::MetadataExt,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{
    Executable, Kind, PROGRAMS, Profile, WITH_SYMBOLS,
    diagnostics::{self, Messages},
    runtime::{self, Edited, Runtime},
    strip,
};
use crate::{
    cache::{Key, Shelf, Workshop},
    sources::Tree,
    toolchain::{self, Toolchain},
};

const FLAGS: [&str; 5] = [
    "--edition=2024",
    // As in Go's backtraces, the program's functions are in `main`.
    "--crate-name=main",
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cdebuginfo=2",
];

const INCREMENTS: Shelf = Shelf::of_workshops("increments", 256);

/// Rustc's list of the files and variables that it read.
const INPUTS: &str = "main.d";
/// A hash of them. Rustc's own checksums leave out included files with a space in their path.
const INPUTS_HASH: &str = "main.hash";

pub fn compile(
    path: &Path,
    kind: Kind,
    tree: &Tree,
    profile: Profile,
    overrides: &[&str],
) -> Result<Executable> {
    let source = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let kernel = runtime::key(tree, kind, profile)?;
    // The path is in the key as it was typed, since panics show it so.
    let any_version = kernel
        .clone()
        .with(FLAGS.concat() + &overrides.concat())
        .with_path(&path.canonicalize()?)
        .with_path(path);
    let key = any_version.clone().with(source);

    // Only rustc knows which other files a program includes. So each version of them gets the next
    // free variant of the key, and a look-up takes the first variant that is still true.
    let mut variant = 0_u64;
    loop {
        let mut built = false;
        let entry = PROGRAMS.get(&key.clone().with(variant.to_le_bytes()), |entry| {
            built = true;
            let runtime = Runtime::get(tree, kind, profile)?;
            ensure!(runtime.is_for(&kernel), Edited);
            build(path, kind, overrides, &runtime, &any_version, entry)
        });
        let entry = match entry {
            Err(error) if error.is::<Edited>() => {
                return compile(path, kind, tree, profile, overrides);
            }
            entry => entry?,
        };
        if built || is_unchanged(entry.path()) {
            return Ok(Executable(entry));
        }
        variant += 1;
    }
}

pub fn lint(
    toolchain: &Toolchain,
    path: &Path,
    kind: Kind,
    tree: &Tree,
    flags: &[&str],
    args: &[OsString],
) -> Result<()> {
    let runtime = Runtime::get(tree, kind, Profile::Fast)?;
    let output = TempDir::new()?;
    let mut clippy = command(toolchain, "clippy-driver", path, flags, &runtime, output.path())?;
    toolchain::run(clippy.arg("--emit=metadata").args(args))?;
    Ok(())
}

fn build(
    path: &Path,
    kind: Kind,
    overrides: &[&str],
    runtime: &Runtime,
    any_version: &Key,
    entry: &Path,
) -> Result<()> {
    if std::io::stderr().is_terminal() {
        eprintln!("burrow: compiling {}", path.display());
    }
    let toolchain = Toolchain::find()?;
    let started = SystemTime::now();
    // Output files go by rustc's own names, as `--emit` would split a path at its commas.
    let mut rustc = command(&toolchain, "rustc", path, overrides, runtime, entry)?;
    rustc.args(["--emit=link,dep-info", "--error-format=json", "--json", diagnostics::FORMAT]);
    // Most of an ordinary program's code is the generics of `std`, which an edit leaves as they were.
    let kept = (kind == Kind::Std).then(|| INCREMENTS.get(any_version, |_| Ok(()))).transpose()?;
    let increments = kept.as_ref().map(|it| Workshop::at(it.path().join("work"))).transpose()?;
    if let Some(Workshop { path, .. }) = &increments {
        rustc.arg("-Ccodegen-units=16").arg(format!("-Cincremental={}", path.display()));
    }
    let mut rustc = rustc.stderr(Stdio::piped()).spawn().context("cannot start rustc")?;
    Messages::new(kind).show_all("main", rustc.stderr.take().expect("it is piped"));
    ensure!(rustc.wait()?.success(), "rustc failed");
    if let Some(hash) = hash_inputs(entry, started) {
        fs::write(entry.join(INPUTS_HASH), hash)?;
    }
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

fn is_unchanged(entry: &Path) -> bool {
    let then = fs::read_to_string(entry.join(INPUTS_HASH));
    then.is_ok_and(|then| hash_inputs(entry, SystemTime::now()) == Some(then))
}

/// A hash of what rustc read for `entry`, as it was at `moment`, unless a file has changed since.
fn hash_inputs(entry: &Path, moment: SystemTime) -> Option<String> {
    let mut key = Key::default();
    for line in fs::read_to_string(entry.join(INPUTS)).ok()?.lines() {
        if let Some(variable) = line.strip_prefix("# env-dep:") {
            key = key.with(format!("{:?}", env::var_os(variable.split('=').next()?)));
        } else if let Some(path) = line.strip_suffix(':') {
            let path = path.replace("\\ ", " ");
            key = key.with(fs::read(&path).ok()?);
            // Unlike the time of modification, this one cannot be set.
            let file = fs::metadata(&path).ok()?;
            if UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32) > moment {
                return None;
            }
        }
    }
    Some(key.name())
}
