//! The command line of `burrow test`.

use std::{
    env, fs,
    num::NonZero,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use burrow_abi::harness::Listed;
use clap::Args;

use crate::{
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
    timeout: Option<Duration>,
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
        let uses_burrow = |folder: &&Path| {
            fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|text| text.contains("burrow"))
        };
        match (here.ancestors().find(uses_burrow), self.words.first()) {
            (Some(package), _) => Ok(package.into()),
            (None, Some(word)) => bail_usage!(
                "{} is not a package, and the current folder is in none that uses Burrow",
                word.display()
            ),
            (None, None) => bail_usage!(
                "the current folder is in no package that uses Burrow: name one, or a .rs file"
            ),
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
