//! `signal::notify`.

use std::{
    io::Write,
    os::unix::{net::UnixStream, process::CommandExt},
    process::Stdio,
};

use burrow_tests::{Image, Session};
use libc::{SIGINT, SIGTERM};

use crate::case;

/// The program goes on until its input ends.
fn waiting(name: &str) -> Session {
    let mut command = case(name).command();
    command.stdin(Stdio::piped()).process_group(0);
    let mut session = Session::start(command);
    session.wait_for("waiting");
    session
}

#[test]
fn a_program_that_has_asked_gets_the_signal_and_chooses_its_end() {
    for (signal, name) in [(SIGINT, "Interrupt"), (SIGTERM, "Terminate")] {
        let mut session = waiting("signal");
        drop(session.stdin());
        // As `timeout` does, and a terminal does the second.
        session.signal(signal);
        // SAFETY: the call takes no pointer, and the group is the command's own.
        assert_eq!(unsafe { libc::kill(-(session.id() as i32), signal) }, 0);
        session.finish().succeeds().stdout_is(&format!("{name}\n{name}\n")).stderr_is("");
    }
}

#[test]
fn a_second_signal_stops_it() {
    let mut session = waiting("signal");
    session.signal(SIGINT);
    session.wait_for("Interrupt");
    session.signal(SIGTERM);
    session.finish().has_status(128 + SIGTERM);
}

#[test]
fn so_does_the_first_once_the_receiver_is_dropped() {
    let mut session = waiting("unsubscribe");
    session.signal(SIGINT);
    session.finish().has_status(128 + SIGINT).stderr_is("");
}

#[test]
fn the_power_button_works_in_any_qemu() {
    // The first program has asked, and then waits for input. The second has not.
    for (name, board, presses) in
        [("signal", "q35", 2), ("signal", "microvm", 2), ("hang", "pc", 1)]
    {
        let image = Image::build("tests/guest/command.rs", ["--elf", "--", name]);
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("monitor");
        let mut qemu = image.qemu();
        qemu.args([
            "-M",
            board,
            "-monitor",
            &format!("unix:{},server=on,wait=off", socket.display()),
        ]);
        let mut session = Session::start(qemu);
        session.wait_for("ing");
        let mut monitor = UnixStream::connect(socket).unwrap();
        for press in 1..=presses {
            monitor.write_all(b"system_powerdown\n").unwrap();
            if press < presses {
                session.wait_for("PowerButton");
            }
        }
        session.finish().has_status(35);
    }
}
