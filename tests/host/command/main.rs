//! The `burrow` command itself.

mod bench;
mod building;
mod bundle;
mod cache;
mod deploying;
mod endings;
mod installing;
mod outputs;
mod packages;
mod refusals;
mod running;
mod signals;
mod testing;
mod upgrading;

use std::{path::Path, process::Command};

use burrow_tests::{Outcome, Run, awkward_folder, documented, guest, shell};

/// What a new package prints.
const HELLO: &str = "Hello from Burrow! The sum is 30.\n";

/// A run of one case of `tests/guest/command.rs`.
fn case(name: &str) -> Run {
    guest("command").arg(name)
}

/// The source of a program whose `main` is `body`.
fn source(body: &str) -> String {
    format!("#![no_std]\n#![no_main]\n#[burrow::main]\nfn main() {{\n{body}\n}}\n")
}

fn git(folder: &Path, arguments: &[&str]) -> Outcome {
    let outcome = Outcome::of(Command::new("git").current_dir(folder).args(arguments));
    outcome.succeeds();
    outcome
}

/// Makes `folder` a repository with one commit.
fn commit_all(folder: &Path) {
    let settings = "-c user.name=test -c user.email=test@localhost -c commit.gpgSign=false";
    shell(folder, &format!("git init -q; git add -A; git {settings} commit -qm Start")).succeeds();
}
