//! The sources that the command carries, and the kernel that it picks.

use std::{fs, process::Command, time::UNIX_EPOCH};

use burrow_tests::{Outcome, burrow, root};

use crate::awkward_folder;

#[test]
fn the_package_holds_every_source_file() {
    let mut cargo = Command::new(env!("CARGO"));
    let package = Outcome::of(cargo.current_dir(root()).args([
        "package",
        "-pburrow-cli",
        "--list",
        "--allow-dirty",
    ]));
    let mut git = Command::new("git");
    git.current_dir(root()).args(["ls-files", "kernel", "labs", "examples", "bench", "boot/image"]);
    let files = Outcome::of(&mut git);
    for file in files.succeeds().stdout.lines() {
        let suffix = if file.contains("Cargo.") { ".in" } else { "" };
        package.stdout_has(&format!("bundle/{}{suffix}\n", file.trim_start_matches("boot/")));
    }
}

#[test]
fn a_change_in_the_kernel_beside_a_program_is_picked_up() {
    // A kernel of one constant builds quickly, and is enough to check a program against.
    let folder = awkward_folder();
    let kernel = folder.path().join("kernel");
    fs::create_dir_all(kernel.join("src")).unwrap();
    for file in ["x86_64-burrow.json", "Cargo.lock"] {
        fs::copy(root().join("kernel").join(file), kernel.join(file)).unwrap();
    }
    fs::write(
        kernel.join("Cargo.toml"),
        "[package]\nname = 'burrow'\nedition = '2024'\n[workspace]",
    )
    .unwrap();
    let program = folder.path().join("main.rs");
    fs::write(&program, "#![no_std] const _: [u8; 1] = [0; burrow::LENGTH];").unwrap();

    let check_with = |length: usize| {
        let library = kernel.join("src/lib.rs");
        fs::write(&library, format!("#![no_std] pub const LENGTH: usize = {length};")).unwrap();
        // Unpacking an archive leaves old dates too.
        fs::File::open(library).unwrap().set_modified(UNIX_EPOCH).unwrap();
        Outcome::of(burrow().arg("clippy").arg(&program).args(["--", "--crate-type=lib"]))
    };
    check_with(1).succeeds();
    check_with(2).has_status(125).stderr_has("found one with a size of 2");
}
