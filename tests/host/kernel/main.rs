//! The scheduler and memory. Most checks are in the guest, `tests/guest/kernel.rs`.

mod endings;
mod machine;
mod output;
mod policies;

use burrow_tests::{Run, guest, guest_tests};

/// The tests whose paths begin so.
fn checks<'a>(paths: impl IntoIterator<Item = &'a str>) -> Run {
    guest_tests("kernel").args(paths.into_iter().map(|path| format!("kernel::{path}")))
}

fn case(name: &str) -> Run {
    guest("kernel_cases").arg(name)
}

/// One core and virtual time, so that every run is the same.
fn exactly(group: &str) {
    checks([group]).cpus(1).seed(1).run().passes();
}

#[test]
fn order() {
    exactly("order");
}

#[test]
fn fairness() {
    exactly("fairness");
}

#[test]
fn hand_off() {
    exactly("handoff");
}

#[test]
fn scavenger() {
    exactly("scavenger");
}

#[test]
fn the_runtime_gets_by_in_tight_memory() {
    let run = checks(["tight"]).cpus(1).seed(1).memory("128M");
    run.env("GODEBUG", "asyncpreemptoff=1,exploreoff=1").run().passes();
}

#[test]
fn narrow_windows_between_two_cores() {
    checks(["two_cores::a_call_on_another_core_cuts_in"]).cpus(2).seed(1).run().passes();
    checks(["two_cores::work_arrives_as_the_last_spinner_gives_up"])
        .cpus(2)
        .seed(1)
        .env("GODEBUG", "asyncpreemptoff=1")
        .run()
        .passes();
    checks(["two_cores::a_timer_follows_its_proc_to_another_core"])
        .cpus(2)
        .env("GODEBUG", "slice=1000000000")
        .run()
        .passes();
}

#[test]
fn progress_on_any_number_of_cores() {
    for cores in [1, 2, 4, 8] {
        checks(["progress", "calls"]).cpus(cores).run().passes();
    }
}

#[test]
fn progress_without_preemption() {
    for cores in [1, 4] {
        checks(["progress", "calls"])
            .cpus(cores)
            .env("GODEBUG", "asyncpreemptoff=1")
            .run()
            .passes();
    }
}

#[test]
fn registers() {
    let run = checks(["registers"]).flag("--nocapture").cpus(2).env("GODEBUG", "slice=500");
    // The emulator has AVX on any host.
    let emulated = run.clone().option("--accel", "tcg");
    emulated.run().passes().stdout_has("avx: true\n");
    let old = run.qemu_args(["-cpu", "qemu64"]);
    old.run().passes().stdout_has("avx: false\n");
}

#[test]
fn registers_with_interrupts_at_any_instruction() {
    let run = checks(["registers"]).cpus(1).seed(1);
    run.env("GODEBUG", "slice=3").run().passes();
}

#[test]
fn memory_under_constant_preemption() {
    checks(["stacks", "heap"]).cpus(2).memory("64M").env("GODEBUG", "slice=100").run().passes();
}

#[test]
fn memory_returns_after_100_000_goroutines() {
    let run = case("reports::crowds_leave").cpus(2).memory("1G");
    run.run().succeeds();
}

#[test]
#[ignore = "slow: it takes about half a minute. CI runs it"]
fn a_million_goroutines_park_and_wake_in_2_gib() {
    let run = case("reports::million").cpus(2).memory("2G");
    run.run().succeeds();
}
