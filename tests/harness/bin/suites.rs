//! Runs other projects' tests, unchanged, on the host and on Burrow, and compares each result. The
//! arguments choose among them.

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use burrow_tests::{Outcome, burrow, root};
use regex::Regex;

const CRATES: [(&str, &str); 4] = [
    ("crossbeam-channel", "0.5.15"),
    ("rayon-core", "1.13.0"),
    ("parking_lot", "0.12.5"),
    ("tempfile", "3.23.0"),
];
/// Tests that cannot pass on Burrow, and why.
const EXCEPTIONS: [(&str, &str); 5] = [
    ("test_self_exe_path", "the program is not a file"),
    ("tests::thread_current_in_dtor", "it is built only where thread-locals are the linker's"),
    ("stack_overflow_crash", "it starts a process"),
    ("test_make_uds", "a Unix socket cannot have a path"),
    ("test_make_uds_conflict", "a Unix socket cannot have a path"),
];
/// In `library/std/tests`.
const STD_TESTS: [&str; 6] =
    ["sync/lib.rs", "thread_local/lib.rs", "thread.rs", "time.rs", "env.rs", "panic.rs"];

fn main() -> ExitCode {
    let wanted: Vec<_> = env::args().skip(1).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| it == name);
    let work = root().join("target/suites");
    let mut agrees = !is_wanted("std") || compare("std", &std_package(&work));
    for (name, version) in CRATES.into_iter().filter(|(name, _)| is_wanted(name)) {
        agrees &= compare(name, &fetch(&work, name, version));
    }
    if agrees { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn package(folder: &Path, rest: &str) {
    fs::create_dir_all(folder).unwrap();
    let start = "[workspace]\n[package]\nname = 'suite'\nedition = '2024'\n";
    fs::write(folder.join("Cargo.toml"), format!("{start}{rest}")).unwrap();
}

/// The host's side of a comparison has the same `std` as the guest's.
fn guest_tool(name: &str) -> Command {
    let mut tool = Command::new(name);
    tool.env("RUSTUP_TOOLCHAIN", burrow_tests::guest_rust());
    tool
}

/// A package whose tests are the files in `rust-src`.
fn std_package(work: &Path) -> PathBuf {
    let sysroot = Outcome::of(guest_tool("rustc").arg("--print=sysroot")).stdout;
    let tests = Path::new(sysroot.trim()).join("lib/rustlib/src/rust/library/std/tests");
    let target = |file: &str| {
        let name = file.split(['/', '.']).next().unwrap();
        format!("[[test]]\nname = '{name}'\npath = {:?}\n", tests.join(file))
    };
    let crates = "[dev-dependencies]\nrand = '0.9'\nrand_xorshift = '0.4'\n";
    let folder = work.join("std");
    package(&folder, &(STD_TESTS.map(target).concat() + crates));
    // The tests of `sync` use this feature, and do not ask for it.
    let rustc = folder.join("rustc.sh");
    fs::write(&rustc, "#!/bin/sh\nexec \"$@\" '-Zcrate-attr=feature(sync_poison_mod)'\n").unwrap();
    fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir_all(folder.join(".cargo")).unwrap();
    let settings = format!("build.rustc-workspace-wrapper = {rustc:?}");
    fs::write(folder.join(".cargo/config.toml"), settings).unwrap();
    folder
}

/// A copy of the crate as the registry has it, in a workspace of its own.
fn fetch(work: &Path, name: &str, version: &str) -> PathBuf {
    let (fetcher, copy) = (work.join("fetcher"), work.join(name));
    if !copy.exists() {
        package(
            &fetcher,
            &format!("[lib]\npath = 'none.rs'\n[dependencies]\n{name} = '={version}'"),
        );
        Outcome::of(Command::new("cargo").current_dir(&fetcher).arg("vendor")).succeeds();
        fs::rename(fetcher.join("vendor").join(name), &copy).unwrap();
        let manifest = fs::read_to_string(copy.join("Cargo.toml")).unwrap();
        fs::write(copy.join("Cargo.toml"), manifest + "\n[workspace]\n").unwrap();
    }
    copy
}

/// How many tests of each name have passed. Names repeat among a package's test programs.
fn passed(outcome: &Outcome) -> BTreeMap<&str, usize> {
    let line = Regex::new(r"(?m)^test (\S+)(?: - should panic)? \.\.\. ok$").unwrap();
    let mut counts = BTreeMap::new();
    for name in line.captures_iter(&outcome.stdout).filter_map(|it| it.get(1)) {
        *counts.entry(name.as_str()).or_default() += 1;
    }
    counts
}

fn compare(name: &str, folder: &Path) -> bool {
    let mut cargo = guest_tool("cargo");
    cargo.current_dir(folder).env("RUSTC_BOOTSTRAP", "1").args([
        "test",
        "--tests",
        "--no-fail-fast",
    ]);
    let host = Outcome::of(&mut cargo);
    let guest = Outcome::of(burrow().arg("test").arg(folder).args(["--cpus=2", "--timeout=300"]));
    let (expected, found) = (passed(&host), passed(&guest));
    let missing: Vec<_> =
        expected.iter().filter(|&(test, count)| found.get(test) < Some(count)).collect();
    let excuse = |test: &str| EXCEPTIONS.iter().find(|it| it.0 == test).map(|it| it.1);
    let total = |counts: &BTreeMap<_, usize>| counts.values().sum::<usize>();
    println!("{name}: {} pass on the host, and {} on Burrow", total(&expected), total(&found));
    for (test, _) in &missing {
        println!("    only on the host: {test}: {}", excuse(test).unwrap_or("NOT EXPECTED"));
    }
    let agrees = !expected.is_empty() && missing.iter().all(|(test, _)| excuse(test).is_some());
    if !agrees {
        let log = folder.with_extension("log");
        fs::write(&log, format!("{host}\n{guest}")).unwrap();
        println!("    see {}", log.display());
    }
    agrees
}
