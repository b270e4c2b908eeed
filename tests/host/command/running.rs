//! What goes into a guest and what comes out.

use std::{fs, io::Read, thread, time::Duration};

use burrow_tests::{Outcome, Session};

use crate::{awkward_folder, case};

#[test]
fn streams_carry_only_the_programs_bytes() {
    case("streams").run().succeeds().stdout_is("one\nthree\r\0ÿ").stderr_is("two\n");
}

#[test]
fn streams_keep_their_order() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = case("streams")
        .command()
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let mut both = String::new();
    reader.read_to_string(&mut both).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(both, "one\ntwo\nthree\r\0ÿ");
}

#[test]
fn firmware_text_needs_verbose_and_goes_to_stderr() {
    case("cores").uefi().run().succeeds().stdout_is("4\n").stderr_is("");
    case("cores")
        .uefi()
        .flag("-v")
        .run()
        .succeeds()
        .stdout_is("4\n")
        .stderr_has("BdsDxe")
        .never_says("\x1b");
}

#[test]
fn arguments_and_environment_arrive_as_typed() {
    let mut command = case("echo")
        .args(["", "a b,c", "--cpus", "é\n"])
        .env("KEY", "x=y, z")
        .env("GOMAXPROCS", 1)
        .command();
    command
        .env("GOMAXPROCS", "3")
        .env("GODEBUG", "asyncpreemptoff=1")
        .env("SECRET", "stays on the host");
    Outcome::of(&mut command).succeeds().stdout_is(concat!(
        r#"["command", "echo", "", "a b,c", "--cpus", "é\n"]"#,
        "\nGODEBUG=asyncpreemptoff=1\nGOMAXPROCS=1\nKEY=x=y, z\n"
    ));
}

#[test]
fn arguments_can_fill_the_limit() {
    // Each of the four arguments also takes a NUL.
    let (total, half) = (128 * 1024 - 4, 64 * 1024);
    let rest = total - half - "commandlength".len();
    case("length")
        .args(["x".repeat(half), "y".repeat(rest)])
        .run()
        .succeeds()
        .stdout_is(&format!("{total}\n"));
}

#[test]
fn a_slow_reader_loses_nothing() {
    let mut session = Session::start(case("count").arg(30_000).command());
    // The output is larger than a pipe.
    thread::sleep(Duration::from_secs(3));
    let expected: String = (0..30_000).map(|line| format!("{line}\n")).collect();
    let outcome = session.finish();
    outcome.succeeds().check(outcome.stdout == expected, "every line");
}

#[test]
fn the_users_qemu_arguments_win() {
    let arguments = ["-smp", "sockets=3,cores=1", "-M", "pc", "-cpu", "qemu64"];
    case("cores").cpus(2).qemu_args(arguments).run().succeeds().stdout_is("3\n");
}

#[test]
fn a_users_disk_is_not_booted_or_changed() {
    let folder = awkward_folder();
    let disk = folder.path().join("data,1.img");
    // It ends in the signature of a boot sector.
    let contents = [vec![0xf4; 510], vec![0x55, 0xaa]].concat().repeat(2048);
    fs::write(&disk, &contents).unwrap();
    case("cores").disk(&disk).run().succeeds().stdout_is("4\n");
    assert!(fs::read(disk).unwrap() == contents);
}

#[test]
fn parallel_runs_do_not_mix() {
    thread::scope(|scope| {
        for index in 0..4 {
            scope.spawn(move || {
                let expected = format!("[\"command\", \"echo\", \"{index}\"]\n");
                case("echo").arg(index).run().succeeds().stdout_is(&expected);
            });
        }
    });
}

#[test]
fn only_a_checked_build_catches_overflow() {
    case("overflow").arg(255).run().succeeds().stdout_is("0\n");
    case("overflow").arg(255).checked().run().has_status(2).stderr_has("overflow");
}

#[test]
fn output_that_laps_the_ring_arrives_whole() {
    let expected: String = (0..2_200_000).map(|line| format!("{line}\n")).collect();
    assert!(expected.len() > 2 * (7 << 20));
    let outcome = case("count").arg(2_200_000).cpus(1).run();
    assert!(outcome.status == 0 && outcome.stdout == expected);
}
