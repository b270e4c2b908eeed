//! The command line of `burrow test`.

use std::{
    env,
    num::NonZero,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use burrow_abi::harness::Listed;
use clap::Args;

use crate::{
    compile::Selection,
    guest_options::GuestOptions,
    parse::{parse_seconds, parse_variable},
    status::bail_usage,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
#[command(override_usage = "burrow test [DIR] [FILTER]... [OPTIONS]")]
pub struct Options {
    /// A package folder or a .rs file [default: the package around here], and then text that a
    /// test's name must hold
    #[arg(value_name = "DIR|FILTER")]
    words: Vec<PathBuf>,
    /// Have filters match whole names
    #[arg(long)]
    exact: bool,
    /// Leave out the tests that match (repeatable)
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Run only the tests with `#[ignore]`
    #[arg(long)]
    ignored: bool,
    /// Run the tests with `#[ignore]` too
    #[arg(long, conflicts_with = "ignored")]
    include_ignored: bool,
    /// Name the tests, and run none
    #[arg(long)]
    pub list: bool,
    /// Show the tests' output as it comes, and boot one guest at a time
    #[arg(long, alias = "no-capture")]
    pub nocapture: bool,
    /// Give each test a boot of its own, and so fresh statics
    #[arg(long)]
    pub isolate: bool,
    /// How many guests may run at once [default: the host's cores]
    #[arg(long, value_name = "N")]
    pub test_threads: Option<NonZero<usize>>,
    /// Fail a test that takes longer, and show every goroutine [default: 60, or none with --gdb]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub guest: GuestOptions,
    /// Set an environment variable in the guests (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_variable)]
    pub env: Vec<String>,
    /// Optimise the tests and the code that they test
    #[arg(long)]
    pub release: bool,
    /// Give the kernel and the libraries the debug assertions and overflow checks that tests have
    #[arg(long)]
    pub checked: bool,
}

impl Options {
    /// The package or file to test.
    pub fn program(&self) -> Result<PathBuf> {
        if let (Some(path), _) = self.split() {
            return Ok(path.clone());
        }
        let here = env::current_dir()?;
        match (
            here.ancestors().find(|folder| folder.join("Cargo.toml").is_file()),
            self.words.first(),
        ) {
            (Some(package), _) => Ok(package.into()),
            (None, Some(word)) => bail_usage!(
                "{} is not a package, and the current folder is in none",
                word.display()
            ),
            (None, None) => {
                bail_usage!("the current folder is in no package: name one, or a .rs file")
            }
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(if self.guest.gdb { Duration::MAX } else { DEFAULT_TIMEOUT })
    }

    /// Whether the test called `name` is to be reported.
    pub fn selects(&self, name: &str, test: &Listed) -> bool {
        let matches =
            |filter: &str| if self.exact { name == filter } else { name.contains(filter) };
        let (_, filters) = self.split();
        (filters.is_empty() || filters.iter().any(|filter| matches(&filter.to_string_lossy())))
            && !self.skip.iter().any(|filter| matches(filter))
            && (test.ignored.is_some() || !self.ignored)
    }

    /// The arguments that say the same to the `test` crate of an ordinary program.
    pub fn for_libtest(&self) -> Vec<String> {
        let flags = [
            (self.exact, "--exact"),
            (self.ignored, "--ignored"),
            (self.include_ignored, "--include-ignored"),
            (self.list, "--list"),
            (self.nocapture, "--nocapture"),
        ];
        let flags =
            flags.into_iter().filter(|&(is_given, _)| is_given).map(|(_, flag)| flag.into());
        let skips = self.skip.iter().map(|filter| format!("--skip={filter}"));
        let threads = self.test_threads.map(|count| format!("--test-threads={count}"));
        let filters = self.split().1.iter().map(|filter| filter.display().to_string());
        flags.chain(skips).chain(threads).chain(filters).collect()
    }

    /// Why a selected test is not to be run.
    pub fn excuse<'a>(&self, test: &Listed<'a>) -> Option<&'a str> {
        test.ignored.filter(|_| !self.ignored && !self.include_ignored)
    }

    /// The first word is a path if it is a package, or could be no part of a test's name. So
    /// `tests` is a filter, although there may be such a folder.
    fn split(&self) -> (Option<&PathBuf>, &[PathBuf]) {
        let is_path = |word: &Path| {
            word.join("Cargo.toml").is_file() || word.to_string_lossy().contains(['/', '.', '-'])
        };
        match self.words.split_first() {
            Some((first, rest)) if is_path(first) => (Some(first), rest),
            _ => (None, &self.words),
        }
    }
}
