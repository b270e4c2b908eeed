//! Compiling programs.

use std::fs;

use burrow_tests::{Outcome, burrow, program};

use crate::{awkward_folder, source};

#[test]
fn a_file_anywhere_is_rebuilt_only_when_its_sources_change() {
    let folder = awkward_folder();
    let main = folder.path().join("my program,1.rs");
    let body = r#"let unused: Option<(httparse::Error, embedded_io::ErrorKind)>; burrow::print!("{}", word::WORD);"#;
    fs::write(&main, (source(body) + "mod word;\n").replace('\n', "\r\n")).unwrap();
    let module = r#"pub const WORD: &str = include_str!("word.txt");"#;
    fs::write(folder.path().join("word.rs"), module).unwrap();
    let run_with = |word: &str| {
        fs::write(folder.path().join("word.txt"), word).unwrap();
        let outcome = Outcome::of(burrow().arg("run").arg(&main).arg("--timeout=120"));
        // The warning shows that the compiler ran.
        outcome.succeeds().stdout_is(word).never_says("ERROR").stderr.contains("unused variable")
    };
    assert_eq!(["old", "old", "new"].map(run_with), [true, false, true]);
    fs::write(folder.path().join("word.rs"), format!("\u{feff}{module}\r\n")).unwrap();
    assert_eq!(["new", "new"].map(run_with), [true, false]);
}

#[test]
fn a_compile_error_points_at_the_users_file() {
    let folder = awkward_folder();
    let file = folder.path().join("broken.rs");
    fs::write(&file, source("missing();")).unwrap();
    program(&file)
        .run()
        .has_status(125)
        .stdout_is("")
        .stderr_has(&format!("{}:5:1", file.display()));
}

#[test]
fn a_program_too_large_for_memory_gets_a_cause() {
    let folder = awkward_folder();
    let file = folder.path().join("large.rs");
    let body = "static mut LARGE: [u8; 64 << 20] = [0; _]; core::hint::black_box(&raw mut LARGE);";
    fs::write(&file, source(body)).unwrap();
    let outcome = program(&file).memory("32M").run();
    outcome
        .has_status(2)
        .stderr_has("--memory")
        .check(outcome.stderr.lines().count() == 1, "one line");
}
