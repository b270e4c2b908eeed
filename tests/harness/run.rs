use std::{
    ffi::{OsStr, OsString},
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Outcome, burrow};

/// Only a hang should reach this, however busy the host is.
const DEFAULT_TIMEOUT_SECONDS: u32 = 120;

/// A `burrow run` that is being put together. An option that is set twice takes its last value.
#[derive(Clone)]
#[must_use = "nothing happens until `run`"]
pub struct Run {
    program: PathBuf,
    options: Vec<OsString>,
    args: Vec<String>,
    input: Vec<u8>,
    is_of_tests: bool,
}

impl Run {
    pub(crate) fn new(program: PathBuf) -> Self {
        let run = Self {
            program,
            options: Vec::new(),
            args: Vec::new(),
            input: Vec::new(),
            is_of_tests: false,
        };
        run.timeout(DEFAULT_TIMEOUT_SECONDS)
    }

    /// Makes it a `burrow test`, optimised as a program is, with one guest at a time.
    pub(crate) fn of_tests(self) -> Self {
        Self { is_of_tests: true, ..self }.flag("--release").flag("--test-threads=1")
    }

    /// Adds an argument for the program.
    pub fn arg(self, arg: impl ToString) -> Self {
        self.args([arg])
    }

    /// Adds arguments for the program.
    pub fn args(mut self, args: impl IntoIterator<Item = impl ToString>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    /// What the program finds on standard input.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Any option of `burrow run` that has no value, such as `-v`.
    pub fn flag(mut self, name: impl AsRef<OsStr>) -> Self {
        self.options.push(name.as_ref().to_owned());
        self
    }

    /// Any option of `burrow run` that has a value.
    pub fn option(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.flag(name).flag(value)
    }

    /// `--cpus`.
    pub fn cpus(self, count: usize) -> Self {
        self.option("--cpus", count.to_string())
    }

    /// `--memory`.
    pub fn memory(self, size: &str) -> Self {
        self.option("--memory", size)
    }

    /// `--timeout`.
    pub fn timeout(self, seconds: u32) -> Self {
        self.option("--timeout", seconds.to_string())
    }

    /// `--seed`.
    pub fn seed(self, seed: u64) -> Self {
        self.option("--seed", seed.to_string())
    }

    /// `--env`.
    pub fn env(self, key: &str, value: impl ToString) -> Self {
        self.option("--env", format!("{key}={}", value.to_string()))
    }

    /// `--uefi`.
    pub fn uefi(self) -> Self {
        self.flag("--uefi")
    }

    /// `--checked`.
    pub fn checked(self) -> Self {
        self.flag("--checked")
    }

    /// `--disk`.
    pub fn disk(self, file: impl AsRef<Path>) -> Self {
        self.option("--disk", file.as_ref())
    }

    /// `--trace`.
    pub fn trace(self, file: impl AsRef<Path>) -> Self {
        self.option("--trace", file.as_ref())
    }

    /// `--qemu-arg`, once for each.
    pub fn qemu_args<'a>(self, args: impl IntoIterator<Item = &'a str>) -> Self {
        args.into_iter().fold(self, |run, arg| run.option("--qemu-arg", arg))
    }

    /// Runs the program to its end.
    pub fn run(&self) -> Outcome {
        Outcome::of(&mut self.command())
    }

    /// The command, for a test that talks to the guest while it runs. The program is built by now,
    /// so the run's standard error holds no progress.
    pub fn command(&self) -> Command {
        if self.is_of_tests {
            let mut test = burrow();
            test.arg("test").arg(&self.program).args(&self.args).args(&self.options);
            return test;
        }
        let given = |flag: &'static str| self.options.iter().any(|it| it == flag).then_some(flag);
        let mut build = burrow();
        build.arg("build").arg(&self.program).args(["-o", "/dev/null"]).args(given("--checked"));
        // A disk image for BIOS is the default.
        build.args(given("--uefi").or(given("--bios").is_none().then_some("--elf")));
        // If this fails, the run fails in the same way and says why.
        Outcome::of(&mut build);

        let mut input = tempfile::tempfile().unwrap();
        input.write_all(&self.input).and_then(|()| input.rewind()).unwrap();
        let mut run = burrow();
        run.arg("run")
            .arg(&self.program)
            .args(&self.options)
            .arg("--")
            .args(&self.args)
            .stdin(input);
        run
    }
}
