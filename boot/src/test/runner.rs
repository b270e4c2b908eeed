//! Boots the tests of one crate, and judges each.
//!
//! A boot takes far longer than most tests, so `#[burrow::test]`s share one, in batches. A test that
//! fails, or leaves something running, ends its boot, and the rest of the batch goes on in a new one.

use std::{
    num::NonZero,
    path::Path,
    sync::{Arc, Mutex, mpsc},
};

use anyhow::Result;
use burrow_abi::{boot::Entry, harness::Listed};

use super::{
    Options, libtest,
    progress::{Progress, Recorder},
    report::{Report, Verdict},
};
use crate::{
    compile::{Executable, Kind},
    console::{Streams, Terminal},
    explore::{self, Replay},
    image_options::ImageOptions,
    launch::{self, Finish, Launch},
    record,
    run::Run,
    trace::Capture,
};

/// The most tests in a batch. It is the same on every host, so the same tests share their statics.
const BATCH: usize = 50;

/// What the boots of all suites leave for the command's end.
#[derive(Default)]
pub struct Findings<'a> {
    /// That of the first boot in which a test failed, or else of the latest.
    trace: Mutex<Option<Traced<'a>>>,
    pub has_leaked: std::sync::atomic::AtomicBool,
}

impl Findings<'_> {
    pub fn write_trace(&self) -> Result<()> {
        let kept = self.trace.lock().expect("no holder panics").take();
        kept.map_or(Ok(()), |kept| kept.capture.finish())
    }
}

/// The trace of one boot.
struct Traced<'a> {
    capture: Capture<'a>,
    has_failed: bool,
}

pub struct Runner<'a, 't> {
    pub options: &'a Options,
    pub run: &'a Run<'t>,
    pub kind: Kind,
    pub executable: &'a Executable,
    /// One for each row of the report.
    pub tests: &'a [Listed<'a>],
    pub findings: &'a Findings<'t>,
    pub report: Arc<Mutex<Report>>,
}

impl<'t> Runner<'_, 't> {
    /// Judges the tests in these `rows`.
    pub fn run(&self, rows: &[usize]) -> Result<()> {
        let Options { guest, isolate, nocapture, test_threads, .. } = self.options;
        if let Some(count) = guest.explore {
            return rows.iter().try_for_each(|&row| self.explore(row, count));
        }
        // Under a seed, a test must do the same whichever others are run.
        let is_alone = *isolate || guest.seed.is_some() || self.kind == Kind::Std;
        let batches = rows.chunks(if is_alone { 1 } else { BATCH });
        let width = test_threads.map_or_else(launch::host_cores, NonZero::get);
        let width = if *nocapture || guest.is_exclusive() { 1 } else { width.min(batches.len()) };
        launch::side_by_side(batches, width, |batch| self.run_batch(batch), Ok)
    }

    /// Boots as often as it takes to judge the tests in these `rows`.
    fn run_batch(&self, mut rows: &[usize]) -> Result<()> {
        while !rows.is_empty() {
            let (report, places) = (self.report.clone(), rows.to_vec());
            let record = move |test: usize, verdict| {
                report.lock().expect("no holder panics").record(places[test], verdict)
            };
            let (judged, traced) =
                self.boot(rows, self.options.guest.seed, &|| false, Box::new(record))?;
            self.keep(traced);
            rows = &rows[judged..];
        }
        Ok(())
    }

    /// Judges one test by the seeds from 1 to `count`.
    fn explore(&self, row: usize, count: u64) -> Result<()> {
        let failure = explore::first_failure(count, |seed, is_moot| {
            let (sender, verdicts) = mpsc::channel();
            let record = move |_, verdict| sender.send(verdict).map_err(std::io::Error::other);
            let (_, traced) = self.boot(&[row], Some(seed), is_moot, Box::new(record))?;
            let Ok(Verdict::Failed(output)) = verdicts.try_recv() else { return Ok(None) };
            Ok(Some((output, traced)))
        })?;
        let verdict = failure.map_or(Verdict::Passed, |(seed, (output, traced))| {
            self.keep(traced);
            let replay = Replay::of_test::<Options>([
                Path::new(".").join(&self.run.image.program).into(),
                name(&self.tests[row]).into(),
            ]);
            Verdict::Failed(format!(
                "{output}\nnote: seed {seed} failed. To replay it, run:\n{}",
                replay.with_seed(seed)
            ))
        });
        Ok(self.report.lock().expect("no holder panics").record(row, verdict)?)
    }

    /// Boots once, and returns how many of the tests in `rows` that has judged.
    fn boot(
        &self,
        rows: &[usize],
        seed: Option<u64>,
        is_moot: &(dyn Fn() -> bool + Sync),
        mut recorder: Recorder,
    ) -> Result<(usize, Option<Traced<'t>>)> {
        let Options { guest, nocapture, .. } = self.options;
        let first = name(&self.tests[rows[0]]);
        let record = match self.kind {
            Kind::Std => record_with(self.run, &libtest::only(first), seed)?,
            Kind::NoStd => {
                let tests = rows.iter().map(|&row| Entry::Test(self.tests[row].path).to_string());
                record_with(self.run, &[], seed)? + &tests.collect::<String>()
            }
        } + &guest.entries()?;
        let capture = Capture::new(self.run.recordings, self.executable, self.run.name, seed)?;
        let launch = Launch {
            shows_runtime: self.run.shows_runtime,
            folders: self.run.folders,
            waits_for_gdb: guest.gdb,
            capture: capture.as_ref(),
            has_leaked: Some(&self.findings.has_leaked),
            is_moot,
            ..Launch::new(self.executable, self.run.machine, &record)
        };
        let is_captured = !nocapture || guest.explore.is_some();
        let (judged, has_failed) = if self.kind == Kind::Std {
            let (finish, output) =
                Launch { timeout: Some(self.options.timeout()), ..launch }.transcribe()?;
            let (verdict, output) = libtest::judge(first, finish, &output.text());
            let has_failed = matches!(verdict, Verdict::Failed(_));
            if !is_captured && !has_failed {
                Terminal::new(None).print(output.as_bytes())?;
            }
            recorder(0, verdict)?;
            (1, has_failed)
        } else {
            let progress = Progress::new(rows.len(), recorder, self.options.timeout(), is_captured);
            let progress = Arc::new(Mutex::new(progress));
            let finish = launch.run(Streams::Watched(progress.clone()))?;
            let has_failed = !matches!(finish, Finish::Status(0));
            (progress.lock().expect("no holder panics").end(finish)?, has_failed)
        };
        Ok((judged, capture.map(|capture| Traced { capture, has_failed })))
    }

    fn keep(&self, traced: Option<Traced<'t>>) {
        let mut kept = self.findings.trace.lock().expect("no holder panics");
        if !kept.as_ref().is_some_and(|kept| kept.has_failed) {
            *kept = traced;
        }
    }
}

/// A test's path within its crate.
pub fn name<'a>(test: &Listed<'a>) -> &'a str {
    test.path.split_once("::").map_or(test.path, |(_, name)| name)
}

/// The boot record of `run` with other arguments.
pub fn record_with(run: &Run, args: &[&str], seed: Option<u64>) -> Result<String> {
    let args = args.iter().map(|&it| it.into()).collect();
    let image = ImageOptions { args, env: run.image.env.clone(), ..ImageOptions::default() };
    record::hosted(run.name, &image, seed)
}
