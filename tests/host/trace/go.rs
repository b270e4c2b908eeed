//! Go's own parser judges the `.trace` files. It accepts only legal changes of state.

use std::process::Command;

use burrow_tests::Outcome;

use crate::{FILLED, Traced, scenario};

const SYSMON: &str = "M=4294967296 ";

/// What `go tool trace` read: a line for each event, and under it the lines of its stacks.
struct Parsed(String);

impl Parsed {
    fn new(traced: &Traced) -> Self {
        let mut go = Command::new("go");
        let outcome = Outcome::of(go.args(["tool", "trace", "-d=parsed"]).arg(&traced.path));
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        Self(outcome.stdout)
    }

    /// The id of the first goroutine with this name.
    fn id(&self, name: &str) -> &str {
        let frame = format!("TransitionStack=\n\t{name} @");
        let (before, _) = self.0.split_once(&frame).expect(name);
        let (_, event) = before.rsplit_once("GoID=").unwrap();
        event.split_once(' ').unwrap().0
    }

    /// Each state that a goroutine entered, with the reason if there is one.
    fn states(&self, name: &str) -> Vec<String> {
        let subject = format!(" GoID={} ", self.id(name));
        let changes = self.0.lines().filter(|line| line.contains(&subject));
        changes
            .map(|line| line.split_once("->").unwrap().1)
            .map(|state| state.replace("Reason=", "").replace('"', "").trim().into())
            .collect()
    }

    fn values_after(&self, prefix: &str, end: char) -> Vec<&str> {
        let rests = self.0.split(prefix).skip(1);
        rests.map(|rest| rest.split_once(end).unwrap().0).collect()
    }

    fn logs(&self, category: &str) -> Vec<&str> {
        self.values_after(&format!("Category=\"{category}\" Message=\""), '"')
    }
}

#[test]
fn steals_preemptions_handoffs_and_resizes_reach_go() {
    let traced = Traced::new(scenario("everything").cpus(2).seed(1), "out.trace");
    traced.outcome.succeeds().stdout_is("");
    let trace = Parsed::new(&traced);

    assert!(trace.logs("steal").contains(&"took 1 from P0"));
    assert_eq!(trace.logs("overflow"), ["moved 129 to the global queue"]);
    let gomaxprocs = trace.values_after("gomaxprocs:threads\" Value=Value{Uint64(", ')');
    assert_eq!(gomaxprocs, ["2", "1", "4", "2"]);
    assert!(trace.states("spinner").contains(&"Runnable preempted".into()));
    assert!(trace.states("main").contains(&"Waiting sync".into()));
    assert_eq!(
        trace.states("short call").join(", "),
        "Runnable, Running, Syscall, Running, NotExist"
    );
    for handed_off in ["busy call", "sleeping call"] {
        assert_eq!(
            trace.states(handed_off).join(", "),
            "Runnable, Running, Syscall, Runnable, Running, NotExist"
        );
    }
    let parked = trace.states("parked call");
    let waits = parked.iter().filter(|state| *state == "Waiting sync");
    assert_eq!(waits.count(), 2, "{parked:?}");
    let (_, in_call) =
        trace.0.split_once(&format!("GoID={} Running->Syscall", trace.id("busy call"))).unwrap();
    let retake = in_call.lines().find(|line| line.contains("ProcID=0 Running->Idle"));
    assert!(retake.unwrap().starts_with(SYSMON), "{retake:?}");
}

#[test]
fn resizes_that_race_with_everything_stay_legal() {
    for run in
        [scenario("churn").cpus(4), scenario("churn").cpus(2), scenario("churn").cpus(1).seed(3)]
    {
        let traced = Traced::new(run, "out.trace");
        traced.outcome.succeeds();
        let trace = Parsed::new(&traced);
        assert_eq!(trace.logs("trace"), ["The program ends."]);
        // 160 rounds each spawn 20 goroutines, and 160 spawn two.
        assert!(trace.0.matches("->NotExist").count() > 160 * 22);
    }
}

#[test]
fn a_long_name_is_cut_to_fit() {
    let trace = Parsed::new(&Traced::new(scenario("names"), "out.trace"));
    assert_eq!(trace.states(&"é".repeat(512)).last().unwrap(), "NotExist");
}

#[test]
fn a_crash_leaves_a_trace() {
    let traced = Traced::new(scenario("crash").seed(1), "out.trace");
    traced.outcome.has_status(2).stderr_has("planted");
    let trace = Parsed::new(&traced);
    assert_eq!(trace.states("culprit"), ["Runnable", "Running"]);
    assert_eq!(trace.logs("trace"), ["The program ends."]);
}

#[test]
fn a_timeout_leaves_a_trace() {
    let traced = Traced::new(scenario("hang").timeout(10), "out.trace");
    traced.outcome.has_status(124).stdout_is("hanging\n");
    let trace = Parsed::new(&traced);
    assert_eq!(trace.states("main").last().unwrap(), "Waiting sync");
    assert!(trace.states("culprit").contains(&"Running".into()));
}

#[test]
fn a_full_buffer_ends_the_trace_cleanly_and_says_so() {
    let traced = Traced::new(scenario("flood").arg(10_000).cpus(2), "out.trace");
    let outcome = traced.outcome.succeeds();
    outcome.stdout_is("finished\n").stderr_has(FILLED);
    let trace = Parsed::new(&traced);
    assert!(trace.states("pong").len() > 10_000);
    assert_eq!(trace.logs("trace"), [FILLED]);
}
