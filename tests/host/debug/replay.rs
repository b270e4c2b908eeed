//! `--seed` and `--explore`.

use std::{fs, process::Command};

use burrow_tests::{Outcome, Run, example, root};

use crate::case;

#[track_caller]
fn follows_its_seed(run: Run) {
    let [first, again, other] = [1, 1, 2].map(|seed| run.clone().seed(seed).run());
    first.succeeds().stdout_is(&again.stdout);
    other.succeeds().check(other.stdout != first.stdout, "another output than seed 1's");
}

#[test]
fn the_seed_chooses_the_interleaving() {
    follows_its_seed(case("interleave").cpus(4));
}

#[test]
fn the_seed_chooses_the_preemption_point() {
    follows_its_seed(case("preempt"));
}

/// Checks that the command which an exploration prints repeats its run. Returns the seed.
#[track_caller]
fn replay(found: &Outcome) -> u64 {
    let (report, rest) =
        found.stderr_has("To replay it").stderr.split_once("burrow: seed ").unwrap();
    let script = rest.lines().last().unwrap();
    let replayed = Outcome::of(Command::new("sh").args(["-c", script]).current_dir(root()));
    replayed.has_status(found.status).stdout_is(&found.stdout).stderr_is(report);
    rest.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn explore_finds_the_planted_race_and_its_command_replays_it() {
    let race = example("race").args(["it's", "--explore"]);
    let found = race.clone().option("--explore", "100").run();
    found.has_status(101).stderr_has("the last ticket was sold twice\n");
    let seed = replay(&found);

    // It is a race: the seeds before pass, and some seed does.
    if seed > 1 {
        let before = race.clone().option("--explore", (seed - 1).to_string()).run();
        before.succeeds().stdout_is("").stderr_has("no seed from 1 to ");
    } else {
        assert!((2..100).any(|seed| race.clone().seed(seed).run().status == 0));
    }
}

#[test]
fn explore_keeps_the_trace_of_the_lowest_failing_seed() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("my run.trace");
    let found = case("panic").flag("--explore=4").trace(&trace).run();
    let kept = fs::read(&trace).unwrap();
    fs::remove_file(&trace).unwrap();
    assert_eq!(replay(&found), 1);
    assert!(kept == fs::read(&trace).unwrap());
}

#[test]
fn explore_counts_a_hang_as_a_failure() {
    case("hang")
        .option("--explore", "3")
        .timeout(2)
        .run()
        .has_status(124)
        .stderr_has("timed out after 2s\nburrow: seed 1 failed with status 124.");
}
