//! `burrow lab grade`: boots each test on each of its seeds, and judges how it ended.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::Path,
};

use anyhow::{Result, bail};
use signal_hook::consts::SIGQUIT;

use super::{
    GradeOptions,
    catalog::{Lab, Started, TESTS, Test},
    report::{DOES_NOT_BUILD, Failure, Mark, Report},
    submission::{BuildErrors, Submission},
};
use crate::{
    launch::{self, Finish, Launch},
    output::{self, Kind, Output},
    qemu::{self, Clock, Machine, Memory, Stop},
    record, shell,
    status::{self, Signalled, bail_usage},
};

pub const OTHER_RELEASE: &str = "this lab was started by another release of burrow, so it has no grade: \
    grade it with that release, or start it again and copy your work over";

const RESULTS: Kind = Kind {
    name: "a result of `burrow lab grade`",
    recognises: |file| output::is_json_with(file, &["score", "tests", "output_format"]),
};

/// Grades one folder, with a whole report. Returns the status to exit with.
pub fn one(folder: &Path, options: &GradeOptions) -> Result<u8> {
    let lab = lab_of(folder, options)?;
    // From here on, no earlier results are left to be taken for these.
    let results = options.gradescope.as_deref().map(create).transpose()?;
    qemu::program()?;
    let graded = run_tests(&lab, folder, options, Box::new(io::stdout()))?;
    if let Some(results) = results {
        // Students read these, and a replay would give the teacher's seed away.
        let json = graded.as_ref().map_or_else(
            || serde_json::json!({"output": OTHER_RELEASE, "output_format": "text", "tests": [], "score": null}),
            |report| report.for_gradescope(options.seed.is_none()),
        );
        results.write(format!("{json:#}\n").as_bytes())?;
    }
    let Some(report) = graded else { bail!(OTHER_RELEASE) };
    writeln!(io::stdout(), "\nScore: {}/{}", report.score(), lab.points())?;
    Ok(if report.is_full_marks() { 0 } else { status::CHECK_FAILED })
}

pub fn lab_of(folder: &Path, options: &GradeOptions) -> Result<Lab> {
    if !folder.is_dir() {
        bail_usage!("{}: no such folder", folder.display());
    }
    options.lab.as_deref().map_or_else(|| Started::read(folder)?.lab(), Lab::find)
}

/// `None` if the submission is from another release, which may be why it has lost points.
pub fn run_tests<'a>(
    lab: &'a Lab,
    folder: &Path,
    options: &GradeOptions,
    terminal: Box<dyn Write>,
) -> Result<Option<Report<'a>>> {
    let built = match folder.join(lab.source()).exists() {
        true => Submission::build(lab, folder)?,
        false => {
            Err(BuildErrors(format!("{} has no {}\n", folder.display(), lab.source().display())))
        }
    };
    let is_from_another_release = Started::is_from_another_release(folder);
    let mut report =
        Report::begin(lab, if is_from_another_release { Box::new(io::sink()) } else { terminal })?;
    match built {
        Ok(submission) => launch::side_by_side(
            lab.tests.iter(),
            launch::host_cores(),
            |test| Ok(Mark { test, failure: first_failure(&submission, folder, test, options)? }),
            |mark| Ok(report.add(mark)?),
        )?,
        Err(BuildErrors(errors)) => {
            report.note(&errors)?;
            for test in &lab.tests {
                report.add(Mark { test, failure: Some(Failure::without_a_run(DOES_NOT_BUILD)) })?;
            }
        }
    }
    Ok((!is_from_another_release || report.is_full_marks()).then_some(report))
}

fn create(path: &Path) -> Result<Output> {
    if path.extension().is_none_or(|extension| extension != "json") {
        bail_usage!("--gradescope names the .json file to write, and not {}", path.display());
    }
    let output = Output::claim(path, RESULTS)?;
    output.write(b"").map(|()| output)
}

fn first_failure(
    submission: &Submission,
    folder: &Path,
    test: &Test,
    options: &GradeOptions,
) -> Result<Option<Failure>> {
    let machine = Machine::new(test.cpus, Memory::DEFAULT, Clock::Virtual);
    for seed in test.seeds.iter().map(|seed| seed.wrapping_add(options.seed.unwrap_or(0))) {
        let record = record::isolated(&["tests", &test.name], &test.env, seed);
        let launch = Launch {
            shows_runtime: true,
            timeout: Some(options.timeout),
            ..Launch::new(&submission.executable, &machine, &record)
        };
        let (finish, output) = launch.transcribe()?;
        let output = submission.paths.for_student(&output.text());
        let receipt = format!("{} {}\n", test.name, submission.receipt);
        let reason = match finish {
            Finish::Status(0) if output.contains(&receipt) => continue,
            Finish::Status(0) => "the program exited with 0 before the test had finished".into(),
            Finish::Status(status) => {
                last_words(&output).unwrap_or_else(|| format!("the program exited with {status}"))
            }
            Finish::Stopped(Stop::TimedOut | Stop::Moot) => {
                format!("it hung, and was stopped after {:?}", options.timeout)
            }
            Finish::Stopped(Stop::Quit) => bail!(Signalled(SIGQUIT)),
            Finish::Died(how) => how,
        };
        return Ok(Some(Failure {
            reason,
            output,
            replay: Some(replay(folder, test, seed, options)),
        }));
    }
    Ok(None)
}

/// The kernel's report of a panic or a fatal error, without the backtraces.
fn last_words(output: &str) -> Option<String> {
    let start = ["panic: ", "fatal error: "].iter().filter_map(|words| output.find(words)).min()?;
    output[start..].split("\n\n").next().map(|report| report.trim_end().into())
}

/// The command that repeats one boot, with the student's copy of the tests.
fn replay(folder: &Path, test: &Test, seed: u64, options: &GradeOptions) -> String {
    let timeout = options.timeout.as_secs_f64();
    let flags = format!("--checked --cpus {} --seed {seed} --timeout {timeout}", test.cpus);
    let mut words: Vec<OsString> = vec!["burrow".into(), "run".into()];
    words.push(folder.join(TESTS).into());
    words.extend(flags.split(' ').map(Into::into));
    words.extend(test.env.iter().flat_map(|variable| ["--env".into(), variable.into()]));
    words.extend(["--".into(), (&test.name).into()]);
    shell::join(words)
}
