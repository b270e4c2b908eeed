//! `burrow run --trace`, from the guest's scheduler to Go's parser and to a real browser.

mod browser;
mod go;
mod page;

use std::fs;
use std::path::PathBuf;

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
        Self {
            outcome,
            path,
            _folder: folder,
        }
    }
}

#[test]
fn a_seed_gives_one_trace_byte_for_byte() {
    let trace = |seed, file| {
        let traced = Traced::new(scenario("churn").cpus(4).seed(seed), file);
        traced.outcome.succeeds();
        fs::read(&traced.path).unwrap()
    };
    assert!(trace(1, "a.html") == trace(1, "b, as typed.HTML"));
    assert!(trace(1, "a.trace") == trace(1, "b.trace"));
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
    fs::write(&old, "earlier").unwrap();
    for output in [&old, &new] {
        let run = scenario("names").qemu_args(["-no-such-option"]);
        let outcome = run.trace(output).run();
        outcome.has_status(125).stderr_has("was not written");
    }
    assert_eq!(fs::read_to_string(old).unwrap(), "earlier");
    assert!(!new.exists());
}
