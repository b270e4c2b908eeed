//! `burrow test`: runs the `#[burrow::test]` functions of a package or a file.
//!
//! A boot takes far longer than most tests, so tests share one, in batches. A test that fails, or
//! leaves something running, ends its boot, and the rest of the batch goes on in a new one.

mod libtest;
mod options;
mod progress;
mod report;

use std::{
    num::NonZero,
    path::Path,
    sync::{Arc, Mutex, mpsc},
};

use anyhow::Result;
use burrow_abi::{
    boot::Entry,
    harness::{self, Listed},
};
use object::{Object, ObjectSection};

use crate::{
    compile::{Executable, Kind, Program},
    console::Streams,
    explore::{self, Replay},
    image,
    image_options::ImageOptions,
    launch::{self, Finish, Launch},
    qemu::Machine,
    record,
    status::{self, bail_usage},
    trace::{Capture, Destination},
};
pub use options::Options;
use progress::{Progress, Recorder};
use report::{Report, Row, Verdict};

/// The most tests in a batch. It is the same on every host, so the same tests share their statics.
const BATCH: usize = 50;

/// Builds and runs the tests, and returns the status to exit with.
pub fn run(options: &Options) -> Result<u8> {
    let image = ImageOptions {
        program: options.program()?,
        env: options.env.clone(),
        checked: options.checked,
        ..ImageOptions::default()
    };
    let mut program = Program::find(&image.program, &options.selection)?;
    program.is_optimised = options.release && !options.guest.gdb;
    options.guest.check_folders(program.kind)?;
    if program.kind == Kind::Std {
        return libtest::run(options, &program, image);
    }
    // Whatever can be refused is refused before the build.
    record::hosted(&program.name, &image, None)?;
    let machine = (!options.list).then(|| options.guest.machine()).transpose()?;
    let trace = options.guest.trace()?;
    let kept_trace = Mutex::default();

    let mut failed = 0;
    for suite in program.compile_tests(image.profile())? {
        eprintln!("     Running {}", suite.source.display());
        let file = suite.executable.stripped()?;
        let mut tests = tests_in(&file)?;
        let total = tests.len();
        tests.retain(|test| options.selects(name(test), test));
        let row = |test: &Listed| Row {
            name: name(test).into(),
            should_panic: test.should_panic,
            verdict: options.excuse(test).map(|reason| Verdict::Ignored(reason.into())),
        };
        let rows: Vec<_> = tests.iter().map(row).collect();
        let Some(machine) = &machine else {
            report::list(&rows)?;
            continue;
        };
        let to_run: Vec<_> = (0..rows.len()).filter(|&row| rows[row].verdict.is_none()).collect();
        if !to_run.is_empty() {
            machine.check_memory(image::elf::end(&file)?)?;
            image::prepare(machine.boot)?;
        }
        let runner = Runner {
            options,
            program: &program.name,
            image: &image,
            machine,
            executable: &suite.executable,
            tests: &tests,
            trace: trace.as_ref(),
            kept_trace: &kept_trace,
            report: Arc::new(Mutex::new(Report::begin(rows)?)),
        };
        runner.run(&to_run)?;
        failed += runner.report.lock().expect("no holder panics").end(total - tests.len())?;
    }
    if let Some(Traced { capture, .. }) = kept_trace.into_inner().expect("no holder panics") {
        capture.finish()?;
    }
    if failed > 0 {
        eprintln!("burrow: {} failed", report::count(failed));
    }
    Ok(if failed == 0 { 0 } else { status::CHECK_FAILED })
}

/// The trace of one boot.
struct Traced<'a> {
    capture: Capture<'a>,
    has_failed: bool,
}

/// Runs the tests of one crate.
struct Runner<'a, 't> {
    options: &'a Options,
    program: &'a str,
    image: &'a ImageOptions,
    machine: &'a Machine,
    executable: &'a Executable,
    /// One for each row of the report.
    tests: &'a [Listed<'a>],
    trace: Option<&'t Destination>,
    /// That of the first boot in which a test failed, or else of the latest.
    kept_trace: &'a Mutex<Option<Traced<'t>>>,
    report: Arc<Mutex<Report>>,
}

impl<'t> Runner<'_, 't> {
    /// Judges the tests in these `rows`.
    fn run(&self, rows: &[usize]) -> Result<()> {
        let Options { guest, isolate, nocapture, test_threads, .. } = self.options;
        if let Some(count) = guest.explore {
            return rows.iter().try_for_each(|&row| self.explore(row, count));
        }
        // Under a seed, a test must do the same whichever others are run.
        let batches = rows.chunks(if *isolate || guest.seed.is_some() { 1 } else { BATCH });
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
                Path::new(".").join(&self.image.program).into(),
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
        recorder: Recorder,
    ) -> Result<(usize, Option<Traced<'t>>)> {
        let Options { guest, nocapture, env, .. } = self.options;
        let mut record = record::hosted(self.program, self.image, seed)?;
        record.extend(rows.iter().map(|&row| Entry::Test(self.tests[row].path).to_string()));
        let capture = Capture::new(self.trace, self.executable)?;
        let launch = Launch {
            variables: env,
            waits_for_gdb: guest.gdb,
            capture: capture.as_ref(),
            is_moot,
            ..Launch::new(self.executable, self.machine, &record)
        };
        let is_captured = !nocapture || guest.explore.is_some();
        let progress = Progress::new(rows.len(), recorder, self.options.timeout(), is_captured);
        let progress = Arc::new(Mutex::new(progress));
        let finish = launch.run(Streams::Watched(progress.clone()))?;
        let has_failed = !matches!(finish, Finish::Status(0));
        let judged = progress.lock().expect("no holder panics").end(finish)?;
        Ok((judged, capture.map(|capture| Traced { capture, has_failed })))
    }

    fn keep(&self, traced: Option<Traced<'t>>) {
        let mut kept = self.kept_trace.lock().expect("no holder panics");
        if !kept.as_ref().is_some_and(|kept| kept.has_failed) {
            *kept = traced;
        }
    }
}

/// The tests in an executable, in the order of their names.
fn tests_in(executable: &[u8]) -> Result<Vec<Listed<'_>>> {
    let file = object::File::parse(executable)?;
    let section = file.section_by_name(harness::LIST_SECTION).map(|section| section.data());
    let mut tests: Vec<_> = harness::listed(str::from_utf8(section.unwrap_or(Ok(&[]))?)?).collect();
    tests.sort_by_key(|test| test.path);
    // Tests inside functions can get the same path.
    if let Some(pair) = tests.windows(2).find(|pair| pair[0].path == pair[1].path) {
        bail_usage!("two tests are called {}", name(&pair[0]));
    }
    Ok(tests)
}

/// A test's path within its crate.
fn name<'a>(test: &Listed<'a>) -> &'a str {
    test.path.split_once("::").map_or(test.path, |(_, name)| name)
}
