//! Each way to run out of something ends in one clear report.

use burrow_tests::{Outcome, Run};

use crate::case;

fn ending(name: &str) -> Run {
    case(&format!("endings::{name}"))
}

#[track_caller]
fn is_one_report(outcome: &Outcome, headline: &str) {
    let headlines = outcome.stderr.lines().filter(|line| {
        ["fatal error:", "panic:", "panic during", "SIGQUIT"]
            .iter()
            .any(|start| line.starts_with(start))
    });
    let holds = headlines.eq([headline]);
    outcome.has_status(2).check(holds, format_args!("one report, {headline:?}"));
}

#[test]
fn stack_overflow_names_the_limit_and_the_goroutine() {
    for (name, limit) in [
        ("overflow", 256 << 10),
        ("overflow_by_one_large_frame", 256 << 10),
        ("overflow_of_a_reused_stack", 64 << 10),
        ("overflow_in_the_runtime", 256 << 10),
        ("overflow_in_main", 1_000_000_000),
    ] {
        let outcome = ending(name).cpus(2).run();
        is_one_report(&outcome, "fatal error: stack overflow");
        let id = outcome.stdout.trim();
        outcome
            .stderr_has(&format!(
                "runtime: goroutine stack exceeds {limit}-byte limit\nruntime: sp=0x"
            ))
            .stderr_has(&format!("\n\ngoroutine {id} [running]:\n"));
    }
}

#[test]
fn crashes_on_every_core_at_once() {
    let overflow = ending("overflow_on_every_core").run();
    is_one_report(&overflow, "fatal error: stack overflow");
    is_one_report(&ending("panic_on_every_core").run(), "panic: together");
}

#[test]
fn memory_runs_out_on_every_core_at_once() {
    for what in ["heap_runs", "stacks_run", "spawning_runs", "threads_run"] {
        let outcome = ending(&format!("{what}_out")).memory("64M").run();
        is_one_report(&outcome, "fatal error: out of memory");
        outcome.stderr_has("runtime: cannot allocate ");
    }
}

#[test]
fn thread_10_001_is_refused() {
    let outcome = ending("thread_limit").cpus(1).seed(1).run();
    is_one_report(&outcome, "fatal error: thread exhaustion");
    outcome
        .stdout_is("9999 calls on 10000 threads\n")
        .stderr_has("runtime: program exceeds 10000-thread limit\n");
}

#[test]
fn main_does_not_wait_for_other_goroutines() {
    let outcome = case("endings::main_returns").cpus(2).run();
    outcome.succeeds().stdout_is("OK\n");
}

#[test]
fn blocking_with_interrupts_off_is_reported_at_its_line() {
    let outcome = ending("sleep_with_interrupts_off").cpus(1).run();
    is_one_report(&outcome, "fatal error: a goroutine blocks or yields with interrupts off");
    outcome.stderr_has("endings::sleep_with_interrupts_off(...)");
}
