//! Compiling programs, and images for plain QEMU.

use std::{fs, path::Path};

use burrow_tests::{Outcome, burrow, program, root};

use crate::{awkward_folder, documented, shell, source};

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
        .has_status(125)
        .stderr_has("--memory")
        .check(outcome.stderr.lines().count() == 1, "one line");
}

#[test]
fn plain_qemu_boots_a_bios_image() {
    boot_in_plain_qemu(&documented("commands.md", "-o bios.img"));
}

#[test]
fn plain_qemu_boots_a_uefi_image() {
    let files = [
        "/usr/share/ovmf/OVMF.fd",
        "/usr/share/edk2/ovmf/OVMF_CODE.fd",
        "/usr/share/edk2/x64/OVMF.4m.fd",
    ];
    let ovmf = files.into_iter().find(|file| Path::new(file).exists()).expect("OVMF is installed");
    boot_in_plain_qemu(&documented("commands.md", "-o uefi.img").replace(files[0], ovmf));
}

fn boot_in_plain_qemu(script: &str) {
    let folder = awkward_folder();
    fs::copy(root().join("tests/guest/command.rs"), folder.path().join("hello.rs")).unwrap();
    shell(folder.path(), script)
        .has_status(33)
        .stdout_has(r#"["hello", "echo"]"#)
        .stdout_has("NAME=world")
        .never_says("\u{fffd}");
}
