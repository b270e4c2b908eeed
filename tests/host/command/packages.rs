//! `burrow new`, and the life of the package that it makes.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use burrow_tests::{Outcome, Session, burrow};

use crate::{HELLO, awkward_folder, commit_all, git, shell, source};

fn burrow_in(folder: &Path, arguments: &[&str]) -> Outcome {
    Outcome::of(burrow().current_dir(folder).args(arguments))
}

/// Cargo as a user would call it, without the variables that this test was given.
fn cargo_in(folder: &Path, arguments: &str) -> Outcome {
    let mut cargo = Command::new("cargo");
    for name in ["RUSTC_BOOTSTRAP", "RUSTUP_TOOLCHAIN", "CARGO_TARGET_DIR"] {
        cargo.env_remove(name);
    }
    Outcome::of(cargo.current_dir(folder).args(arguments.split(' ')))
}

fn write(folder: &Path, file: &str, text: &str) {
    let path = folder.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_new_package_runs_at_once_wherever_it_goes() {
    let outer = awkward_folder();
    let outer = outer.path();
    write(outer, "Cargo.toml", "[workspace]\n");
    burrow_in(outer, &["new", "deep/1st, naïve"]).succeeds();
    let package = outer.join("deep/1st, naïve");
    let first = burrow_in(&package, &["run", ".", "--timeout=120"]);
    first.succeeds().stdout_is(HELLO).never_says("warning");
    // Its kernel is the command's, and all such packages share one build.
    first.never_says(&package.join("burrow").display().to_string());
    first.check(
        first.stderr.matches("Compiled").count() == 2,
        "only it and a stand-in to be compiled",
    );

    commit_all(&package);
    git(outer, &["clone", "deep/1st, naïve", "clone"]);
    fs::remove_dir_all(package).unwrap();
    let package = outer.join("clone");
    burrow_in(&package.join("src"), &["test", "square"]).succeeds().stdout_has(
        "running 1 test\ntest tests::adds_every_square ... ok\n\ntest result: ok. 1 passed",
    );
    git(&package, &["status", "--short"]).stdout_is("");

    // The package's own kernel is the one that counts.
    write(&package, "burrow/kernel/src/lib.rs", r#"compile_error!("its own kernel");"#);
    burrow_in(outer, &["run", "clone"]).has_status(125).stderr_has("its own kernel");
}

#[test]
fn a_no_std_package_grows_crates_a_library_and_tests() {
    // Plain cargo refuses to work below a folder with a colon in its name.
    let folder = tempfile::TempDir::with_prefix("burrow, it's ").unwrap();
    let package = &folder.path().join("core");
    fs::create_dir(package).unwrap();
    burrow_in(package, &["new", "."]).succeeds();
    write(package, "src/main.rs", &source(r#"burrow::println!("Hello from Burrow")"#));
    cargo_in(package, "add itoa@1").succeeds();
    cargo_in(package, "add --dev httparse@1 --no-default-features").succeeds();
    write(
        package,
        "src/lib.rs",
        "#![no_std]
        pub static IS_READY: burrow::sync::OnceLock<()> = burrow::sync::OnceLock::new();
        #[burrow::init]
        fn get_ready() { IS_READY.set(()).unwrap() }
        pub fn digits(number: u64) -> usize { itoa::Buffer::new().format(number).len() }
        #[burrow::test]
        fn in_library() { assert_eq!(digits(1000), 3, \"a mark of the tests\"); }",
    );
    write(
        package,
        "tests/a_user.rs",
        "#![no_std]
        #[burrow::init]
        fn after_the_library() { my_core::IS_READY.get().unwrap(); }
        #[burrow::test]
        fn outside() -> Result<(), httparse::InvalidChunkSize> {
            assert_eq!(my_core::digits(10), 2);
            httparse::parse_chunk_size(b\"4\\r\\n\").map(drop)
        }",
    );
    for command in ["check", "check --all-targets", "clippy --all-targets"] {
        cargo_in(package, command).succeeds().never_says("warning");
    }

    let all = burrow_in(package, &["test"]);
    all.has_status(1).never_says("warning").stderr_has("Running tests/a_user.rs");
    let lines: Vec<_> = all.stdout.lines().filter(|line| line.contains(" ... ")).collect();
    assert_eq!(lines, ["test in_library ... FAILED", "test outside ... ok"]);
    all.stdout_has("a mark of the tests").stdout_has("my_core::in_library(...)\n\tsrc/lib.rs:7");
    // This is a filter, although there is such a folder.
    burrow_in(package, &["test", "tests", "--list"])
        .stdout_has("0 tests")
        .never_says("outside: test");

    burrow_in(package, &["build", ".", "-o", "disk.img"]).succeeds();
    let image = fs::read(package.join("disk.img")).unwrap();
    let image = String::from_utf8_lossy(&image);
    assert!(image.contains("Hello from Burrow"));
    for word in ["a mark of the tests", "in_library", "did not panic as expected"] {
        assert!(!image.contains(word), "the image holds {word:?}");
    }

    write(package, "tests/a_user.rs", "#![no_std] fn broken() { missing() }");
    burrow_in(package, &["test"]).has_status(125).stdout_is("").stderr_has("tests/a_user.rs:1");

    cargo_in(package, "add fnv@1").succeeds();
    let hint = burrow_in(package, &["run", "."]);
    hint.has_status(125).stderr_has("the crate `fnv` needs `std`").never_says("error[");
}

#[test]
fn gdb_stops_in_a_package() {
    let folder = awkward_folder();
    burrow_in(folder.path(), &["new", "app"]).succeeds();
    let mut run = Command::new("sh");
    run.args(["-c", r#"exec "$0" run app --gdb --cpus=1 --timeout=120 2>&1"#]);
    run.arg(burrow().get_program()).current_dir(&folder).stdin(Stdio::null());
    let mut guest = Session::start(run);
    guest.wait_for("In another terminal, run:");
    let script = format!(
        "{} -nx -batch -ex 'break app::sum_of_squares' -ex continue -ex 'print count' \
         -ex delete -ex finish -ex detach",
        guest.line()
    );
    // The optimiser would have left no call to return from.
    shell(folder.path(), &script).stdout_has("$1 = 4\n").stdout_has("Value returned is $2 = 30\n");
    guest.finish().succeeds().stdout_is(HELLO);
}

#[test]
fn new_never_overwrites() {
    let folder = awkward_folder();
    let folder = folder.path();
    write(folder, "taken/src/main.rs", "// precious");
    std::os::unix::fs::symlink("nowhere", folder.join("link")).unwrap();
    let too_long = format!("made/{}", "x".repeat(300));
    for (name, status, cause) in [
        ("taken", 2, "taken is not empty: it holds src"),
        ("taken/src/main.rs", 2, "Not a directory"),
        ("taken/gone/..", 2, "is not empty"),
        ("link", 125, "cannot create link"),
        (&too_long, 125, "File name too long"),
    ] {
        burrow_in(folder, &["new", name]).has_status(status).stderr_has(cause);
    }
    shell(folder, "find . | LC_ALL=C sort")
        .stdout_is(".\n./link\n./taken\n./taken/src\n./taken/src/main.rs\n");
    assert_eq!(fs::read(folder.join("taken/src/main.rs")).unwrap(), b"// precious");
}

#[test]
fn test_needs_a_package() {
    let folder = awkward_folder();
    burrow_in(folder.path(), &["test"]).has_status(2).stderr_has("in no package");
    burrow_in(folder.path(), &["test", "helo"]).has_status(2).stderr_has("helo is not a package");
}
