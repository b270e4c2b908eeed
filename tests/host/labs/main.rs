//! `burrow lab`. Most of these build a kernel, so they run only when named: `cargo test --test labs`.

mod class;
mod mutants;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use burrow_tests::{Outcome, awkward_folder, burrow, root, shell};
use serde_json::{Value, json};
use tempfile::TempDir;

const LABS: [&str; 9] =
    ["switch", "runq", "steal", "preempt", "handoff", "chan", "sync", "priority", "policy"];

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
        if self.lab == "policy" {
            fs::copy(root().join("tests/guest/labs/policy.rs"), self.folder.join("policy.rs"))
                .unwrap();
        }
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.folder.join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!(text.matches(old).count(), 1, "{old:?} in {file}");
        fs::write(path, text.replace(old, new)).unwrap();
    }

    /// As a student would, in the folder.
    fn grade(&self, options: &[&str]) -> Outcome {
        // The host's settings must not reach the tests.
        Outcome::of(
            burrow()
                .current_dir(&self.folder)
                .env("GOMAXPROCS", "3")
                .args(["lab", "grade"])
                .args(options),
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

/// Grades the empty lab, and then the solution.
fn check_ends(lab: &'static str) -> Work {
    let work = Work::start(lab);
    check_handout(&work.folder);
    let empty = work.grade(&[]);
    empty.has_status(1).stdout_has("Score: 0/100").never_says("not build").never_says("warning");
    work.solve();
    work.grade(&[]).succeeds().stdout_has("Score: 100/100");
    work
}

/// Also grades the lab's likely mistake, and returns that report.
fn check(lab: &'static str, must_fail: &[&str]) -> (Work, Outcome) {
    let work = check_ends(lab);
    mutants::plant(&work);
    let report = mutants::of(lab).next().unwrap().grade(&work);
    report.has_status(1).stdout_has("    hint: ");
    report.check(failed(&report) == must_fail, format_args!("just {must_fail:?} to fail"));
    (work, report)
}

/// What a report says after `label`, for the first test that has failed.
fn line<'a>(report: &'a Outcome, label: &str) -> &'a str {
    report.stdout.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap()
}

/// Grades the first mutant whose text has these words.
fn mutant(work: &Work, words: &str) -> Outcome {
    mutants::of(work.lab).find(|mutant| mutant.text.contains(words)).unwrap().grade(work)
}

fn check_handout(folder: &Path) {
    let handout = fs::read_to_string(folder.join("README.md")).unwrap();
    let manifest = fs::read_to_string(folder.join("lab.toml")).unwrap();
    let headings =
        ["The idea", "Reading", "The task", "Hints", "In the trace", "Questions", "How to work"];
    let functions = manifest.lines().filter_map(|line| line.strip_prefix("function = "));
    let expected = headings.map(|heading| format!("\n## {heading}\n")).into_iter();
    for text in expected.chain(functions.map(|name| format!("| {} |", name.replace('"', "`")))) {
        assert!(handout.contains(&text), "the handout lacks {text:?}");
    }
    let links = regex::Regex::new(r"\]\(([^:)#]+)[#)]").unwrap();
    for link in links.captures_iter(&handout) {
        assert!(folder.join(&link[1]).is_file(), "the folder lacks {}", &link[1]);
    }
}

#[test]
fn a_switch_whose_first_frame_has_a_caller() {
    check("switch", &["a_backtrace_ends_at_the_first_frame"]);
}

#[test]
fn run_queues_with_no_turn_for_the_global_one() {
    check("runq", &["the_global_queue_has_every_61st_turn", "the_trace_tells_the_truth"]);
}

#[test]
fn stealing_with_no_compare_and_swap() {
    let (work, report) = check("steal", &["stolen_goroutines_run_once"]);
    // The reason names a goroutine, so only the very same interleaving gives it again.
    let (reason, _place) = line(&report, "why: ").split_once(" at ").unwrap();
    let replay = shell(&work.folder, line(&report, "replay: "));
    replay.has_status(2).stderr_has(reason).stderr_has("\nburrow::sched::run::schedule::");
}

#[test]
fn preemption_with_a_new_slice_for_runnext() {
    let (work, _) = check("preempt", &["a_pair_shares_one_slice", "a_chain_loses_runnext"]);
    assert_eq!(failed(&mutant(&work, "has_next() => true")), ["cutting_in_leaves_runnext_alone"]);
    mutant(&work, "global::push(g)").has_status(1).stdout_has("no idle P woken");
    assert!(failed(&mutant(&work, "Stop::Displaced =>")).contains(&"each_stop_has_its_reason"));

    // A student's endless loop, on g0.
    let seed = mutants::of("preempt").find(|it| it.text.contains("loop {}")).unwrap().seed();
    let replay = format!(
        "burrow run tests.rs --checked --cpus 1 --seed {seed} --timeout 2 -- a_loop_is_preempted"
    );
    shell(&work.folder, &replay).has_status(124).stderr_has("preempt::resume_or_preempt(");
}

#[test]
fn hand_off_that_forgets_the_slice() {
    check("handoff", &["short_calls_cannot_outlast_the_slice"]);
}

#[test]
fn channels_where_a_waiting_sender_overtakes_the_buffer() {
    let (work, _) =
        check("chan", &["waiting_senders_go_behind_the_buffer", "each_value_arrives_once"]);
    mutant(&work, "park::ready").stdout_has("is lost: its `Claim` was dropped");
    let locked = "A SpinLock<burrow::chan::channel::State<i32>> was locked at ";
    let report = mutant(&work, "let _held");
    report.stdout_has("held across a switch").stdout_has(locked).stdout_has("chan/channel.rs:");
}

#[test]
fn a_mutex_with_no_starvation_mode() {
    check(
        "sync",
        &["a_starving_waiter_is_handed_the_lock", "a_hand_over_goes_on_while_waiters_starve"],
    );
}

#[test]
fn donation_that_does_not_pass_on() {
    check("priority", &["inheritance_is_nested", "a_waiter_that_inherits_moves_up"]);
    let outline =
        fs::read_to_string(Work::start("priority").folder.join("kernel/src/policy/donations.rs"));
    assert!(!outline.unwrap().contains("Gift"));
}

#[test]
fn a_lost_goroutine_is_reported() {
    let work = Work::start("runq");
    mutants::plant(&work);
    mutant(&work, "drop(displaced)").stdout_has("a goroutine is lost: its `Runnable`");
    mutant(&work, "forget(displaced)").stdout_has("a goroutine was lost");
}

#[test]
fn no_policy_of_the_commands_gets_full_marks() {
    let work = check_ends("policy");
    let example = fs::read_to_string(root().join("examples/policies.rs")).unwrap();
    let (_, example) = example.split_once("struct LeastServed").unwrap();
    let (example, _) = example.split_once("\n/// ").unwrap();
    let least_served = format!(
        "use {{alloc::collections::BTreeMap, burrow::policy::*, burrow::time::Duration}};
         const SHORT: Duration = Duration::from_micros(100);
         #[derive(Default)] pub struct Mine{}",
        example.replace("LeastServed", "Mine")
    );
    let fair = "pub use burrow::policy::Fair as Mine;".to_owned();
    for policy in [fair.replace("Fair", "Priority"), fair, least_served] {
        fs::write(work.folder.join("policy.rs"), policy).unwrap();
        work.grade(&[]).has_status(1).stdout_has("ok      10/10  every_job_ends");
    }
    fs::write(work.folder.join("policy.rs"), "pub fn cheat() { unsafe {} }").unwrap();
    work.grade(&[]).has_status(1).stdout_has("usage of an `unsafe` block");
}

#[test]
fn a_private_seed_gives_other_workloads_and_stays_private() {
    let work = Work::start("policy");
    fs::write(work.folder.join("policy.rs"), "pub use burrow::policy::Fair as Mine;").unwrap();
    let (_, public) = work.grade_for_gradescope(&[]);
    let (report, private) = work.grade_for_gradescope(&["--seed=987650"]);
    report.stdout_has("--seed 987651");
    assert!(public.to_string().contains("replay: ") && !private.to_string().contains("98765"));
    let figures = |results: &Value| {
        let output = results["tests"][1]["output"].as_str().unwrap();
        output.lines().find(|line| line.starts_with("The mean")).unwrap().to_owned()
    };
    assert_ne!(figures(&public), figures(&private));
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
    report.has_status(1).stdout_has("Lab 6").stdout_has("Score: 50/100");
    assert_eq!(results["score"], 50);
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
    report.never_says("another release");

    // Either stamp is enough.
    for file in ["lab.toml", "kernel/src/release.toml"] {
        work.edit(file, "started_from = \"", "started_from = \"old");
        let (report, results) = work.grade_for_gradescope(&[]);
        report.has_status(125).stderr_has("another release").never_says("Score");
        assert!(results["score"].is_null() && results.to_string().contains("another release"));
        work.edit(file, "started_from = \"old", "started_from = \"");
    }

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
    assert_eq!(names, LABS);

    let folder = awkward_folder();
    let folder = folder.path();
    lab(&["start", "queues"], folder).has_status(2).stderr_has("labs: switch, runq");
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
