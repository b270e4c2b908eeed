//! `--gdb`, with the command that it prints.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use burrow_tests::{Outcome, root};

use crate::{at, case};

#[test]
fn gdb_breaks_in_main_and_reads_a_variable() {
    // The socket's path has what a shell and QEMU would trip over.
    let folder = tempfile::TempDir::with_prefix("it's a, ").unwrap();
    let mut command = case("inspect").cpus(2).flag("--gdb").command();
    command.env("TMPDIR", folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut guest = command.spawn().unwrap();
    let mut lines = BufReader::new(guest.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    let attach = lines.find(|line| line.starts_with("gdb ")).expect("a command is printed");

    let script = format!(
        "{attach} -nx -batch -ex 'break main::main' -ex continue -ex 'break {}' -ex continue \
         -ex 'print answer' -ex 'print _vowels' -ex 'set var answer = 43' -ex delete -ex detach",
        at("has the answer")
    );
    let gdb = Outcome::of(Command::new("sh").args(["-c", &script]).current_dir(root()));
    let guest = Outcome::new(&command, guest.wait_with_output().unwrap());
    gdb.stdout_has("Breakpoint 2, main::main () at tests/guest/debug.rs:")
        .stdout_has("$1 = 42\n$2 = 2\n");
    guest.succeeds().stdout_is("43\n");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
