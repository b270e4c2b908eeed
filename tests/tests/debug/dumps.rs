//! `--timeout` and Ctrl-\ on a program that hangs.

use std::os::unix::process::CommandExt;

use burrow_tests::{Outcome, Session};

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

#[test]
fn ctrl_backslash_shows_every_goroutine_with_interrupts_off() {
    let mut command = case("hang").cpus(3).command();
    command.process_group(0);
    let mut session = Session::start(command);
    session.wait_for("hanging");
    // SAFETY: the group is that of our child. A terminal also signals the whole group.
    let sent = unsafe { libc::killpg(session.id() as i32, libc::SIGQUIT) };
    assert_eq!(sent, 0);
    shows_the_hang(session.finish().has_status(2).stderr_has("SIGQUIT: quit\n"));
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
