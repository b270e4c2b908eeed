//! `burrow run --trace`, from the guest's scheduler to Go's parser and to real browsers.

mod both_browsers;
mod chromium;
mod firefox;
mod go;
mod page;
mod profile;
mod tab;

use std::path::PathBuf;
use std::{fs, thread};

use burrow_tests::{Outcome, Run, guest};
use tempfile::TempDir;

const FILLED: &str = "The trace buffer filled up, so the trace ends before the program did.";

fn scenario(name: &str) -> Run {
    guest("trace").arg(name)
}

/// A run that has ended, and the trace that it left.
struct Traced {
    outcome: Outcome,
    path: PathBuf,
    _folder: TempDir,
}

impl Traced {
    fn new(run: Run, file: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(file);
        let outcome = run.trace(&path).run();
        outcome.check(path.exists(), "a trace");
        Self { outcome, path, _folder: folder }
    }
}

#[test]
fn a_seed_gives_one_output_and_one_trace_byte_for_byte() {
    let run = |seed, file| {
        let traced = Traced::new(scenario("churn").cpus(4).seed(seed), file);
        let output = traced.outcome.succeeds().stdout.clone();
        (output, fs::read(&traced.path).unwrap())
    };
    // All at once, so that the host disturbs each run in its own way.
    let [page, same_page, trace, same_trace, other] = thread::scope(|scope| {
        [(1, "a.html"), (1, "b, as typed.HTML"), (1, "a.trace"), (1, "b.trace"), (2, "a.trace")]
            .map(|(seed, file)| scope.spawn(move || run(seed, file)))
            .map(|running| running.join().unwrap())
    });
    for same in [&same_page, &trace, &same_trace] {
        assert_eq!(same.0, page.0);
    }
    assert!(page.1 == same_page.1, "the pages differ");
    assert!(trace.1 == same_trace.1, "the traces differ");
    assert_ne!(other.0, page.0);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_run() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("folder.html")).unwrap();
    for (name, cause) in [
        ("out.json", "must end in .html"),
        ("missing/out.html", "No such file"),
        ("folder.html", "Is a directory"),
    ] {
        let run = scenario("hang").trace(folder.path().join(name)).run();
        run.has_status(2).stderr_has(cause).stdout_is("");
    }
}

#[test]
fn a_guest_that_never_starts_leaves_the_output_as_it_was() {
    let folder = TempDir::new().unwrap();
    let (old, new) = (folder.path().join("a.html"), folder.path().join("b.html"));
    scenario("names").trace(&old).run();
    let earlier = fs::read(&old).unwrap();
    for output in [&old, &new] {
        let run = scenario("names").qemu_args(["-no-such-option"]);
        let outcome = run.trace(output).run();
        outcome.has_status(125).stderr_has("was not written");
    }
    assert!(fs::read(old).unwrap() == earlier);
    assert!(!new.exists());
}
