//! The command line.

use std::{env, path::PathBuf};

use clap::{Parser, Subcommand};

use crate::{
    bench,
    compile::{ClippyOptions, DocOptions},
    lab,
    run::{BuildOptions, RunOptions},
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
    /// Run the tests of a package or a file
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
