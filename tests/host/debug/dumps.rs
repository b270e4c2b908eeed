//! `--timeout` and Ctrl-\ on a program that hangs.

use std::os::unix::process::CommandExt;

use burrow_tests::{Outcome, Run, Session};

use crate::{at, case};

#[track_caller]
fn shows_the_hang(outcome: &Outcome) {
    let locks = format!("main::hang::{{closure#0}}(...)\n\t{}", at("locks"));
    outcome
        .stderr_has(&format!("goroutine 1 [running]:\nmain::spin_deaf(...)\n\t{} +0x", at("spins")))
        .stderr_has("\nmutex cycle:\n")
        .stderr_has("\"left\" waits for a mutex held by goroutine ")
        .stderr_has("\"right\" waits for a mutex held by goroutine ")
        .stderr_has("\"left\" [sync.Mutex.Lock]:\nburrow::sync::mutex::Mutex::lock(...)\n")
        .check(outcome.stderr.matches(&locks).count() == 2, "both waiters' lines")
        .never_says("does not answer");
}

/// Presses Ctrl-\ once the program says that it hangs.
fn quit(run: Run) -> Outcome {
    let mut command = run.command();
    command.process_group(0);
    let mut session = Session::start(command);
    session.wait_for("hanging");
    // SAFETY: the group is that of our child. A terminal also signals the whole group.
    let sent = unsafe { libc::killpg(session.id() as i32, libc::SIGQUIT) };
    assert_eq!(sent, 0);
    session.finish()
}

#[test]
fn ctrl_backslash_shows_every_goroutine_with_interrupts_off() {
    shows_the_hang(quit(case("hang").cpus(3)).has_status(2).stderr_has("SIGQUIT: quit\n"));
}

#[test]
fn a_function_that_is_stopped_as_it_begins_or_ends_has_its_caller() {
    let dump = quit(case("calls").cpus(1).seed(1).env("GODEBUG", "slice=50"));
    let callers = crate::goroutines_in(dump.stderr_has("main::callee(...)"), "main::caller(...)");
    // One of the 41 has the core, which may be in the middle of a switch.
    dump.check(callers >= 40, format_args!("40 goroutines in `caller`, not {callers}"));
}

#[test]
fn a_timeout_shows_every_goroutine_and_ends_the_trace() {
    let trace = tempfile::NamedTempFile::with_suffix(".trace").unwrap();
    let outcome = case("hang").timeout(10).trace(&trace).run();
    shows_the_hang(outcome.has_status(124).stderr_has("timed out after 10s"));
    let trace = std::fs::read(&trace).unwrap();
    assert!(String::from_utf8_lossy(&trace).contains("The program ends."));
}

#[test]
fn a_timeout_ends_a_guest_whose_kernel_never_starts() {
    case("hang")
        .qemu_args(["-S"])
        .option("--timeout", "0.2")
        .run()
        .has_status(124)
        .stderr_has("the kernel does not answer\nburrow: timed out after 200ms\n");
}
