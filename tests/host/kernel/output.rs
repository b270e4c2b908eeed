//! What goes into a guest at boot, and what it prints.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
    time::SystemTime,
};

use burrow_tests::{Outcome, Run, burrow, example, root};
use regex::Regex;

use crate::case;

#[test]
fn arguments_and_environment() {
    case("reports::environment")
        .args(["two words", "", "é=,"])
        .env("GREETING", "a=b c")
        .env("EMPTY", "")
        .env("GOMAXPROCS", 3)
        .cpus(2)
        .run()
        .succeeds()
        .stdout_has("[\"two words\", \"\", \"é=,\"]\n[Some(\"a=b c\"), Some(\"\"), None]\n")
        .stdout_has("2 cores, 3 procs\n");
}

#[test]
fn gomaxprocs_out_of_range_gets_a_warning() {
    for (value, procs, warning) in [
        ("0", 2, "ignoring GOMAXPROCS=\"0\""),
        ("many", 2, "ignoring GOMAXPROCS=\"many\""),
        ("1024", 256, "GOMAXPROCS=1024 is above the limit"),
    ] {
        let run = case("reports::machine").cpus(2).env("GOMAXPROCS", value);
        run.run().succeeds().stdout_has(&format!("2 cores, {procs} procs\n")).stderr_has(warning);
    }
}

#[test]
fn the_wall_clock_is_the_machines_calendar() {
    let dates = |run: Run| -> Vec<u64> {
        run.run().succeeds().stdout.lines().map(|line| line.parse().unwrap()).collect()
    };
    let host = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let (before, guest, after) = (host(), dates(case("reports::date")), host());
    // QEMU's calendar and our reading of it may each be up to a second behind.
    assert!(
        before - 2000 <= guest[0] && guest[0] + 50 <= guest[1] && guest[1] <= after,
        "{guest:?}"
    );

    // The day after a leap day, and a day after 32 bits of seconds have run out.
    for (date, seconds) in
        [("2024-03-01T12:34:00", 1_709_296_440), ("2039-02-28T23:00:00", 2_182_546_800)]
    {
        let guest = dates(case("reports::date").qemu_args(["-rtc", &format!("base={date}")]));
        assert!((seconds..seconds + 120).contains(&(guest[0] / 1000)), "{date} is {guest:?}");
    }
    assert_eq!(dates(case("reports::date").seed(1))[0] / 1000, 946_684_800);
}

#[test]
fn random_bytes_repeat_only_under_a_seed() {
    let run = case("reports::random").cpus(1);
    let without_rdrand = run.clone().qemu_args(["-cpu", "qemu64"]);
    let runs =
        [&run, &run, &without_rdrand, &without_rdrand, &run.clone().seed(1), &run.clone().seed(2)];
    let outputs = runs.map(|run| run.run().succeeds().stdout.clone());
    let lines: BTreeSet<_> = outputs.iter().flat_map(|output| output.lines()).collect();
    assert_eq!(lines.len(), 4 * outputs.len(), "{outputs:?}");
    run.seed(1).run().stdout_is(&outputs[4]);
}

#[test]
fn lines_never_mix() {
    let outcome = case("reports::lines").env("GODEBUG", "slice=100").run();
    let mut lengths = BTreeMap::<_, Vec<_>>::new();
    for line in outcome.succeeds().stdout.lines() {
        let letter = line.chars().next();
        outcome.check(line.chars().all(|other| Some(other) == letter), "one letter in each line");
        lengths.entry(letter).or_default().push(line.len());
    }
    let expected = vec![[1, 80, 255, 256, 257, 3000].repeat(3); 8];
    outcome.check(lengths.into_values().eq(expected), "every line, whole");
}

/// Checks that `pattern` matches whole lines of the trace of a known state, `times` times or more.
#[track_caller]
fn schedtrace_has(godebug: &str, times: usize, pattern: &str) {
    let run = case("reports::busy").cpus(1).seed(1);
    let outcome = run.env("GODEBUG", godebug).run();
    let pattern = Regex::new(&format!("(?m)^{pattern}$")).unwrap();
    let found = pattern.find_iter(&outcome.stderr).count();
    outcome.succeeds().check(found >= times, format_args!("{times} of {pattern}"));
}

const SUMMARY: &str = r"SCHED [1-5]\dms: gomaxprocs=1 idleprocs=0 threads=2 spinningthreads=0 needspinning=0 idlethreads=0";

#[test]
fn schedtrace() {
    let queues = r"runqueue=(0 \[ 2|1 \[ 1|2 \[ 0) \] schedticks=\[ \d+ \]";
    schedtrace_has("schedtrace=12", 3, &format!("{SUMMARY} {queues}"));
}

#[test]
fn scheddetail() {
    let flags = "mallocing=0 throwing=0 preemptoff= locks=0 dying=0 spinning=false";
    let pattern = format!(
        r"{SUMMARY} runqueue=\d gcwaiting=false nmidlelocked=0 stopwait=0 sysmonwait=false
  P0: status=1 schedtick=\d+ syscalltick=1 m=1 runqsize=\d gfreecnt=0 timerslen=2
  M1: p=0 curg=[456] {flags} blocked=false lockedg=nil
  M0: p=nil curg=3 {flags} blocked=true lockedg=nil
  G1: status=4\(sleep\) m=nil lockedm=nil(
  G2: status=4\(chan receive\) m=nil lockedm=nil|
  G3: status=3\(\) m=0 lockedm=nil|
  G[456]: status=(1\(\) m=nil|2\(\) m=1) lockedm=nil){{5}}"
    );
    schedtrace_has("schedtrace=12,scheddetail=1", 3, &pattern);
}

#[test]
fn the_hand_off_example() {
    example("handoff")
        .cpus(1)
        .seed(1)
        .run()
        .succeeds()
        .stdout_has("1. A short call keeps its P.\n   0 hand-offs")
        .stdout_has("came back to its old P")
        .stdout_has("came back to the global queue");
}

#[test]
fn a_bare_command_boots_the_tour() {
    let mut command = Command::new("timeout");
    command.arg("600").arg(burrow().get_program()).current_dir(root()).env_remove("GOMAXPROCS");
    let outcome = Outcome::of(command.env_remove("GODEBUG"));
    outcome.succeeds().stdout_has("goroutines on 4 cores").stdout_has("endless loop and all.\n");
    for (line, count) in [(" is up, and runs goroutine ", 4), ("the loop was preempted after ", 3)]
    {
        outcome
            .check(outcome.stdout.matches(line).count() == count, format!("{count} of {line:?}"));
    }
}
