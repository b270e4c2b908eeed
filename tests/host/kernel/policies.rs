//! Policies that a program sets.

use burrow_tests::{Run, guest, program, root};

fn case(name: &str) -> Run {
    guest("policies").arg(name).cpus(1).seed(1).checked()
}

#[test]
fn policies_do_as_they_say() {
    for name in [
        "reasons_and_notes",
        "a_call_that_returns_waits_its_turn",
        "fair_follows_weights",
        "fair_starves_nobody",
        "a_switch_ends_an_inversion",
    ] {
        case(name).run().succeeds();
    }
}

#[test]
fn the_top_priority_waits_under_a_millisecond() {
    for (cores, seed) in [(1, 1), (4, 1), (4, 2)] {
        case("the_top_priority_never_waits_long").cpus(cores).seed(seed).run().succeeds();
    }
    case("a_sleeper_need_not_wait_for_its_core")
        .cpus(4)
        .env("GODEBUG", "exploreoff=1")
        .run()
        .succeeds();
}

#[test]
fn nothing_is_lost_on_any_number_of_cores() {
    for name in ["a_switch_loses_nothing", "a_policy_may_wake_others", "any_slice_makes_progress"] {
        case(name).run().succeeds();
        guest("policies").arg(name).cpus(4).checked().run().succeeds();
    }
}

#[test]
fn stats_have_times() {
    guest("policies").arg("times").cpus(1).seed(1).run().succeeds();
}

#[test]
fn a_wrong_policy_gets_a_report() {
    let blocks = "fatal error: the scheduling policy blocks";
    for (name, report) in [
        ("drops", "fatal error: the scheduling policy has dropped goroutine 3"),
        ("forgets", "fatal error: the scheduling policy has lost goroutine 3"),
        ("panics", "fatal error: panic in the scheduling policy: on purpose"),
        ("sleeps", blocks),
        ("locks", blocks),
        ("sets_another", blocks),
        ("recurses", "stack overflow"),
        ("returns_an_old_task", "was given to an earlier policy"),
    ] {
        let outcome = guest("policies").arg(name).cpus(1).seed(1).run();
        outcome.has_status(2).stderr_has(report).stderr_has("\"policy\" [running]");
    }
    case("loops").timeout(1).run().has_status(124).stderr_has("main::loops::{closure#0}");
}

#[test]
fn a_priority_that_is_ignored_gets_one_warning() {
    for (name, policy) in [
        ("priority_without_a_policy", "Go's scheduling policy"),
        ("priority_after_a_reset", "Go's scheduling policy"),
        ("priority_in_a_blind_policy", "this scheduling policy"),
    ] {
        let outcome = case(name).run();
        outcome.succeeds().stderr_has(&format!("has priority 3, which {policy} ignores"));
        outcome.check(outcome.stderr.matches("ignores").count() == 1, "one warning");
    }
    case("fair_follows_weights").run().succeeds().stderr_is("");
}

#[test]
fn a_dump_shows_the_goroutines_that_a_policy_holds() {
    let outcome = case("holds_new_goroutines").run();
    outcome.succeeds().stderr_has("\"unborn\" [runnable]").stderr_has("goroutine 4 [runnable]");
}

#[test]
fn a_policy_can_use_std() {
    let run = || program(root().join("tests/guest/std/policy.rs")).cpus(1).seed(1);
    run().run().succeeds().stdout_is("second call\n2\n1\n0\n");
    run().arg("panic").run().has_status(2).stderr_has("panic in the scheduling policy: on purpose");
}
