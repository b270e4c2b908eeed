//! `io::stdin()`, from a pipe, a terminal and a plain QEMU.

use std::{
    fs::File,
    io::Write,
    os::{
        fd::{FromRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::Stdio,
    ptr,
};

use burrow_tests::{Image, Outcome, Run, Session, example, guest};
use tempfile::NamedTempFile;

fn check(name: &str) -> Run {
    guest("io").arg(name)
}

#[test]
fn lines_of_every_shape() {
    let long = "é".repeat(50_000);
    let input = [b"one\n\ntwo\r\n\xff\n", long.as_bytes(), b"\na\rb\x04\nlast"].concat();
    check("lines").stdin(input).run().succeeds().stdout_is(&format!(
        "ready\n\"one\"\n\"\"\n\"two\"\nInvalidData\n\"{long}\"\n\"a\\rb\\u{{4}}\"\n\"last\"\nend\n"
    ));
}

#[test]
fn no_input_is_the_end_at_once() {
    for run in [check("lines"), check("lines").seed(1)] {
        run.run().succeeds().stdout_is("ready\nend\n");
    }
}

#[test]
fn a_failure_to_read_is_not_the_end_of_input() {
    let folder = File::open("/").unwrap();
    Outcome::of(check("bytes").command().stdin(folder))
        .has_status(1)
        .stderr_has("cannot read standard input: Is a directory");
}

#[test]
fn input_that_is_non_blocking_is_waited_for() {
    let (theirs, mut ours) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let mut command = check("meanwhile").command();
    command.stdin(OwnedFd::from(theirs));
    let mut session = Session::start(command);
    session.wait_for("ready");
    ours.write_all(b"at last\n").unwrap();
    session.finish().succeeds().stdout_is("at last\n");
}

#[test]
fn every_byte_arrives_as_it_is() {
    let rest = (0..10_000).map(|index| index as u8);
    check("bytes")
        .stdin(b"head\r\n\xffd".iter().copied().chain(rest).collect::<Vec<_>>())
        .run()
        .succeeds()
        .stdout_is("\"head\\r\\n\" [255, 100] 10000\n");
}

#[test]
fn other_goroutines_run_on_one_core_while_a_pipe_is_silent() {
    let run = check("meanwhile").cpus(1);
    let mut command = run.env("GODEBUG", "asyncpreemptoff=1").command();
    command.stdin(Stdio::piped());
    let mut session = Session::start(command);
    session.wait_for("ready");
    session.stdin().write_all(b"at last\n").unwrap();
    session.finish().succeeds().stdout_is("at last\n");
}

#[test]
fn a_deadlock_is_still_found_once_no_device_is_awaited() {
    let disk = NamedTempFile::new().unwrap();
    check("deadlock").disk(&disk).run().has_status(2).stderr_has("all goroutines are asleep");
}

#[test]
fn a_terminal_gives_a_line_at_a_time_until_control_d() {
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: `openpty` writes two new descriptors, which the files then own.
    let (mut keyboard, terminal) = unsafe {
        let (name, settings, size) = (ptr::null_mut(), ptr::null(), ptr::null());
        assert_eq!(libc::openpty(&mut keyboard, &mut terminal, name, settings, size), 0);
        (File::from_raw_fd(keyboard), File::from_raw_fd(terminal))
    };
    let mut command = check("lines").command();
    command.stdin(terminal);
    let mut session = Session::start(command);
    session.wait_for("ready");
    keyboard.write_all(b"tyq\x7fped\r").unwrap();
    assert_eq!(session.line(), "\"typed\"");
    keyboard.write_all(b"\x04").unwrap();
    session.finish().succeeds().stdout_is("end\n");
}

#[test]
fn any_qemu_takes_carriage_returns_and_control_d() {
    let image = Image::build("tests/guest/io.rs", ["--", "lines"]);
    let mut qemu = image.qemu();
    qemu.stdin(Stdio::piped());
    let mut session = Session::start(qemu);
    session.wait_for("ready");
    let long = "x".repeat(5000);
    let mut keyboard = session.stdin();
    write!(keyboard, "one\rtwo\r\n\r{long}\nlast\x04").unwrap();
    for line in ["one", "two", "", &long, "last"] {
        assert_eq!(session.line(), format!("{line:?}"));
    }
    assert_eq!(session.line(), "end");
}

#[test]
fn the_notes_example_keeps_its_lines_from_run_to_run() {
    let disk = NamedTempFile::new().unwrap();
    disk.as_file().set_len(512).unwrap();
    let notes = example("notes").disk(&disk);
    notes.clone().stdin("milk\r\neggs").run().succeeds().stdout_is("");
    notes.clone().stdin("x".repeat(512)).run().has_status(1).stderr_has("the disk has 512 bytes");
    notes.run().succeeds().stdout_is("milk\neggs\n");
}
