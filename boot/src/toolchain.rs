//! Finds the pinned Rust toolchain and checks its components.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use signal_hook::consts::SIGKILL;

use crate::host;

/// The release that builds guests. It is the one in `kernel/rust-toolchain.toml`, which says why.
pub const VERSION: &str = "1.95.0";

/// Settings that are meant for the user's host builds, and would break or misplace ours.
const FOREIGN_VARIABLES: [&str; 6] = [
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_TARGET",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_TARGET_DIR",
    "RUSTFLAGS",
];

pub struct Toolchain {
    sysroot: PathBuf,
    host: String,
}

impl Toolchain {
    /// The toolchain that rustup has by that name, or else the current one if it is that release.
    pub fn find() -> Result<Self> {
        let found = Self::ask(&[("RUSTUP_TOOLCHAIN", VERSION)]).or_else(|| Self::ask(&[]));
        found.with_context(|| {
            format!(
                "Rust {VERSION} is missing: run `rustup toolchain install {VERSION} -c rust-src`"
            )
        })
    }

    fn ask(variables: &[(&str, &str)]) -> Option<Self> {
        let rustc = |argument| {
            let mut rustc = Command::new("rustc");
            // A toolchain file in the current folder, which may be a student's, can name any program.
            let output =
                rustc.current_dir("/").arg(argument).envs(variables.iter().copied()).output();
            String::from_utf8(output.ok()?.stdout).ok()
        };
        let version = rustc("-vV")?;
        let field = |name| version.lines().find_map(|line| line.strip_prefix(name));
        (field("release: ")? == VERSION).then_some(Self {
            host: field("host: ")?.to_owned(),
            sysroot: rustc("--print=sysroot")?.trim_end().into(),
        })
    }

    /// Checks for the source of `core`, which every bare-metal build compiles.
    pub fn require_rust_src(&self) -> Result<()> {
        require("rust-src", self.sysroot.join("lib/rustlib/src/rust/library/core"))
    }

    /// Checks for the tools that `bootloader` needs at the very end of its long build.
    pub fn require_llvm_tools(&self) -> Result<()> {
        require("llvm-tools", self.host_tool("llvm-objdump"))?;
        require("llvm-tools", self.host_tool("llvm-objcopy"))
    }

    /// `cargo`, `rustc` or `clippy-driver`, with unstable features allowed.
    pub fn command(&self, tool: &str) -> Result<Command> {
        let bin = self.sysroot.join("bin");
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&inherited)))?;
        let mut command = self.command_at(bin.join(tool));
        command.env("PATH", path).env("RUSTC_BOOTSTRAP", "1");
        for variable in FOREIGN_VARIABLES {
            command.env_remove(variable);
        }
        Ok(command)
    }

    pub fn objcopy(&self) -> Command {
        self.command_at(self.host_tool("rust-objcopy"))
    }

    fn command_at(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        // Standard input belongs to the guest. rustup would set the library path in the same way.
        command.stdin(Stdio::null()).env("LD_LIBRARY_PATH", self.sysroot.join("lib"));
        host::tie_to_parent(&mut command, SIGKILL);
        command
    }

    fn host_tool(&self, name: &str) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(&self.host).join("bin").join(name)
    }
}

fn require(component: &str, evidence: PathBuf) -> Result<()> {
    ensure!(
        evidence.exists(),
        "Rust's {component} component is missing: run `rustup component add --toolchain {VERSION} {component}`"
    );
    Ok(())
}

/// Runs a tool that reports its own errors on standard error, and returns its standard output.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = PathBuf::from(command.get_program());
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {}", program.display()))?;
    if !output.status.success() {
        bail!("{} failed", program.file_name().unwrap_or_default().display());
    }
    Ok(output.stdout)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_is_the_pinned_one() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../kernel/rust-toolchain.toml");
        let pin = std::fs::read_to_string(path).unwrap();
        assert!(pin.contains(&format!("channel = \"{}\"", super::VERSION)));
    }
}
