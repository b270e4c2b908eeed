//! The `burrow` command itself.

mod bench;
mod building;
mod bundle;
mod cache;
mod deploying;
mod endings;
mod installing;
mod labs;
mod outputs;
mod packages;
mod refusals;
mod running;
mod signals;
mod testing;
mod upgrading;

use std::{env, path::Path, process::Command};

use burrow_tests::{Outcome, Run, burrow, documented, guest};
use tempfile::TempDir;

/// What a new package prints.
const HELLO: &str = "Hello from Burrow! The sum is 30.\n";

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

/// Runs a script that can call `burrow`, up to the first command that fails.
fn shell(folder: &Path, script: &str) -> Outcome {
    let bin = Path::new(burrow().get_program()).parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited))).unwrap();
    // The time is enough to wait for the builds of a first run.
    let mut shell = Command::new("timeout");
    Outcome::of(shell.args(["600", "sh", "-ec", script]).env("PATH", path).current_dir(folder))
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
