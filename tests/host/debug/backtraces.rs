//! What a crash report says about each goroutine.

use regex::Regex;

use crate::{at, case};

#[test]
fn a_panic_shows_the_programs_frames_in_gos_layout() {
    let (fails, calls, spawns) = (at("fails"), at("calls inlined"), at("spawns"));
    let report = format!(
        r"^panic: a value

goroutine 2 \[running\]:
panic\(...\)
\t{fails}:\d+
core::option::Option::expect\(...\)
\tcore/src/option.rs:\d+
main::inlined\(...\)
\t{fails}
main::outlined\(...\)
\t{calls} \+0x[0-9a-f]{{1,2}}
main::start_culprit::\{{closure#0\}}\(...\)
\t{spawns}.*
created by main::start_culprit in goroutine 1
\t{spawns}
cpu time .*s
$"
    );
    let outcome = case("panic").run();
    let matches = Regex::new(&report).unwrap().is_match(&outcome.stderr);
    outcome.has_status(2).check(matches, report);
}

#[test]
fn gotraceback_system_shows_the_runtime_too() {
    let creation =
        format!("created by main::panic_in_a_timer in a timer\n\t{}\n", at("sets the timer"));
    case("timer")
        .env("GOTRACEBACK", "system")
        .run()
        .has_status(2)
        .stderr_has("\ncore::panicking::panic_fmt(...)\n")
        .stderr_has("\nburrow::sched::run::spawn::main(...)\n\tkernel/src/sched/run/spawn.rs:")
        .stderr_has(&creation);
}

#[test]
fn a_deep_stack_keeps_fifty_frames_from_each_end() {
    let outcome = case("deep").env("GOTRACEBACK", "system").run();
    let (inner, rest) = outcome.has_status(2).stderr.split_once("\n...").unwrap();
    let (elided, outer) = rest.split_once(" frames elided...\n").unwrap();
    let frames = [inner, outer].map(|text| text.matches(" +0x").count());
    let calls = outcome.stderr.matches("main::descend(").count() + elided.parse::<usize>().unwrap();
    outcome
        .check(frames == [50, 50], "50 frames on each side")
        .check(calls == 301, "every call to be shown or counted")
        .check(outer.contains("main::main("), "main at the far end");
}

#[test]
fn a_frozen_stack_has_its_backtrace() {
    let outcome = case("frozen").seed(1).run();
    let frame = format!("main::wait_for_ever(...)\n\t{}", at("waits"));
    outcome
        .has_status(2)
        .stderr_has("[chan receive]:\nburrow::chan::receiver::Receiver::recv(...)\n")
        .check(crate::goroutines_in(&outcome, &frame) == 201, "the frame in main and 200 others");
}

#[test]
fn names_ids_and_cpu_time_agree_in_the_api_and_in_a_dump() {
    let outcome = case("identity").seed(1).run();
    outcome.stderr_has("all goroutines are asleep");
    let ids: Vec<_> = outcome.stdout.lines().collect();
    for (id, name) in [(ids[0], "first"), (ids[1], "second")] {
        let header = format!("goroutine {id} \"{name}\" [chan receive]:\n");
        let entry = outcome.stderr.split("\n\n").find(|entry| entry.starts_with(&header));
        let is_charged = entry.is_some_and(|entry| entry.contains("\ncpu time 15."));
        outcome.check(is_charged, format_args!("15 ms under {header}"));
    }
}
