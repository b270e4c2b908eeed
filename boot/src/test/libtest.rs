//! `burrow test` for ordinary Rust, where each suite is a program with Rust's own harness.

use anyhow::Result;
use burrow_abi::harness::Listed;

use super::report::Verdict;
use crate::{launch::Finish, qemu::Stop};

/// What the harness prints for `--list`, without and with `--ignored`.
pub struct Listing {
    /// Each as a path with an empty crate's name.
    paths: Vec<String>,
    ignored: Vec<String>,
}

impl Listing {
    /// `run` boots the suite with some arguments. `None` if it has another harness, which knows no `--list`.
    pub fn ask(run: impl Fn(&[&str]) -> Result<String>) -> Result<Option<Self>> {
        let paths = |text: &str| {
            let names = text.lines().filter_map(|line| line.strip_suffix(": test"));
            names.map(|name| format!("::{name}")).collect()
        };
        let all = run(&["--list"])?;
        if !all.lines().last().is_some_and(|total| total.contains(" benchmark")) {
            return Ok(None);
        }
        Ok(Some(Self { paths: paths(&all), ignored: paths(&run(&["--list", "--ignored"])?) }))
    }

    pub fn tests(&self) -> Vec<Listed<'_>> {
        let ignored = |path| self.ignored.contains(path).then_some("");
        self.paths
            .iter()
            .map(|path| Listed { path, should_panic: false, ignored: ignored(path) })
            .collect()
    }
}

/// The arguments that run one test.
pub fn only(name: &str) -> [&str; 5] {
    [name, "--exact", "--include-ignored", "--nocapture", "--format=terse"]
}

/// Judges such a run. Returns the verdict, and the `output` without the harness's own lines.
pub fn judge(name: &str, finish: Finish, output: &str) -> (Verdict, String) {
    let output = output.split_once("running 1 test\n").map_or(output, |(_, rest)| rest);
    let passed = output.split_once(".\ntest result: ok. 1 passed");
    let failed = output.split_once(&format!("{name} --- FAILED\n"));
    let own = passed.or(failed).map_or(output, |(own, _)| own).to_owned();
    let note = match (finish, passed, failed) {
        (Finish::Status(0), Some(_), _) => return (Verdict::Passed, own),
        // The harness says why, if that is not a panic.
        (_, _, Some((_, summary))) => {
            let reason = summary.split_once(" stdout ----\n").map_or("", |(_, rest)| rest);
            reason.split("\nfailures:").next().unwrap_or_default().into()
        }
        // A report of leaks comes after the summary.
        (_, Some((_, summary)), _) => summary.split_once('\n').unwrap_or_default().1.into(),
        (Finish::Status(status), ..) => {
            format!("note: the program exited with {status} before the test returned")
        }
        (Finish::Stopped(Stop::Quit), ..) => "note: it was stopped".into(),
        (Finish::Stopped(_), ..) => "note: timed out before the test returned".into(),
        (Finish::Died(how), ..) => format!("note: {how}"),
    };
    (Verdict::Failed(format!("{own}{note}").trim().into()), own)
}
