//! `burrow lab grade`: boots each test on each of its seeds, and judges how it ended.

use std::{ffi::OsString, io, path::Path};

use anyhow::{Result, bail};
use signal_hook::consts::SIGQUIT;

use super::{
    GradeOptions,
    catalog::{Lab, SOURCE, Started, TESTS, Test},
    report::{Failure, Mark, Report},
    submission::{BuildErrors, Submission},
};
use crate::{
    launch::{self, Finish, Launch},
    output::{self, Kind, Output},
    qemu::{self, Clock, Machine, Memory, Stop},
    record, shell,
    status::{self, Signalled, bail_usage},
};

const OTHER_VERSION: &str = "This lab was started by another version of burrow. If the errors are \
    not in your own code, grade it with that version, or start it again and copy your functions over.\n";

const RESULTS: Kind = Kind {
    name: "a result of `burrow lab grade`",
    recognises: |file| output::is_json_with(file, &["score", "tests", "output_format"]),
};

/// Returns the status to exit with.
pub fn grade(options: &GradeOptions) -> Result<u8> {
    let folder = &options.dir;
    if !folder.is_dir() {
        bail_usage!("{}: no such folder", folder.display());
    }
    let lab = options.lab.as_deref().map_or_else(|| Started::read(folder)?.lab(), Lab::find)?;
    // From here on, no earlier results are left to be taken for these.
    let results = options.gradescope.as_deref().map(create).transpose()?;
    qemu::program()?;

    let built = match folder.join(SOURCE).is_dir() {
        true => Submission::build(&lab, folder)?,
        false => Err(BuildErrors(format!("{} has no {SOURCE}\n", folder.display()))),
    };
    let mut report = Report::begin(&lab, io::stdout())?;
    match built {
        Ok(submission) => launch::side_by_side(
            lab.tests.iter(),
            launch::host_cores(),
            |test| Ok(Mark { test, failure: first_failure(&submission, test, options)? }),
            |mark| Ok(report.add(mark)?),
        )?,
        Err(BuildErrors(errors)) => {
            report.note(&errors)?;
            if Started::read(folder).is_ok_and(|started| started.is_from_another_kernel()) {
                report.note(OTHER_VERSION)?;
            }
            for test in &lab.tests {
                let failure = Some(Failure::without_a_run("the kernel does not build"));
                report.add(Mark { test, failure })?;
            }
        }
    }
    report.end()?;
    if let Some(results) = results {
        results.write(format!("{:#}\n", report.for_gradescope()).as_bytes())?;
    }
    Ok(if report.is_full_marks() { 0 } else { status::CHECK_FAILED })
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
    test: &Test,
    options: &GradeOptions,
) -> Result<Option<Failure>> {
    let machine = Machine::new(test.cpus, Memory::DEFAULT, Clock::Virtual);
    for &seed in &test.seeds {
        let record = record::isolated(&["tests", &test.name], &test.env, seed);
        let launch = Launch {
            variables: &["GOTRACEBACK=system".into()],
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
        return Ok(Some(Failure { reason, output, replay: Some(replay(test, seed, options)) }));
    }
    Ok(None)
}

/// The kernel's report of a panic or a fatal error, without the backtraces.
fn last_words(output: &str) -> Option<String> {
    let start = ["panic: ", "fatal error: "].iter().filter_map(|words| output.find(words)).min()?;
    output[start..].split("\n\n").next().map(|report| report.trim_end().into())
}

/// The command that repeats one boot, with the student's copy of the tests.
fn replay(test: &Test, seed: u64, options: &GradeOptions) -> String {
    let timeout = options.timeout.as_secs_f64();
    let flags = format!("--checked --cpus {} --seed {seed} --timeout {timeout}", test.cpus);
    let mut words: Vec<OsString> = vec!["burrow".into(), "run".into()];
    words.push(options.dir.join(TESTS).into());
    words.extend(flags.split(' ').map(Into::into));
    words.extend(test.env.iter().flat_map(|variable| ["--env".into(), variable.into()]));
    words.extend(["--".into(), (&test.name).into()]);
    shell::join(words)
}
