//! Programs that must not compile. In each, a line that ends in `//~ TEXT` must get an error that
//! says TEXT, and no other line may get one.

use std::{collections::BTreeSet, fs, process::Command};

use burrow_tests::{Outcome, burrow, root};

fn rejects(name: &str) {
    let path = format!("tests/compile_fail/{name}.rs");
    check(&Outcome::of(burrow().args(["build", &path, "--elf", "-o", "/dev/null"])), name);
}

fn check(outcome: &Outcome, name: &str) {
    let path = format!("tests/compile_fail/{name}.rs");
    outcome.has_status(125);

    let stderr = format!("\n{}", outcome.stderr).replace("\nwarning", "\n\0warning");
    let stderr = stderr.replace("\nerror", "\n\0error");
    let errors: Vec<(usize, &str)> = stderr
        .split('\0')
        .filter(|diagnostic| diagnostic.starts_with("error"))
        .filter_map(|error| {
            let (_, place) = error.split_once(&format!("/{name}.rs:"))?;
            Some((place.split_once(':')?.0.parse().ok()?, error))
        })
        .collect();

    let mut marked = BTreeSet::new();
    for (number, line) in (1..).zip(fs::read_to_string(root().join(&path)).unwrap().lines()) {
        let Some((_, reason)) = line.split_once("//~ ") else {
            continue;
        };
        // The error quotes the line, and with it the marker.
        let says = |error: &str| {
            let mut lines = error.lines();
            lines.any(|line| line.contains(reason) && !line.contains("//~"))
        };
        outcome.check(
            errors.iter().any(|&(at, error)| at == number && says(error)),
            format_args!("{reason:?} on line {number}"),
        );
        marked.insert(number);
    }
    outcome
        .check(errors.iter().all(|(at, _)| marked.contains(at)), "errors on the marked lines only");
}

#[test]
fn values_that_are_not_send() {
    rejects("not_send");
}

#[test]
fn borrows_that_end_too_soon() {
    rejects("short_lived");
}

#[test]
fn misused_macros() {
    rejects("macros");
}

#[test]
fn a_goroutine_that_is_run_or_woken_twice() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"cp -R "$0/kernel" "$0/examples/hello.rs" .; cd kernel/src/sched/run
        cp "$0/tests/compile_fail/rights.rs" .; echo 'mod rights;' >> mod.rs"#;
    Outcome::of(Command::new("sh").args(["-ec", script]).arg(root()).current_dir(&folder))
        .succeeds();
    check(
        &Outcome::of(burrow().args(["run", "hello.rs", "--checked"]).current_dir(&folder)),
        "rights",
    );
}
