//! Every way in which a run can end.

use std::{fs, io, os::unix::process::CommandExt};

use burrow_tests::{Outcome, Session, wait_until_gone};

use crate::{awkward_folder, case};

#[test]
fn the_programs_status_is_the_commands() {
    for status in [0, 1, 33, 255] {
        case("exit").arg(status).run().has_status(status).stderr_is("");
    }
}

#[test]
fn a_panic_is_a_failure() {
    case("panic").run().has_status(2).stderr_has("on purpose").stdout_is("");
}

#[test]
fn a_hang_is_a_failure() {
    case("hang").cpus(1).timeout(2).run().has_status(124).stderr_has("timed out after 2s");
}

#[test]
fn a_triple_fault_is_a_failure() {
    case("triple-fault").run().has_status(125).stderr_has("triple fault");
}

#[test]
#[should_panic = "expected status 0"]
fn the_harness_rejects_a_failure() {
    case("exit").arg(1).run().succeeds();
}

#[test]
fn qemus_own_error_is_a_failure() {
    case("cores")
        .qemu_args(["-device", "nonsense"])
        .run()
        .has_status(125)
        .stderr_has("'nonsense'")
        .stderr_has("QEMU failed");
}

#[test]
fn a_closed_stdout_ends_the_run_quietly() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(case("count").arg(u64::MAX).command().stdout(writer));
    outcome.has_status(128 + libc::SIGPIPE).stderr_is("");
}

#[test]
fn a_signal_leaves_no_qemu_and_no_files() {
    // A terminal sends Ctrl-C to the whole process group.
    for (signal, to_group) in [(libc::SIGINT, true), (libc::SIGTERM, false), (libc::SIGKILL, false)]
    {
        let temporary = awkward_folder();
        let mut command = case("hang").cpus(1).command();
        command.env("TMPDIR", temporary.path()).process_group(0);
        let mut session = Session::start(command);
        session.wait_for("hanging");
        let qemu = session.qemu();
        let id = session.id() as i32;
        // SAFETY: `kill` takes no pointers.
        let result = unsafe { libc::kill(if to_group { -id } else { id }, signal) };
        assert_eq!(result, 0);
        session.finish().has_status(128 + signal).never_says("burrow:");
        wait_until_gone(qemu);
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
    }
}

#[test]
fn a_timeout_does_not_wait_for_a_stalled_reader() {
    // The first guest is still printing when the time is up, and the second has ended.
    for lines in [u64::MAX, 30_000] {
        let (_unread, writer) = io::pipe().unwrap();
        let outcome = Outcome::of(case("count").arg(lines).timeout(3).command().stdout(writer));
        outcome.has_status(124).stderr_has("timed out after 3s, with output that nobody read");
    }
}
