//! Bad input gets its cause, before anything is built.

use burrow_tests::{Outcome, burrow};

#[track_caller]
fn refuses(arguments: &[&str], cause: &str) {
    let outcome = Outcome::of(burrow().args(arguments));
    let first_line = outcome.stderr.lines().next().unwrap_or_default();
    outcome
        .has_status(2)
        .stdout_is("")
        .check(first_line.contains(cause), format_args!("{cause:?} in the first line"));
}

#[test]
fn what_is_not_a_program() {
    refuses(&["run", "missing.rs"], "missing.rs: no such file");
    refuses(&["run", "missing"], "no such file or example (examples: ");
    refuses(&["run", "Cargo.lock"], "not a .rs file");
    refuses(&["run", "examples"], "has no Cargo.toml");
}

#[test]
fn impossible_options() {
    for (options, cause) in [
        ("--cpus 0", "1 to 64 cores"),
        ("--cpus 65", "1 to 64 cores"),
        ("--memory lots", "a size such as 512M"),
        ("--memory 4M", "--memory 4M is too little"),
        ("--memory 32m --uefi", "--memory 32M is too little"),
        ("--timeout 0", "seconds above 0"),
        ("--env NOVALUE", "KEY=VALUE"),
        ("--seed 1 --accel kvm", "--seed needs emulation"),
        ("--seed 1 --uefi", "--seed cannot be used with --uefi"),
        ("--disk missing.img", "cannot open the disk missing.img"),
        ("--trace out.txt", ".html"),
    ] {
        refuses(&["run", "tour"].into_iter().chain(options.split(' ')).collect::<Vec<_>>(), cause);
    }
    refuses(&["build", "tour", "-o", "x.img", "--ip", "10.0.2.15"], "such as 192.168.1.5/24");
    refuses(&["test", "examples/kv.rs", "--disk", "missing.img"], "cannot open the disk");
    refuses(&["bench", "nonsense"], "no workload is called nonsense");
    refuses(&["bench", "park", "--runtimes", "tokio"], "none of these workloads");
}

#[test]
fn arguments_and_environment_over_the_limit() {
    let half = "x".repeat(64 * 1024);
    refuses(&["run", "tour", "--env", &format!("A={half}"), "--", &half], "the limit is 131072");
}

#[test]
fn no_qemu() {
    let outcome = Outcome::of(burrow().args(["run", "tour"]).env("PATH", "/nonexistent"));
    outcome
        .has_status(125)
        .stderr_has("install QEMU")
        .check(outcome.stderr.lines().count() == 1, "one line");
}

#[test]
fn no_rust_or_no_rust_src() {
    let folder = tempfile::TempDir::new().unwrap();
    let build = || {
        let mut build = burrow();
        build.args(["build", "tour", "-o", "disk.img"]).current_dir(&folder);
        Outcome::of(build.env("PATH", folder.path()).env("BURROW_CACHE", "cache"))
    };
    let release = burrow_tests::guest_rust();
    build()
        .has_status(125)
        .stderr_has(&format!("run `rustup toolchain install {release} -c rust-src"));

    // This is the real rustc, but for a sysroot that is empty.
    let script = format!(
        r#"printf '#!/bin/sh\nexec %s --sysroot=. "$@"\n' "$(rustc +{release} --print sysroot)/bin/rustc" >rustc
        chmod +x rustc"#
    );
    crate::shell(folder.path(), &script).succeeds();
    build()
        .has_status(125)
        .stderr_has(&format!("run `rustup component add --toolchain {release} rust-src"));
}
