//! `--profile`, and the blocking profile that Go makes of a trace.

use std::{fs, path::Path, process::Command};

use burrow_tests::Outcome;

use crate::{Traced, scenario};

fn top(profile: &Path, options: &[&str]) -> Outcome {
    Outcome::of(Command::new("go").args(["tool", "pprof", "-top"]).args(options).arg(profile))
}

#[test]
fn a_profile_shares_out_the_time_as_it_was_spent() {
    let folder = tempfile::TempDir::with_prefix("my profiles, ").unwrap();
    let [pprof, svg] = ["cpu.pprof", "cpu.SVG"].map(|name| folder.path().join(name));
    let profile = |path: &Path| scenario("uneven").cpus(1).seed(1).option("--profile", path).run();
    // The second of each replaces the first.
    for path in [&pprof, &svg, &pprof, &svg] {
        profile(path).succeeds().stderr_has(" samples to ");
    }
    let top = top(&pprof, &[]);
    top.succeeds().never_says("interrupt");
    for (function, expected) in [("main::heavy", 75.0), ("main::light", 25.0)] {
        let line =
            top.stdout_has(function).stdout.lines().find(|it| it.ends_with(function)).unwrap();
        let share: f64 =
            line.split_whitespace().nth(4).unwrap().trim_end_matches('%').parse().unwrap();
        top.check((share - expected).abs() < 6.0, format_args!("{expected}% in {function}"));
    }
    assert!(fs::read_to_string(&svg).unwrap().contains("<title>main::heavy ("));
    profile(&folder.path().join("cpu.png")).has_status(2).stderr_has("must end in .svg");
}

#[test]
fn a_blocking_profile_names_the_programs_line() {
    let traced = Traced::new(scenario("queues").cpus(1).seed(1), "out.trace");
    let profile = traced.path.with_extension("pprof");
    let made = Command::new("go").args(["tool", "trace", "-pprof=sync"]).arg(&traced.path).output();
    fs::write(&profile, made.unwrap().stdout).unwrap();
    top(&profile, &["-lines"]).stdout_has("main::join_all tests/guest/trace.rs:");
}
