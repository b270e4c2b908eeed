//! Runs cargo for the guest's target.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{
    Kind, Profile,
    diagnostics::{self, Diagnostic, Messages},
};
use crate::{cache::Workshop, toolchain::Toolchain};

pub const FLAGS: [&str; 7] = [
    "--release",
    "--config=profile.release.debug=true",
    // Backtraces need only the names and lines of other people's crates, and the rest slows a first build.
    r#"--config=profile.release.package."*".debug="limited""#,
    "--config=profile.release.package.burrow.debug=true",
    "--config=profile.release.codegen-units=1",
    "-Zjson-target-spec",
    // File times miss a change that arrives with an old date, as from `cp -p` or an archive.
    "-Zchecksum-freshness",
];

const WORKSHOP_BUDGET_MIB: u64 = 2048;

/// Something that cargo built or found up to date, the run of a build script, or a message from rustc.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Artifact {
    pub target: Option<Target>,
    pub profile: Mode,
    pub filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
    pub out_dir: Option<PathBuf>,
    /// It was up to date.
    fresh: bool,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    pub kind: Vec<String>,
    pub src_path: PathBuf,
}

#[derive(Default, Deserialize)]
pub struct Mode {
    pub test: bool,
}

/// The folder in which all checkouts and packages have their libraries built, so that `core` is
/// compiled once.
pub fn workshop() -> Result<Workshop> {
    Workshop::enter("cargo", WORKSHOP_BUDGET_MIB)
}

pub fn command(
    toolchain: &Toolchain,
    subcommand: &str,
    package: &Path,
    kind: Kind,
    target_spec: &Path,
) -> Result<Command> {
    toolchain.require_rust_src()?;
    let mut cargo = toolchain.command("cargo")?;
    cargo
        .current_dir(package)
        .arg(subcommand)
        .args(FLAGS)
        .args(kind.build_std())
        .arg("--target")
        .arg(target_spec);
    Ok(cargo)
}

/// The arguments that give rustc `flags` for the workspace's own crates, and for no library or
/// build script.
pub fn for_own_crates(flags: &[&str]) -> [String; 4] {
    [
        "-Zprofile-rustflags".into(),
        // A JSON list of strings is also a TOML one.
        format!("--config=profile.release.rustflags={}", serde_json::json!(flags)),
        r#"--config=profile.release.package."*".rustflags=[]"#.into(),
        "--config=profile.release.build-override.rustflags=[]".into(),
    ]
}

pub fn build(
    mut cargo: Command,
    kind: Kind,
    profile: Profile,
    build_folder: &Path,
) -> Result<Vec<Artifact>> {
    cargo.args(
        profile.checks().iter().map(|check| format!("--config=profile.release.{check}=true")),
    );
    // Cargo's checksums miss a path with a space, and it would rebuild every crate that has a
    // generated file. So it gets another name for such a folder.
    fs::create_dir_all(build_folder)?;
    let scratch = tempfile::tempdir()?;
    let alias = scratch.path().join("build");
    symlink(build_folder, &alias)?;
    let name = if build_folder.to_string_lossy().contains(' ') { &alias } else { build_folder };
    // The variable overrides a `build-dir` in the user's settings.
    cargo.arg("--target-dir").arg(name).env("CARGO_BUILD_BUILD_DIR", name);
    cargo.arg(format!("--message-format=json-{}", diagnostics::FORMAT));
    let is_quiet = cargo.get_args().any(|argument| argument == "--quiet");
    let mut cargo = cargo.stdout(Stdio::piped()).spawn()?;
    let (mut artifacts, mut messages) = (Vec::new(), Messages::new(kind));
    for line in BufReader::new(cargo.stdout.take().expect("it is piped")).split(b'\n') {
        match serde_json::from_slice(&line?) {
            Ok(Artifact { message: Some(message), target: Some(target), .. }) => {
                messages.show(&target.name, &message);
            }
            Ok(artifact) => {
                if let Some(target) =
                    artifact.target.as_ref().filter(|_| is_quiet && !artifact.fresh)
                {
                    eprintln!("    Compiled {}", target.name);
                }
                artifacts.push(artifact);
            }
            Err(_) => {}
        }
    }
    ensure!(cargo.wait()?.success(), "cargo failed");
    for Artifact { filenames, executable, out_dir, .. } in &mut artifacts {
        for path in filenames.iter_mut().chain(executable).chain(out_dir) {
            // Joining leaves any other absolute path as it is.
            *path = build_folder.join(path.strip_prefix(name).unwrap_or(path));
        }
    }
    Ok(artifacts)
}
