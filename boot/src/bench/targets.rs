//! The project's performance targets, and whether a run meets them.

use serde::Serialize;

use super::{
    catalog::{
        AT_MANY_CORES, CORE,
        Runtime::{self, Burrow, Go, Icount, Linux},
        Setting, WORKLOADS, Workload,
    },
    results::Results,
};

#[derive(Serialize)]
pub struct Target {
    pub measure: String,
    pub goal: String,
    /// None if the guest failed.
    pub value: Option<f64>,
    pub met: bool,
}

enum Goal {
    AtLeast(f64),
    Above(f64),
    AtMost(f64),
    Below(f64),
}

use Goal::{Above, AtLeast, AtMost, Below};

/// The targets that this run has the figures for.
pub fn judge(results: &Results) -> Vec<Target> {
    let burrow = |name: &str, setting| Some(results.get(name, Burrow, setting)?.best());
    let usual = |name: &str| burrow(name, Setting::USUAL);
    let times = |name: &str, peer: Runtime, goal| {
        target(
            &format!("{name}: times better than {peer}"),
            goal,
            results.advantage(name, peer, Setting::USUAL),
        )
    };
    let over_usual = |name: &str, setting| Some(burrow(name, setting)? / usual(name)?);

    let mut targets = Vec::new();
    let over_better_peer = |name, goal| {
        let advantage = results.advantage_over_better_peer(name, Setting::USUAL);
        target(&format!("{name}: times better than the better peer"), goal, advantage)
    };
    let beside_the_core = [
        "rwlock",
        "context",
        "alloc",
        "alloc_medium",
        "alloc_large",
        "disk",
        "disk_stream",
        "tcp",
        "tcp_card",
        "udp",
    ];
    targets.extend(
        CORE.into_iter().chain(beside_the_core).map(|name| over_better_peer(name, AtLeast(2.0))),
    );
    let computing = ["cpu", "strings", "mem_compare", "mem_copy", "mem_clear"];
    targets.extend(computing.map(|name| times(name, Go, AtLeast(1.0))));
    targets.extend(AT_MANY_CORES.map(|name| {
        let count = |setting| Some(results.get(name, Icount, setting)?.best());
        let ratio =
            count(Setting::MANY_CORES).zip(count(Setting::USUAL)).map(|(many, two)| many / two);
        target(&format!("{name}: instructions at 32 cores against 2"), AtMost(1.5), ratio)
    }));
    targets.extend([
        target(
            "geometric mean over the better peer",
            AtLeast(4.0),
            results.mean_over_better_peer(Setting::USUAL),
        ),
        target(
            "recover: times the time of Go",
            AtMost(3.0),
            results.advantage("recover", Go, Setting::USUAL).map(f64::recip),
        ),
        target("tcp_far: MB/s", AtLeast(10.0), usual("tcp_far").map(|per_kib| 1024e3 / per_kib)),
        target("bytes for each idle connection", Below(8192.0), usual("tcp_idle_bytes")),
        times("std_panic", Linux, AtLeast(2.0)),
        times("std_files", Linux, AtLeast(2.0)),
        times("sleep_idle_p50", Go, AtLeast(2.0)),
        times("sleep_idle_p99", Go, AtLeast(2.0)),
        times("sleep_busy_p99", Go, Above(10.0)),
        target("bytes for each parked goroutine", AtMost(1350.0), usual("parked_bytes")),
        million(results),
        target("cpu: 2 cores against 1", AtLeast(1.9), over_usual("cpu", Setting::ONE_CORE)),
        times("http", Go, AtLeast(2.0)),
        times("boot", Go, AtLeast(10.0)),
        target("seconds from an edit to output", Below(3.0), usual("edit")),
        times("std_spawn", Linux, AtLeast(10.0)),
        times("std_mpsc", Linux, AtLeast(4.0)),
        times("std_condvar", Linux, AtLeast(4.0)),
        times("std_barrier", Linux, AtLeast(4.0)),
        times("std_axum", Linux, AtLeast(2.0)),
        target("seconds from an edit to output, with std", AtMost(1.5), usual("std_edit")),
    ]);
    targets.extend(WORKLOADS.iter().map(|&Workload { name, .. }| {
        target(
            &format!("{name}: cost at ten times the size"),
            AtMost(1.5),
            over_usual(name, Setting::TENFOLD),
        )
    }));
    targets.into_iter().flatten().collect()
}

fn target(measure: &str, goal: Goal, value: Option<f64>) -> Option<Target> {
    let value = value?;
    let (goal, met) = match goal {
        AtLeast(limit) => (format!("at least {limit}"), value >= limit),
        Above(limit) => (format!("above {limit}"), value > limit),
        AtMost(limit) => (format!("at most {limit}"), value <= limit),
        Below(limit) => (format!("below {limit}"), value < limit),
    };
    Some(Target { measure: measure.into(), goal, value: Some(value), met })
}

fn million(results: &Results) -> Option<Target> {
    let failed = results.failed.contains(&"million");
    let seconds =
        results.series.iter().find(|series| series.name == "million").map(|series| series.best());
    (failed || seconds.is_some()).then(|| Target {
        measure: "seconds to park and wake a million in 2G".into(),
        goal: "finishes".into(),
        value: seconds,
        met: !failed,
    })
}

#[cfg(test)]
mod tests {
    use super::{super::catalog::Runtime::Tokio, super::measure::Sample, *};

    fn add(results: &mut Results, name: &str, runtime: Runtime, unit: &str, values: &[f64]) {
        for &value in values {
            results.add(
                runtime,
                Setting::USUAL,
                Sample { name: name.into(), value, unit: unit.into() },
            );
        }
    }

    fn verdict(results: &Results, measure: &str) -> Option<(String, bool)> {
        let target = judge(results).into_iter().find(|target| target.measure == measure)?;
        Some((format!("{:.2}", target.value?), target.met))
    }

    #[test]
    fn ratios_are_of_the_best_boots_and_know_which_way_is_better() {
        let mut results = Results::default();
        add(&mut results, "spawn", Burrow, "ns/op", &[900.0, 100.0, 150.0]);
        add(&mut results, "spawn", Go, "ns/op", &[190.0, 200.0]);
        add(&mut results, "spawn", Tokio, "ns/op", &[500.0]);
        add(&mut results, "http", Burrow, "req/s", &[2000.0, 3000.0]);
        add(&mut results, "http", Go, "req/s", &[1000.0]);
        assert_eq!(
            verdict(&results, "spawn: times better than the better peer"),
            Some(("1.90".into(), false))
        );
        assert_eq!(verdict(&results, "http: times better than Go"), Some(("3.00".into(), true)));
        assert_eq!(judge(&results).len(), 2);
    }

    #[test]
    fn a_mean_needs_every_workload_on_every_peer() {
        let mut results = Results::default();
        for name in CORE {
            add(&mut results, name, Burrow, "ns/op", &[1.0]);
            add(&mut results, name, Go, "ns/op", &[512.0]);
        }
        assert_eq!(results.mean_over_go(Setting::USUAL).map(f64::round), Some(512.0));
        assert_eq!(verdict(&results, "geometric mean over the better peer"), None);
        for name in CORE.into_iter().filter(|name| Tokio.runs(name)) {
            add(&mut results, name, Tokio, "ns/op", &[1.0]);
        }
        assert_eq!(verdict(&results, "geometric mean over the better peer").unwrap().0, "2.00");
    }
}
