//! That the benchmark runs. Its figures are not judged here, and its peers need a Linux kernel.

use burrow_tests::{Outcome, burrow};

#[test]
fn each_workload_passes_its_own_check_and_is_reported() {
    let workloads = "park,spawn,yield,pingpong,mpmc,select,mutex,skynet,timers,alloc,syscall,cpu,disk,tcp_card,boot";
    let folder = crate::awkward_folder();
    let json = folder.path().join("results.json");
    let mut bench = burrow();
    bench
        .args(["bench", workloads, "--runtimes=burrow", "--sizes=0.1", "--repeats=1", "--json"])
        .arg(&json);
    let outcome = Outcome::of(&mut bench);
    outcome.succeeds();

    let results: serde_json::Value = serde_json::from_slice(&std::fs::read(json).unwrap()).unwrap();
    for name in workloads.split(',') {
        outcome.stdout_has(&format!("| {name} ("));
        let series =
            results["series"].as_array().unwrap().iter().find(|series| series["name"] == name);
        assert!(series.unwrap()["median"].as_f64().unwrap() > 0.0, "{name}");
    }
}
