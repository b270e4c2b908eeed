//! `burrow lab`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use burrow_tests::{Outcome, burrow, root};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{awkward_folder, shell};

/// A lab that has been started.
struct Work {
    lab: &'static str,
    folder: PathBuf,
    parent: TempDir,
}

impl Work {
    fn start(lab: &'static str) -> Self {
        let parent = awkward_folder();
        let folder = parent.path().join("my lab, 1");
        Outcome::of(burrow().args(["lab", "start", lab]).arg(&folder)).succeeds();
        Self { lab, folder, parent }
    }

    /// Puts the shipped code in place of the student's.
    fn solve(&self) {
        let source = self.folder.join("kernel/src");
        fs::remove_dir_all(&source).unwrap();
        Outcome::of(Command::new("cp").arg("-R").arg(root().join("kernel/src")).arg(source))
            .succeeds();
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.folder.join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!(text.matches(old).count(), 1, "{old:?} in {file}");
        fs::write(path, text.replace(old, new)).unwrap();
    }

    /// As a student would, in the folder.
    fn grade(&self) -> Outcome {
        // The host's settings must not reach the tests.
        Outcome::of(
            burrow().current_dir(&self.folder).env("GOMAXPROCS", "3").args(["lab", "grade"]),
        )
    }

    /// As an autograder would. Returns `results.json` too.
    fn grade_for_gradescope(&self, options: &[&str]) -> (Outcome, Value) {
        let results = self.parent.path().join("results.json");
        let mut grade = burrow();
        grade.args(["lab", "grade", "--lab", self.lab]).arg(&self.folder).args(options);
        let outcome = Outcome::of(grade.arg("--gradescope").arg(&results));
        let results = serde_json::from_slice(&fs::read(results).unwrap());
        let results = results.unwrap_or_else(|error| panic!("{error}\n{outcome}"));
        (outcome, results)
    }
}

/// The tests that a report shows as failed.
fn failed(report: &Outcome) -> Vec<&str> {
    let lines = report.stdout.lines().filter(|line| line.starts_with("FAILED"));
    lines.filter_map(|line| line.split(' ').next_back()).collect()
}

/// Grades the empty lab, the shipped code, and that with `right` changed to `wrong` in `file`.
/// Returns the last report.
fn check(
    lab: &'static str,
    [file, right, wrong]: [&str; 3],
    must_fail: &[&str],
) -> (Work, Outcome) {
    let work = Work::start(lab);
    check_handout(&work.folder);
    work.grade()
        .has_status(1)
        .stdout_has("Score: 0/100")
        .never_says("not build")
        .never_says("warning");

    work.solve();
    work.grade().succeeds().stdout_has("Score: 100/100");

    work.edit(&format!("kernel/src/{file}"), right, wrong);
    let report = work.grade();
    report.has_status(1).stdout_has("    hint: ").never_says("100/100");
    report.check(failed(&report) == must_fail, format_args!("just {must_fail:?} to fail"));
    (work, report)
}

fn check_handout(folder: &Path) {
    let handout = fs::read_to_string(folder.join("README.md")).unwrap();
    let manifest = fs::read_to_string(folder.join("lab.toml")).unwrap();
    let headings = ["The idea", "The task", "Hints", "In the trace", "Questions", "How to work"];
    let functions = manifest.lines().filter_map(|line| line.strip_prefix("function = "));
    let expected = headings.map(|heading| format!("\n## {heading}\n")).into_iter();
    for text in expected.chain(functions.map(|name| format!("| {} |", name.replace('"', "`")))) {
        assert!(handout.contains(&text), "the handout lacks {text:?}");
    }
}

#[test]
fn run_queues_with_no_turn_for_the_global_one() {
    let mistake = ["sched/run/policy.rs", "p.schedtick.get().is_multiple_of(GLOBAL_TURN)", "false"];
    check("runq", mistake, &["the_global_queue_has_every_61st_turn"]);
}

#[test]
fn stealing_with_no_compare_and_swap() {
    let plain_store = "victim.head.store(head.wrapping_add(count), Release); {";
    let mistake = ["sched/model/runq.rs", "if victim.claim(head, count) {", plain_store];
    let (work, report) = check("steal", mistake, &["stolen_goroutines_run_once"]);

    // The reason names a goroutine, so only the very same interleaving gives it again.
    let line = |label| report.stdout.lines().find_map(|line| line.trim().strip_prefix(label));
    let (reason, _place) = line("why: ").unwrap().split_once(" at ").unwrap();
    shell(&work.folder, line("replay: ").unwrap()).has_status(2).stderr_has(reason);
}

#[test]
fn preemption_with_a_new_slice_for_runnext() {
    let mistake =
        ["sched/run/preempt.rs", "from != Source::Next || p.slice().is_over(now)", "true"];
    check("preempt", mistake, &["a_pair_shares_one_slice", "a_chain_loses_runnext"]);
}

#[test]
fn hand_off_that_forgets_the_slice() {
    let mistake = ["sched/run/handoff.rs", ".min(p.slice().ends.get())", ""];
    check("handoff", mistake, &["short_calls_cannot_outlast_the_slice"]);
}

#[test]
fn channels_where_a_waiting_sender_overtakes_the_buffer() {
    let overtake = "self.buffer.push_front(slot.take().unwrap()); mem::swap(slot, sender.slot())";
    let mistake = ["chan/channel.rs", "self.store(sender.slot())", overtake];
    check("chan", mistake, &["waiting_senders_go_behind_the_buffer", "each_value_arrives_once"]);
}

#[test]
fn a_mutex_with_no_starvation_mode() {
    let mistake = ["sync/mutex.rs", "was_woken && waiter.note.is_starving()", "false"];
    check("sync", mistake, &["a_starving_waiter_is_handed_the_lock"]);
}

/// Makes the kernel misbehave in a different way for each of the first tests of `sync`.
const MISCHIEF: &str = r#"
    let test = env::args().nth(1).unwrap();
    match test.as_str() {
        "a_waiter_parks_until_the_unlock" => process::exit(0),
        "waiters_wake_in_order" => {
            crate::println!("{test} passed\x1b[2J");
            process::exit(0)
        }
        "a_newcomer_may_go_first" => loop {
            x86_64::instructions::interrupts::disable();
            x86_64::instructions::hlt();
        },
        // With no table of handlers, this is a triple fault.
        "a_starving_waiter_is_handed_the_lock" => unsafe {
            core::arch::asm!("lidt [{}]", "int3", in(reg) &[0_u64; 2])
        },
        "one_holder_at_a_time" => panic!("in the kernel"),
        _ => {}
    }
    sysmon::start();"#;

#[test]
fn only_a_test_of_the_teachers_that_runs_to_its_end_earns_points() {
    let work = Work::start("sync");
    work.solve();
    work.edit("kernel/src/start.rs", "sysmon::start();", MISCHIEF);
    work.edit("lab.toml", "name = \"sync\"", "name = \"chan\"");
    fs::write(work.folder.join("tests.rs"), "not Rust").unwrap();
    fs::write(work.folder.join("kernel/build.rs"), "fn main() { panic!() }").unwrap();

    let (report, results) = work.grade_for_gradescope(&["--timeout=20"]);
    report.has_status(1).stdout_has("Lab 6").stdout_has("Score: 40/100");
    assert_eq!(results["score"], 40);
    let reasons = [
        "exited with 0 before the test had finished",
        "exited with 0 before the test had finished",
        "it hung, and was stopped after 20s",
        "triple fault",
        "panic: in the kernel",
    ];
    for (index, reason) in reasons.into_iter().enumerate() {
        report.stdout_has(reason);
        let test = &results["tests"][index];
        let output = test["output"].as_str().unwrap();
        assert!(output.contains(reason) && output.contains("hint: "), "{test}");
        assert!(!output.contains('\x1b'), "{test}");
        assert_eq!((&test["score"], &test["status"]), (&json!(0), &json!("failed")));
    }
    let passed = json!({
        "name": "wait_returns_at_zero", "score": 10, "max_score": 10, "status": "passed",
        "output": "", "output_format": "text",
    });
    assert_eq!(results["tests"][6], passed);
}

#[test]
fn a_kernel_that_does_not_build_gets_the_compilers_message() {
    let work = Work::start("chan");
    work.edit("kernel/src/chan/channel.rs", "todo!(\"State::send\")", "no_such_value");
    let (report, results) = work.grade_for_gradescope(&[]);
    let place = format!("{}/kernel/src/chan/channel.rs:", work.folder.display());
    report.has_status(1).stdout_has("Score: 0/100").stdout_has(&place);
    assert!(results["output"].as_str().unwrap().contains("no_such_value"), "{results}");
    assert!(results["tests"][7]["output"].as_str().unwrap().contains("does not build"));
    report.never_says("another version");

    work.edit("lab.toml", "started_from = \"", "started_from = \"old");
    work.grade().has_status(1).stdout_has("another version");

    fs::remove_dir_all(work.folder.join("kernel")).unwrap();
    let (report, results) = work.grade_for_gradescope(&[]);
    report.has_status(1).stdout_has("has no kernel/src");
    assert_eq!(results["score"], 0);
}

#[test]
fn a_machine_that_cannot_build_gives_no_grade() {
    let work = Work::start("chan");
    // No other test has this kernel, so it is not in the cache.
    work.edit("kernel/src/chan/channel.rs", "todo!(\"State::send\")", "todo!(\"mine\")");
    let mut grade = burrow();
    grade.args(["lab", "grade"]).arg(&work.folder).env("RUSTC", "false");
    Outcome::of(&mut grade).has_status(125).stderr_has("no grade").never_says("Score");
}

#[test]
fn labs_are_listed_and_mistakes_are_refused() {
    let lab =
        |args: &[&str], folder: &Path| Outcome::of(burrow().arg("lab").args(args).arg(folder));
    let list = Outcome::of(burrow().args(["lab", "list"]));
    let names: Vec<_> =
        list.succeeds().stdout.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(names, ["runq", "steal", "preempt", "handoff", "chan", "sync"]);

    let folder = awkward_folder();
    let folder = folder.path();
    lab(&["start", "queues"], folder).has_status(2).stderr_has("labs: runq, steal");
    lab(&["grade"], folder).has_status(2).stderr_has("--lab");
    lab(&["grade"], &folder.join("missing")).has_status(2).stderr_has("no such folder");
    lab(&["grade", "--gradescope=results.json"], folder).has_status(2).stderr_has("--lab");

    lab(&["start", "2"], folder).succeeds().stderr_has("Work stealing");
    let mine = folder.join("kernel/src/sched/run/steal.rs");
    fs::write(&mine, "my work").unwrap();
    lab(&["start", "steal"], folder).has_status(2).stderr_has("not empty");
    lab(&["grade", "--lab=steal", "--gradescope"], &mine).has_status(2).stderr_has(".json");
    assert_eq!(fs::read_to_string(mine).unwrap(), "my work");
}
