//! Boots the torture program again and again, until one boot fails.

use std::{
    process::ExitCode,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant, SystemTime},
};

use burrow_tests::torture::Trial;
use clap::Parser;

/// Runs the torture program. Trials take turns on 1, 2, 3, 4, 8 and 32 cores,
/// with preemption on, off and very short, and on real threads and the virtual clock.
#[derive(Parser)]
struct Options {
    /// Start no trial after this long, such as 90s or 1h [default: 1m, or no limit with --boots]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Stop after this many trials
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    boots: Option<u64>,
    /// How many guests run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    guests: u16,
    /// How many rounds each boot runs
    #[arg(long, value_name = "N", default_value_t = 300)]
    rounds: u64,
    /// The number of the first trial [default: from the time of day]
    #[arg(long, value_name = "N")]
    first: Option<u64>,
    /// Pass one more argument to QEMU (repeatable)
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    qemu_arg: Vec<String>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let duration = options.duration.unwrap_or(match options.boots {
        Some(_) => Duration::MAX,
        None => Duration::from_secs(60),
    });
    let today = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let first = options.first.unwrap_or_else(|| today().as_millis() as u64);
    let (start, started, failed) = (Instant::now(), AtomicU64::new(0), AtomicBool::new(false));

    let next_trial = || {
        let goes_on = |count| {
            !failed.load(Relaxed) && start.elapsed() < duration && Some(count) != options.boots
        };
        let count = started.try_update(Relaxed, Relaxed, |count| goes_on(count).then(|| count + 1));
        Some(Trial(first.wrapping_add(count.ok()?)))
    };
    thread::scope(|scope| {
        for _ in 0..options.guests {
            scope.spawn(|| {
                while let Some(trial) = next_trial() {
                    failed.fetch_or(!passes(trial, &options), Relaxed);
                }
            });
        }
    });
    if failed.into_inner() {
        return ExitCode::FAILURE;
    }
    let (boots, took) = (started.into_inner(), start.elapsed());
    println!("{boots} boots passed in {took:.0?}");
    ExitCode::SUCCESS
}

fn passes(trial: Trial, options: &Options) -> bool {
    let start = Instant::now();
    let outcome = trial.run(options.rounds, &options.qemu_arg);
    if outcome.status == 0 {
        println!("{trial} passed in {:.1?}", start.elapsed());
    } else {
        eprintln!("{outcome}\n{trial} FAILED\n{}", trial.replay(options.rounds));
    }
    outcome.status == 0
}
