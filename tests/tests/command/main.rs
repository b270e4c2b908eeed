//! The `burrow` command itself.

mod bench;
mod building;
mod bundle;
mod endings;
mod refusals;
mod running;

use burrow_tests::{Run, guest};
use tempfile::TempDir;

/// A run of one case of `tests/guest/command.rs`.
fn case(name: &str) -> Run {
    guest("command").arg(name)
}

/// A folder with a name that breaks careless quoting.
fn awkward_folder() -> TempDir {
    TempDir::with_prefix("burrow, it's: a=b ").unwrap()
}

/// The source of a program whose `main` is `body`.
fn source(body: &str) -> String {
    format!("#![no_std]\n#![no_main]\n#[burrow::main]\nfn main() {{\n{body}\n}}\n")
}
