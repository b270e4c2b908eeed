//! Compiling programs, and images for plain QEMU.

use std::{fs, path::Path, process::Command};

use burrow_tests::{Outcome, burrow, program};

use crate::{awkward_folder, source};

#[test]
fn a_file_anywhere_is_rebuilt_only_when_its_sources_change() {
    let folder = awkward_folder();
    let main = folder.path().join("my program,1.rs");
    let body = r#"let unused: Option<(httparse::Error, embedded_io::ErrorKind)>; burrow::print!("{}", word::WORD);"#;
    fs::write(&main, (source(body) + "mod word;\n").replace('\n', "\r\n")).unwrap();
    let run_with = |word: &str| {
        fs::write(folder.path().join("word.rs"), format!("pub const WORD: &str = {word:?};"))
            .unwrap();
        let outcome = Outcome::of(burrow().arg("run").arg(&main).arg("--timeout=120"));
        // The warning shows that the compiler ran.
        outcome.succeeds().stdout_is(word).stderr.contains("unused variable")
    };
    assert_eq!(["old", "old", "new"].map(run_with), [true, false, true]);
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
    boot_in_plain_qemu(&[], &[]);
}

#[test]
fn plain_qemu_boots_a_uefi_image() {
    let files = [
        "/usr/share/ovmf/OVMF.fd",
        "/usr/share/edk2/ovmf/OVMF_CODE.fd",
        "/usr/share/edk2/x64/OVMF.4m.fd",
    ];
    let ovmf = files.into_iter().find(|file| Path::new(file).exists()).expect("OVMF is installed");
    boot_in_plain_qemu(&["--uefi"], &["-bios", ovmf]);
}

/// Uses the command in `docs/commands.md`.
fn boot_in_plain_qemu(build_options: &[&str], qemu_options: &[&str]) {
    let folder = awkward_folder();
    let mut build = burrow();
    build.args(["build", "tests/guest/command.rs", "-o"]).arg(folder.path().join("disk.img"));
    Outcome::of(build.args(build_options).args(["--env", "A=b", "--", "echo"]))
        .succeeds()
        .stdout_is("");

    let line = "120 qemu-system-x86_64 -drive format=raw,file=disk.img -smp 4 -display none -serial stdio \
                -nic none -no-reboot -device isa-debug-exit,iobase=0xf4";
    let mut qemu = Command::new("timeout");
    qemu.current_dir(&folder).args(line.split(' ')).args(qemu_options);
    Outcome::of(&mut qemu)
        .has_status(33)
        .stdout_has(r#"["command", "echo"]"#)
        .stdout_has("A=b")
        .never_says("\u{fffd}");
}
