//! The command line.

use std::{env, ffi::OsString, path::PathBuf, time::Duration};

use burrow_abi::MAX_CORES;
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::{
    bench,
    compile::{DocOptions, Profile},
    guest_options::GuestOptions,
    lab,
    qemu::{Boot, Firmware},
    record::FixedAddress,
    symbolize, test,
};

/// Go's concurrency runtime as an x86_64 unikernel. With no command, boots the tour.
#[derive(Parser)]
#[command(name = "burrow", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build a program and boot it in QEMU
    Run(RunOptions),
    /// Write a raw disk image or an ELF file that any QEMU boots
    Build(BuildOptions),
    /// Turn the addresses in a deployed image's report into functions and lines
    Symbolize(symbolize::Options),
    /// Start a package
    New {
        /// A folder that is new or empty
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Give a package the kernel of this command
    Upgrade {
        /// The package's folder, or one inside it
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Run the `#[burrow::test]` functions of a package or a file
    Test(test::Options),
    /// Measure Burrow beside Go and tokio
    Bench(bench::Options),
    /// Coursework: write parts of the kernel yourself
    #[command(subcommand)]
    Lab(lab::Command),
    /// Check programs with clippy
    Clippy(ClippyOptions),
    /// Write the API reference as HTML, in target/doc
    Doc(DocOptions),
}

impl Command {
    /// The command that this process was given. With none, it is the tour.
    pub fn read() -> Self {
        let mut words: Vec<_> = env::args_os().collect();
        // `cargo test` takes options such as `--nocapture` after `--`, so habit puts them there.
        if words.get(1).is_some_and(|word| word == "test") {
            words.retain(|word| word != "--");
        }
        let tour = || Self::Run(RunOptions::parse_from(["run", "tour"]));
        Cli::parse_from(words).command.unwrap_or_else(tour)
    }
}

/// Whether the word after `option`, such as `--cpus`, is its value in this `subcommand`.
pub fn takes_value(subcommand: &str, option: &str) -> bool {
    let command = Cli::command();
    let mut options =
        command.find_subcommand(subcommand).into_iter().flat_map(|it| it.get_arguments());
    options.any(|it| {
        it.get_long().is_some_and(|long| option.strip_prefix("--") == Some(long))
            && it.get_action().takes_values()
    })
}

/// What goes into an image.
#[derive(Args, Default)]
pub struct ImageOptions {
    /// A .rs file, a package folder, or an example's name
    pub program: PathBuf,
    /// Set an environment variable in the guest (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_variable)]
    pub env: Vec<String>,
    /// Build the kernel and the program with debug assertions and overflow checks
    #[arg(long)]
    pub checked: bool,
    /// Show the boot log
    #[arg(short, long)]
    pub verbose: bool,
    /// The program's arguments
    #[arg(last = true)]
    pub args: Vec<String>,
}

impl ImageOptions {
    pub fn profile(&self) -> Profile {
        if self.checked { Profile::Checked } else { Profile::Fast }
    }
}

#[derive(Parser)]
pub struct RunOptions {
    #[command(flatten)]
    pub image: ImageOptions,
    #[command(flatten)]
    pub guest: GuestOptions,
    /// After this long, show every goroutine and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct BuildOptions {
    #[command(flatten)]
    pub image: ImageOptions,
    /// Where to write the image
    #[arg(short, long, value_name = "IMAGE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub address: FixedAddress,
    /// Write a disk image for UEFI, not BIOS
    #[arg(long)]
    uefi: bool,
    /// Write an ELF file for `qemu -kernel`, not a disk image
    #[arg(long, conflicts_with = "uefi")]
    elf: bool,
}

impl BuildOptions {
    pub fn boot(&self) -> Boot {
        match self {
            Self { elf: true, .. } => Boot::Direct,
            Self { uefi: true, .. } => Boot::Disk(Firmware::Uefi),
            _ => Boot::Disk(Firmware::Bios),
        }
    }
}

#[derive(Args)]
pub struct ClippyOptions {
    /// .rs files, package folders, or examples' names
    #[arg(required = true)]
    pub programs: Vec<PathBuf>,
    /// Clippy's own arguments, such as `-D warnings`
    #[arg(last = true)]
    pub args: Vec<OsString>,
}

pub fn parse_cores(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|cores| (1..=MAX_CORES).contains(cores))
        .ok_or(format!("Burrow runs on 1 to {MAX_CORES} cores"))
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a number of seconds above 0")
}

pub fn parse_variable(text: &str) -> Result<String, &'static str> {
    match text.split_once('=') {
        Some((key, _)) if !key.is_empty() => Ok(text.to_owned()),
        _ => Err("expected KEY=VALUE"),
    }
}
