//! The cache, after a run was killed or a file was damaged.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::SystemTime,
};

use burrow_tests::{Outcome, Session, burrow, program};

use crate::{awkward_folder, source};

/// A program that no other test or earlier run has, and the word that it prints.
fn new_program(folder: &Path, more: &str) -> (PathBuf, String) {
    let word = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos().to_string();
    let file = folder.join("new.rs");
    fs::write(&file, source(&format!("burrow::print!({word:?}); {more}"))).unwrap();
    (file, word)
}

#[test]
fn a_run_that_is_killed_while_it_compiles_does_not_break_the_next() {
    let folder = awkward_folder();
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        // The warning comes early, and the rest takes the compiler a while.
        let slow = "extern crate alloc; let unused = 0; burrow::go(|| alloc::collections::BTreeSet::from([1]).pop_last());";
        let (file, word) = new_program(folder.path(), slow);
        let mut first = burrow()
            .arg("run")
            .arg(&file)
            .stderr(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(first.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("unused variable")));
        // SAFETY: it is our child, and has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(first.id() as i32, signal) }, 0);
        first.wait().unwrap();
        Outcome::of(burrow().arg("run").arg(&file).arg("--timeout=120"))
            .succeeds()
            .stdout_is(&word);
    }
}

#[test]
fn a_damaged_program_is_built_again() {
    let folder = awkward_folder();
    let (file, word) = new_program(folder.path(), "");
    // The line for gdb says where the program is kept.
    let mut debugged = burrow();
    debugged.args(["run", "--gdb"]).arg(&file);
    let entry = || {
        let mut command = burrow();
        command.args(debugged.get_args());
        let line = Session::start(command).wait_for_stderr("-ex continue");
        PathBuf::from(
            line.split_once(" -q ")
                .unwrap()
                .1
                .split_once("/program.elf")
                .unwrap()
                .0
                .trim_start_matches(['\'', '"']),
        )
    };
    let stripped = entry().join("stripped.elf");
    let whole = fs::read(&stripped).unwrap();
    let cut_short = |file: File| file.set_len(1000);
    let overwritten = |file: File| {
        let time = file.metadata()?.modified()?;
        file.write_all_at(&[0; 4096], 8192).and_then(|()| file.set_modified(time))
    };
    for damage in [cut_short, overwritten] {
        damage(File::options().write(true).open(&stripped).unwrap()).unwrap();
        entry();
        assert!(fs::read(&stripped).unwrap() == whole);
    }
    program(file).run().succeeds().stdout_is(&word);
}
