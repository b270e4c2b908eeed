//! `--explore`: tries seeds until one fails, and gives the command that replays it.

use std::{
    env,
    ffi::OsString,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Args;

use crate::{launch, record, shell};

/// After this long a run counts as hung, unless `--timeout` says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A search says how far it has got after this long, and then at longer intervals.
const FIRST_NEWS: Duration = Duration::from_secs(2);
const RAREST_NEWS: Duration = Duration::from_secs(30);

/// For a search that has found no failure, and was not asked to count these.
pub const LEFT_BEHIND: &str = "burrow: some runs left blocked goroutines behind. To fail such a run and see them, add --leaks";

/// The lowest seed from 1 to `count` for which `attempt` finds a failure, and that failure. Its second
/// argument tells an attempt when a lower seed has failed, so that it can stop.
pub fn first_failure<F: Send>(
    count: u64,
    attempt: impl Fn(u64, &(dyn Fn() -> bool + Sync)) -> Result<Option<F>> + Sync,
) -> Result<Option<(u64, F)>> {
    let (lowest, mut first) = (AtomicU64::new(u64::MAX), None);
    let is_moot = |seed| lowest.load(Relaxed) < seed;
    let (started, mut tried, mut news) = (Instant::now(), 0, FIRST_NEWS);
    launch::side_by_side(
        (1..=count).take_while(|&seed| !is_moot(seed)),
        launch::host_cores(),
        |seed| {
            let failure = attempt(seed, &|| is_moot(seed))?;
            if failure.is_some() {
                lowest.fetch_min(seed, Relaxed);
            }
            Ok(failure.map(|failure| (seed, failure)))
        },
        |failure| {
            first = first.take().or(failure);
            tried += 1;
            if first.is_none() && tried < count && started.elapsed() >= news {
                eprintln!("burrow: {tried} of {count} seeds have passed");
                news = started.elapsed() + news.min(RAREST_NEWS);
            }
            Ok(())
        },
    )?;
    Ok(first)
}

/// This process's command line, without `--explore`.
pub struct Replay {
    /// Up to the last option.
    pub options: Vec<OsString>,
    /// What follows the options.
    rest: Vec<OsString>,
}

impl Replay {
    pub fn of_run<Options: Args>() -> Self {
        let mut given = env::args_os().peekable();
        let before_arguments = std::iter::from_fn(|| given.next_if(|word| word != "--"));
        Self { options: Self::filter::<Options>(before_arguments, |_| true), rest: given.collect() }
    }

    /// `selection` takes the place of the package and the filters that were given.
    pub fn of_test<Options: Args>(selection: [OsString; 2]) -> Self {
        let mut given = env::args_os().filter(|word| word != "--");
        let mut options: Vec<_> = given.by_ref().take(2).chain(selection).collect();
        options.extend(Self::filter::<Options>(given, |word| {
            word.starts_with('-') && word != "--exact"
        }));
        options.push("--exact".into());
        Self { options, rest: Vec::new() }
    }

    /// The words that are wanted, each with its value if it is an option that has one.
    fn filter<Options: Args>(
        mut given: impl Iterator<Item = OsString>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<OsString> {
        let command = Options::augment_args(clap::Command::new("burrow"));
        let takes_value = |word: &str| {
            let mut options = command.get_arguments().filter(|it| it.get_action().takes_values());
            options.any(|it| {
                it.get_long().is_some_and(|long| word == format!("--{long}"))
                    || it.get_short().is_some_and(|short| word == format!("-{short}"))
            })
        };
        let mut words = Vec::new();
        while let Some(word) = given.next() {
            let text = word.to_string_lossy();
            let value = takes_value(&text).then(|| given.next()).flatten();
            if is_wanted(&text) && text.split('=').next() != Some("--explore") {
                words.extend([word].into_iter().chain(value));
            }
        }
        words
    }

    /// A line for a shell.
    pub fn with_seed(&self, seed: u64) -> String {
        let variables: String = record::INHERITED
            .iter()
            .filter_map(|key| Some(format!("{key}={} ", shell::join([env::var_os(key)?]))))
            .collect();
        let seed = ["--seed".into(), seed.to_string().into(), "--chaos".into()];
        variables + &shell::join(self.options.iter().chain(&seed).chain(&self.rest))
    }
}
