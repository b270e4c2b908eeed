//! Runs cargo for the guest's target.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use serde::Deserialize;

use super::Profile;
use crate::toolchain::{self, Toolchain};

pub const FLAGS: [&str; 7] = [
    "--release",
    "--config=profile.release.debug=true",
    "--config=profile.release.codegen-units=1",
    "-Zjson-target-spec",
    "-Zbuild-std=core,alloc",
    "-Zbuild-std-features=compiler-builtins-mem",
    // File times miss a change that arrives with an old date, as from `cp -p` or an archive.
    "-Zchecksum-freshness",
];

/// Leaves the workspace's own code as it was written, for a debugger.
pub const UNOPTIMISED: [&str; 2] =
    ["--config=profile.release.opt-level=0", r#"--config=profile.release.package."*".opt-level=3"#];

/// Something that cargo built, or found up to date.
#[derive(Deserialize)]
pub struct Artifact {
    pub target: Target,
    pub filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    pub kind: Vec<String>,
}

pub fn command(
    toolchain: &Toolchain,
    subcommand: &str,
    package: &Path,
    target_spec: &Path,
) -> Result<Command> {
    toolchain.require_rust_src()?;
    let mut cargo = toolchain.command("cargo")?;
    cargo.current_dir(package).arg(subcommand).args(FLAGS).arg("--target").arg(target_spec);
    Ok(cargo)
}

pub fn build(mut cargo: Command, profile: Profile) -> Result<Vec<Artifact>> {
    cargo.args(
        profile.checks().iter().map(|check| format!("--config=profile.release.{check}=true")),
    );
    let messages = toolchain::run(cargo.arg("--message-format=json-render-diagnostics"))?;
    let lines = messages.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
