//! Channels, locks, timers, contexts, panics and `init`, each on 1, 2 and 4 cores. The guest's side
//! is in `tests/guest/concurrency/`.

use burrow_tests::{Outcome, Run, example, guest, guest_tests};

const DEADLOCK: &str = "fatal error: all goroutines are asleep - deadlock!\n";

fn case(name: &str) -> Run {
    guest("concurrency_cases").arg(name)
}

fn on_each_machine(run: Run, check: impl Fn(&Outcome)) {
    for cpus in [1, 2, 4] {
        check(&run.clone().cpus(cpus).run());
    }
}

fn passes(outcome: &Outcome) {
    outcome.succeeds().stdout_has(" passed\n").stderr_is("");
}

/// Checks that the case ends with a report that starts with `start`.
fn crashes(name: &str, start: &str, check: impl Fn(&Outcome) -> &Outcome) {
    on_each_machine(case(name), |outcome| {
        check(outcome.has_status(2).check(
            outcome.stderr.starts_with(start),
            format_args!("a report that starts with {start:?}"),
        ));
    });
}

#[test]
fn races() {
    on_each_machine(guest_tests("concurrency"), |outcome| _ = outcome.passes());
}

/// Preemption would hide a lost wake-up.
#[test]
fn races_without_preemption() {
    let run = guest_tests("concurrency").env("GODEBUG", "asyncpreemptoff=1");
    on_each_machine(run, |outcome| _ = outcome.passes());
}

#[test]
fn orders_and_times() {
    let run = guest_tests("concurrency").flag("--ignored").flag("--skip=huge_context_trees");
    on_each_machine(run.seed(1), |outcome| _ = outcome.passes());
}

#[test]
fn select_does_not_allocate() {
    passes(&case("select_needs_no_heap").cpus(1).memory("64M").run());
}

#[test]
fn huge_context_trees_take_linear_time() {
    let run = guest_tests("concurrency").flag("--ignored").arg("huge_context_trees");
    run.cpus(1).seed(1).run().passes();
}

#[test]
fn a_deadlock_report_gives_each_wait_reason() {
    let reasons = [
        "chan receive",
        "chan send",
        "chan receive (nil chan)",
        "chan send (nil chan)",
        "select",
        "select (no cases)",
        "sync.Mutex.Lock",
        "sync.RWMutex.RLock",
        "sync.RWMutex.Lock",
        "sync.Cond.Wait",
        "sync.Once.Do",
        "join",
    ];
    crashes("every_wait_reason", DEADLOCK, |outcome| {
        for reason in reasons {
            outcome.stderr_has(&format!(" [{reason}]:\n"));
        }
        outcome.stderr_has("\ngoroutine 1 [sync.WaitGroup.Wait]:\n")
    });
}

#[test]
fn a_deadlock_in_init_is_reported() {
    crashes("init_deadlock", DEADLOCK, |outcome| {
        outcome.stderr_has("goroutine 1 [select (no cases)]:")
    });
}

#[test]
fn dead_timers_hide_no_deadlock() {
    crashes("deadlock_behind_dead_timers", DEADLOCK, |outcome| {
        outcome.stderr_has("goroutine 1 [select (no cases)]:")
    });
}

#[test]
fn a_cycle_of_mutexes_is_named() {
    crashes("mutex_cycle", DEADLOCK, |outcome| outcome.stderr_has("mutex cycle:"));
}

#[test]
fn whatever_can_still_wake_is_no_deadlock() {
    on_each_machine(case("no_false_alarm"), passes);
}

#[test]
fn goexit_in_main_lets_the_others_finish() {
    let report = "fatal error: no goroutines (main called runtime.Goexit) - deadlock!\n";
    crashes("main_goexit", report, |outcome| {
        outcome.stdout_has("deferred\nthe other carried on\n")
    });
}

#[test]
fn a_panic_in_main_shows_main_alone() {
    let report = "panic: test\n\ngoroutine 1 [running]:\n";
    crashes("main_panics", report, |outcome| {
        let shown = outcome.stderr.matches("\ngoroutine ").count();
        outcome
            .check(shown == 1, "one goroutine")
            .stdout_has("deferred\n")
            .stderr_has("panic(...)\n\ttests/guest/concurrency/endings.rs:")
    });
}

#[test]
fn a_panic_in_any_goroutine_ends_the_program() {
    crashes("goroutine_panics", "panic: in a goroutine\n", |outcome| {
        outcome.stderr_has(" \"culprit\" [running]:\n").stderr_has(" in goroutine 1\n")
    });
}

#[test]
fn a_panic_while_unwinding_reports_both() {
    let report = "panic: first\n\tpanic: second\n\ngoroutine 1 [running]:\n";
    crashes("panic_while_unwinding", report, |outcome| outcome);
}

#[test]
fn a_panic_while_printing_is_reported() {
    let report = "panic: in Display\n";
    crashes("panic_in_a_printed_display", report, |outcome| outcome);
}

#[test]
fn panics_on_every_core_give_one_report() {
    crashes("panics_on_every_core", "panic: all at once\n", |outcome| {
        outcome.check(outcome.stderr.matches("panic: ").count() == 1, "one report")
    });
}

#[test]
fn a_cpu_exception_is_fatal() {
    let report = "fatal error: CPU exception: page fault on address 0x70000000";
    crashes("cpu_exception", report, |outcome| {
        outcome.stderr_has("goroutine 1 [running]:").stdout_is("")
    });
}

#[test]
fn an_unrecovered_panic_has_the_last_word() {
    for name in ["destructor_wakes_main", "destructor_blocks", "panic_in_a_scope"] {
        crashes(name, "panic: not lost\n", |outcome| outcome);
    }
}

#[test]
fn the_first_cause_is_in_every_report() {
    let overflow = "fatal error: stack overflow\n";
    for name in ["destructor_overflows", "another_dies_first"] {
        let outcome = case(name).run();
        outcome.has_status(2).stderr_has(overflow);
        outcome.check(outcome.stderr.starts_with("panic: not lost\n"), "the panic first");
    }
    let recoverable = case("recoverable_destructor_overflows").run();
    recoverable.has_status(2).stderr_has(overflow).stderr_has("after a panic: not lost\n");

    let hang = case("destructor_blocks_beside_main").cpus(1).seed(1).timeout(4).run();
    hang.has_status(124)
        .stderr_has("\npanic: not lost\n")
        .stderr_has("SIGQUIT")
        .stderr_has("panicked at");
    // This came by itself, while the program went on.
    hang.check(hang.stderr.lines().next().unwrap().ends_with(": not lost"), "an early word");
}

#[test]
fn a_reset_that_can_do_nothing_says_so() {
    let outcome = case("reset_of_a_spent_function").run();
    outcome.succeeds().stderr_has("the reset at tests/guest/concurrency/endings.rs:");
}

#[test]
fn a_mistake_in_the_init_order_is_reported_before_any_runs() {
    guest("init_cycle")
        .run()
        .has_status(2)
        .stdout_is("")
        .stderr_has("fatal error: initialization cycle: hen must run after itself");
    guest("init_unmarked").run().has_status(2).stderr_has(
        "fatal error: marked must run after ordinary, which is not a #[burrow::init] function",
    );
}

#[test]
fn hello_example() {
    let run = example("hello").cpus(2).env("GOMAXPROCS", 3).run();
    run.succeeds().stdout_is("Hello from a goroutine\n2 cores, GOMAXPROCS 3\n");
}

#[test]
fn background_example() {
    let run = example("background").seed(1).run();
    run.succeeds().stdout_is("tick 1\ntick 2\ntick 3\nmain is done\n");
}

#[test]
fn recover_example() {
    example("recover").run().succeeds().stdout_is(
        "deferred: looked up index 0\n\
         deferred: looked up index 7\n\
         recovered: index out of bounds: the len is 3 but the index is 7\n\
         deferred: looked up index 2\n\
         the sibling's sum is 7\n",
    );
}

#[test]
fn workers_example() {
    let outcome = example("workers").run();
    for worker in 1..=3 {
        outcome.stdout_has(&format!("worker {worker} is done\n"));
    }
    outcome.succeeds().stdout_has("\nthe counter is 3000\n");
}

/// Go: `test/chan/sieve1.go`.
#[test]
fn sieve_example() {
    let primes = (2..100).filter(|number| (2..*number).all(|divisor| number % divisor != 0));
    let lines: String = primes.map(|prime| format!("{prime}\n")).collect();
    on_each_machine(example("sieve"), |outcome| {
        outcome.succeeds().stdout_is(&lines);
    });
}

#[test]
fn pool_example() {
    example("pool")
        .run()
        .succeeds()
        .stdout_is("the root of 1522756 is 1234\nall 4 workers have stopped: context canceled\n");
}
