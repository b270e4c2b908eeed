//! `burrow test`: runs the `#[burrow::test]` functions of a package or a file.
//!
//! A boot takes far longer than most tests, so tests share one, in batches. A test that fails, or
//! leaves something running, ends its boot, and the rest of the batch goes on in a new one.

mod options;
mod progress;
mod report;

use std::{
    fs,
    num::NonZero,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use burrow_abi::{
    boot::Entry,
    harness::{self, Listed},
};
use object::{Object, ObjectSection};

use crate::{
    cli::ImageOptions,
    compile::{Executable, Program},
    console::Streams,
    image,
    launch::{self, Launch},
    qemu::{Accelerator, Clock, Firmware, Machine},
    record, run,
    status::{self, bail_usage},
};
pub use options::Options;
use progress::Progress;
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
    let mut program = Program::find(&image.program)?;
    program.is_optimised = options.release;
    let runner = Runner {
        options,
        record: record::hosted(&program.name, &image, options.seed)?,
        machine: Machine {
            cpus: options.cpus,
            memory: options.memory,
            clock: match options.seed {
                Some(_) => Clock::Virtual,
                None => Clock::Real(options.accel.unwrap_or_else(Accelerator::best)),
            },
            firmware: Firmware::Bios,
            extra: Vec::new(),
        },
    };
    if !options.list {
        // Whatever can be refused is refused before the build.
        run::check_memory(&runner.machine, 1)?;
        runner.machine.command()?;
    }

    let mut failed = 0;
    for suite in program.compile_tests(image.profile())? {
        eprintln!("     Running {}", suite.source.display());
        failed += runner.run_suite(&suite.executable)?;
    }
    if failed > 0 {
        eprintln!("burrow: {} failed", report::count(failed));
    }
    Ok(if failed == 0 { 0 } else { status::CHECK_FAILED })
}

/// What all boots have in common.
struct Runner<'a> {
    options: &'a Options,
    machine: Machine,
    /// The boot record, but for the tests.
    record: String,
}

impl Runner<'_> {
    /// Runs and reports the tests of one crate, and returns how many failed.
    fn run_suite(&self, executable: &Executable) -> Result<usize> {
        let options = self.options;
        let file = fs::read(executable.stripped())?;
        let mut tests = tests_in(&file)?;
        let total = tests.len();
        tests.retain(|test| options.selects(name(test), test));
        let row = |test: &Listed| Row {
            name: name(test).into(),
            should_panic: test.should_panic,
            verdict: options.excuse(test).map(|reason| Verdict::Ignored(reason.into())),
        };
        let rows: Vec<_> = tests.iter().map(row).collect();
        if options.list {
            report::list(&rows)?;
            return Ok(0);
        }

        let to_run: Vec<_> = (0..rows.len()).filter(|&row| rows[row].verdict.is_none()).collect();
        if !to_run.is_empty() {
            run::check_memory(&self.machine, file.len() as u64)?;
            image::prepare(self.machine.firmware)?;
        }
        // Under a seed, a test must do the same whichever others are run.
        let batch = if options.isolate || options.seed.is_some() { 1 } else { BATCH };
        let batches: Vec<_> = to_run.chunks(batch).collect();
        let width = options.test_threads.map_or_else(launch::host_cores, NonZero::get);
        let report = Arc::new(Mutex::new(Report::begin(rows)?));
        launch::side_by_side(
            &batches,
            if options.nocapture { 1 } else { width },
            |batch| self.run_batch(executable, &tests, batch, &report),
            |_, ()| Ok(()),
        )?;
        Ok(report.lock().expect("no holder panics").end(total - tests.len())?)
    }

    /// Boots as often as it takes to judge the `tests` in these `rows`.
    fn run_batch(
        &self,
        executable: &Executable,
        tests: &[Listed],
        mut rows: &[usize],
        report: &Arc<Mutex<Report>>,
    ) -> Result<()> {
        let Options { timeout, nocapture, env, .. } = self.options;
        while !rows.is_empty() {
            let mut record = self.record.clone();
            record.extend(rows.iter().map(|&row| Entry::Test(tests[row].path).to_string()));
            let launch = Launch {
                executable,
                machine: &self.machine,
                record: &record,
                variables: env,
                timeout: None,
                verbose: false,
            };
            let progress = Progress::new(rows.into(), report.clone(), *timeout, !nocapture);
            let progress = Arc::new(Mutex::new(progress));
            let finish =
                launch.run(&mut self.machine.command()?, Streams::Watched(progress.clone()))?;
            rows = &rows[progress.lock().expect("no holder panics").end(finish)?..];
        }
        Ok(())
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
