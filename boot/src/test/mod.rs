//! `burrow test`: runs the tests of a package or a file.

mod libtest;
mod options;
mod progress;
mod report;
mod runner;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use burrow_abi::harness::{self, Listed};
use object::{Object, ObjectSection};

use crate::{
    compile::{Executable, Kind, Program},
    explore,
    folders::Folder,
    image,
    image_options::ImageOptions,
    launch::Launch,
    record,
    run::Run,
    status::{self, bail_usage},
};
use libtest::Listing;
pub use options::Options;
use report::{Report, Row, Verdict};
use runner::{Findings, Runner, name};

/// Builds and runs the tests, and returns the status to exit with.
pub fn run(options: &Options) -> Result<u8> {
    let guest = &options.guest;
    let image = ImageOptions {
        program: options.program()?,
        env: options.env.clone(),
        checked: options.checked,
        args: options.for_libtest(),
        ..ImageOptions::default()
    };
    let mut program = Program::find(&image.program, &options.selection)?;
    program.is_optimised = options.release && !guest.gdb;
    program.is_for_chaos = guest.has_chaos();
    // Whatever can be refused is refused before the build.
    guest.check_folders(program.kind)?;
    record::hosted(&program.name, &image, None)?;
    let (machine, recordings) = (&guest.machine()?, &guest.recordings()?);
    // As under cargo, tests start in their package. The user's own folders come later, and so win.
    let has_package = program.kind == Kind::Std && image.program.is_dir();
    let package = has_package.then(|| Folder::open(&image.program, None, true));
    let mut folders = Vec::from_iter(package.transpose().map_err(anyhow::Error::msg)?);
    folders.extend_from_slice(&guest.dir);
    let (name, folders, timeout) = (&program.name, &folders, options.timeout);
    let shows_runtime = program.shows_runtime(&image.env);
    let run =
        Run { name, image: &image, guest, folders, timeout, machine, recordings, shows_runtime };

    let (findings, mut failed, mut has_failed_whole) = (Findings::default(), 0, false);
    for suite in program.compile_tests(image.profile())? {
        eprintln!("     Running {}", suite.source.display());
        let (executable, file) = (&suite.executable, suite.executable.stripped()?);
        machine.check_memory(image::elf::end(&file)?)?;
        image::prepare(machine.boot)?;
        let listing =
            if program.kind == Kind::Std { list(options, &run, executable)? } else { None };
        let tests = match (program.kind, &listing) {
            (Kind::NoStd, _) => tests_in(&file)?,
            (Kind::Std, Some(listing)) => listing.tests(),
            (Kind::Std, None) => {
                if run.execute::<Options>(executable)? != 0 {
                    eprintln!("burrow: the tests of {} failed", suite.source.display());
                    has_failed_whole = true;
                }
                continue;
            }
        };
        failed += one_by_one(options, &run, program.kind, executable, tests, &findings)?;
    }
    findings.write_trace()?;
    if failed > 0 {
        eprintln!("burrow: {} failed", report::count(failed));
    }
    let has_leaked = findings.has_leaked.into_inner();
    if has_leaked && guest.explore.is_some() && !guest.leaks {
        eprintln!("{}", explore::LEFT_BEHIND);
    }
    Ok(match (has_leaked && guest.leaks, failed > 0 || has_failed_whole) {
        (true, _) => status::LEAKED,
        (_, true) => status::CHECK_FAILED,
        _ => 0,
    })
}

/// The tests of a suite with `std`, if each is to have a boot of its own.
fn list(options: &Options, run: &Run, executable: &Executable) -> Result<Option<Listing>> {
    let guest = &options.guest;
    if !(options.isolate || guest.leaks || guest.seed.is_some() || guest.explore.is_some()) {
        return Ok(None);
    }
    Listing::ask(|args| {
        let record = runner::record_with(run, args, guest.seed.or(guest.explore))?;
        let launch = Launch::new(executable, run.machine, &record);
        Ok(Launch { timeout: Some(options.timeout()), ..launch }.transcribe()?.1.text())
    })
}

/// Runs the chosen `tests` of a suite, reports them, and returns how many have failed.
fn one_by_one<'t>(
    options: &Options,
    run: &Run<'t>,
    kind: Kind,
    executable: &Executable,
    mut tests: Vec<Listed>,
    findings: &Findings<'t>,
) -> Result<usize> {
    let total = tests.len();
    tests.retain(|test| options.selects(name(test), test));
    let row = |test: &Listed| Row {
        name: name(test).into(),
        should_panic: test.should_panic,
        verdict: options.excuse(test).map(|reason| Verdict::Ignored(reason.into())),
    };
    let rows: Vec<_> = tests.iter().map(row).collect();
    if options.list {
        return Ok(report::list(&rows).map(|()| 0)?);
    }
    let to_run: Vec<_> = (0..rows.len()).filter(|&row| rows[row].verdict.is_none()).collect();
    let report = Arc::new(Mutex::new(Report::begin(rows)?));
    let runner = Runner { options, run, kind, executable, tests: &tests, findings, report };
    runner.run(&to_run)?;
    Ok(runner.report.lock().expect("no holder panics").end(total - tests.len())?)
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
