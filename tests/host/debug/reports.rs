//! Cycles, groups, leaks, and dumps that end nothing.

use std::io::Write;
use std::process::{Command, Stdio};

use burrow_tests::{Run, Session, guest, root};

fn case(name: &str) -> Run {
    guest("reports").arg(name).cpus(2).seed(1)
}

fn at(comment: &str) -> String {
    crate::line_of("tests/guest/reports.rs", comment)
}

#[test]
fn cycles_go_through_rwlocks_joins_and_a_goroutine_itself() {
    case("twice").run().has_status(2).stderr_has(
        "mutex cycle:\n\tgoroutine 1 waits for a mutex held by goroutine 1, which is itself\n",
    );
    case("join").run().stderr_has("wait cycle:\n\tgoroutine 1 waits for the end of goroutine ");
    let readers = case("readers").run();
    readers
        .stderr_has("\"culprit\"\n\tgoroutine ")
        .stderr_has("\"culprit\" waits for a mutex held by goroutine 1\n");
    let holders = readers.stderr.matches("\nwaits for an RwLock held for reading by").count();
    readers.check(holders == 3, "three readers");
}

#[test]
fn a_cycle_is_named_among_twenty_thousand_goroutines_which_are_grouped() {
    let crowd = case("crowd").run();
    crowd.stderr_has("mutex cycle:").stderr_has("\n19999 more with the same stack: goroutine ");
    crowd.check(crowd.stderr.lines().count() < 60, "a short report");
    case("ring").run().stderr_has("mutex cycle:").stderr_has("through 19984 more goroutines");
}

#[test]
fn a_dump_ends_nothing() {
    let outcome = guest("reports").arg("dump").cpus(3).run();
    outcome.succeeds().stdout_is("on it goes\n").stderr_has("goroutine dump: 3 in all\n");
    outcome.stderr_has(&at("dumps")).stderr_has(&at("spins"));
    case("dump").run().succeeds().stderr_has(&at("receives"));
}

#[test]
fn gotraceback_all_adds_the_other_goroutines() {
    case("panic").run().has_status(2).never_says(&at("sleeps"));
    let all = case("panic").env("GOTRACEBACK", "all").run();
    all.has_status(2)
        .stderr_has("panic: planted\n")
        .stderr_has(&at("sleeps"))
        .never_says("spawn::main");
}

#[test]
fn a_hang_in_the_scheduler_shows_its_stack() {
    let hang = case("scheduler").timeout(3).env("GOTRACEBACK", "system").run();
    let (_, stack) =
        hang.stderr_has("[the scheduler, on M").stderr.split_once("goroutine 0 [").unwrap();
    let stack = stack.split("\n\n").next().unwrap();
    hang.check(stack.contains(&at("hangs")) && stack.contains("spawn::exit"), "g0's frames");
}

#[test]
fn a_goroutine_gets_time_to_finish_before_it_counts_as_a_leak() {
    case("linger").arg(1).flag("--leaks").run().succeeds().stderr_is("");
    case("linger").arg(60).run().succeeds().stderr_is("");
    let leak = case("linger").arg(60).flag("--leaks").run();
    leak.has_status(2).stderr_has("1 goroutine has leaked\n").never_says("goroutine 1 [");
    leak.stderr_has(&format!("created by main::main in goroutine 1\n\t{}", at("lingers")));
    let search = guest("reports").args(["linger", "60"]).option("--explore", "2").run();
    search.succeeds().stderr_has("add --leaks");
}

#[test]
fn only_chaos_leaves_gos_order() {
    let order = |run: Run| run.cpus(1).run().succeeds().stdout.clone();
    (1..=3).for_each(|seed| assert_eq!(order(case("order").seed(seed)), "40123"));
    let orders: std::collections::HashSet<_> =
        (1..=6).map(|seed| order(case("order").seed(seed).flag("--chaos"))).collect();
    assert!(orders.len() > 3, "{orders:?}");
}

#[test]
fn ctrl_t_shows_the_goroutines_and_is_no_input() {
    // In the first the program is waiting for input, and in the second it never asks.
    for (seconds, prompt, keys) in [("0", "asks", "ab\x14"), ("600", "busy", "\x14")] {
        let run = guest("reports").args(["keys", seconds]).command();
        let words = [run.get_program()].into_iter().chain(run.get_args());
        let line: Vec<_> = words.map(|word| format!("'{}'", word.display())).collect();
        // `script` gives the command a terminal.
        let mut script = Command::new("script");
        script
            .args(["-qec", &line.join(" "), "/dev/null"])
            .current_dir(root())
            .stdin(Stdio::piped());
        let mut session = Session::start(script);
        session.wait_for(prompt);
        let mut keyboard = session.stdin();
        write!(keyboard, "{keys}").unwrap();
        session.wait_for("goroutine dump: 1 in all");
        session.wait_for("main::main(...)");
        if prompt == "asks" {
            writeln!(keyboard, "c").unwrap();
            session.wait_for("got \"abc\"");
        } else {
            write!(keyboard, "\x03").unwrap();
        }
        session.finish();
    }
}
