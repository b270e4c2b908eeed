//! The options that `run` and `build` share.

use std::path::PathBuf;

use clap::Args;

use crate::{
    compile::{Profile, Selection},
    parse::parse_variable,
};

/// What goes into an image.
#[derive(Args, Default)]
pub struct ImageOptions {
    /// A .rs file, a package folder, or an example's name
    pub program: PathBuf,
    #[command(flatten)]
    pub selection: Selection,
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
