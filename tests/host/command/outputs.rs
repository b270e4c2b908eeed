//! Every option that writes a file replaces only an earlier output of its kind.

use std::{fs, os::unix::fs::symlink};

use burrow_tests::{Outcome, burrow, root};

use crate::{awkward_folder, case};

#[test]
fn a_file_of_the_users_is_left_alone() {
    let folder = awkward_folder();
    let boot_sector = [vec![0xf4; 510], vec![0x55, 0xaa], vec![0; 4096]].concat();
    let lab = format!("lab grade --lab runq {} --gradescope", root().join("labs").display());
    for (command, name, contents) in [
        ("build tour -o", "Cargo.toml", &b"[package]"[..]),
        ("build tour -o", "zeros.img", &[0; 4096]),
        ("build tour -o", "linux.img", &boot_sector),
        ("run tour --trace", "index.html", b"<!doctype html><title>Mine</title>"),
        ("test examples/kv.rs --trace", "index.html", b"<!doctype html><title>Mine</title>"),
        ("run tour --explore 1 --trace", "stack.trace", b"at main"),
        ("bench spawn --json", "package.json", br#"{"name": "mine"}"#),
        (&lab, "package.json", br#"{"name": "mine"}"#),
    ] {
        let (file, link) =
            (folder.path().join(name), folder.path().join(format!("link to {name}")));
        fs::write(&file, contents).unwrap();
        _ = symlink(&file, &link);
        for path in [&file, &link] {
            let outcome = Outcome::of(burrow().args(command.split(' ')).arg(path));
            outcome
                .has_status(2)
                .stderr_has("exists and is not ")
                .stderr_has("choose another name");
        }
        assert_eq!(fs::read(file).unwrap(), contents);
    }
}

#[test]
fn an_earlier_output_is_replaced() {
    let folder = awkward_folder();
    let image = folder.path().join("image");
    for options in [&["--uefi"][..], &["--elf"], &[], &["--env=A=b"]] {
        let before = fs::read(&image).ok();
        let mut build = burrow();
        Outcome::of(
            build.args(["build", "tests/guest/command.rs", "-o"]).arg(&image).args(options),
        )
        .succeeds();
        assert!(fs::read(&image).ok() != before);
    }
    for name in ["a.html", "a.trace"] {
        let run = case("cores").trace(folder.path().join(name));
        (0..2).for_each(|_| _ = run.run().succeeds().stderr_has("wrote"));
    }
}

#[test]
fn the_trace_cannot_be_a_disk_of_the_same_run() {
    let folder = awkward_folder();
    let file = folder.path().join("empty.trace");
    fs::write(&file, "").unwrap();
    let run = case("cores").disk(folder.path().join("./empty.trace")).trace(&file);
    run.run().has_status(2).stderr_has("both the trace and a disk");
}
