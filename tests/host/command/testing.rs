//! `burrow test`, on single files.

use std::fs;

use burrow_tests::{Outcome, burrow};

use crate::{awkward_folder, source};

fn verdicts(options: &str) -> Outcome {
    Outcome::of(burrow().args(["test", "tests/guest/verdicts.rs"]).args(options.split_whitespace()))
}

/// What the report shows of one failed test.
#[track_caller]
fn failure<'a>(outcome: &'a Outcome, name: &str) -> &'a str {
    let heading = format!("---- {name} stdout ----\n");
    let (_, rest) = outcome.stdout_has(&heading).stdout.split_once(&heading).unwrap();
    rest.split("\n---- ").next().unwrap().split("\nfailures:").next().unwrap()
}

#[test]
fn each_test_gets_its_own_verdict_and_reason() {
    let outcome = verdicts("--cpus 2");
    outcome
        .has_status(1)
        .never_says("this is main")
        .never_says("cores")
        .never_says("goroutine 1 [")
        .stdout_has(
            "\nrunning 18 tests\n\
         test fails::assertion ... FAILED\n\
         test fails::deadlock ... FAILED\n\
         test fails::exit ... FAILED\n\
         test fails::goexit - should panic ... FAILED\n\
         test fails::no_panic - should panic ... FAILED\n\
         test fails::other_goroutine ... FAILED\n\
         test fails::overflow ... FAILED\n\
         test fails::returns_err ... FAILED\n\
         test fails::wrong_panic - should panic ... FAILED\n\
         test passes::a_leaves_a_goroutine ... ok\n\
         test passes::b_leaves_a_timer ... ok\n\
         test passes::c_changes_gomaxprocs ... ok\n\
         test passes::d_finds_a_fresh_machine ... ok\n\
         test passes::prints ... ok\n\
         test passes::returns_ok ... ok\n\
         test passes::with_checks_on - should panic ... ok\n\
         test slow::hangs ... ignored, it never ends\n\
         test slow::needs_virtual_time ... ignored\n\
         \nfailures:\n\n---- ",
        );
    outcome.stdout_has(
        "    fails::wrong_panic\n\ntest result: FAILED. \
         7 passed; 9 failed; 2 ignored; 0 measured; 0 filtered out; finished in ",
    );
    for (name, reason) in [
        ("assertion", "first second third"),
        ("assertion", "left: 2\n right: 3"),
        ("assertion", "main::fails::assertion(...)\n\ttests/guest/verdicts.rs:"),
        ("deadlock", "deadlock!"),
        ("deadlock", "main::fails::deadlock(...)"),
        ("exit", "the program exited with 0 before the test returned"),
        ("goexit", "the test called goexit"),
        ("no_panic", "did not panic as expected"),
        ("other_goroutine", "panic: elsewhere"),
        ("overflow", "stack overflow"),
        ("returns_err", "Error: \"no luck\""),
        ("wrong_panic", "panic message: \"that\"\n expected substring: \"this\""),
    ] {
        let shown = failure(&outcome, &format!("fails::{name}"));
        outcome.check(shown.contains(reason), format_args!("{reason:?} for {name}"));
    }
}

#[test]
fn a_hang_times_out_and_the_next_test_runs_on_virtual_time() {
    let outcome = verdicts("--ignored --seed 1 --timeout 5 --cpus 1");
    outcome.has_status(1).stdout_has("test slow::needs_virtual_time ... ok\n");
    outcome.stdout_has("1 passed; 1 failed; 0 ignored; 0 measured; 16 filtered out");
    let shown = failure(&outcome, "slow::hangs");
    let explains = shown.contains("timed out after 5s") && shown.contains("slow::hangs(...)");
    outcome.check(explains, "the timeout, and where the test was");
}

#[test]
fn filters_select_as_in_cargo() {
    for (filters, names) in [
        ("returns", "fails::returns_err passes::returns_ok"),
        ("exit hangs", "fails::exit fails::goexit slow::hangs"),
        ("returns --skip fails", "passes::returns_ok"),
        ("--ignored", "slow::hangs slow::needs_virtual_time"),
        ("fails::exit -- --exact", "fails::exit"),
        ("exit --exact", ""),
    ] {
        let outcome = verdicts(&format!("--list {filters}"));
        let lines = outcome.succeeds().stdout.lines();
        let listed: Vec<_> = lines.filter_map(|line| line.strip_suffix(": test")).collect();
        assert_eq!(listed.join(" "), names, "{filters}");
    }
    verdicts("nothing").succeeds().stdout_has("running 0 tests\n\ntest result: ok. 0 passed");
}

#[test]
fn options_reach_the_guest_and_output_can_be_shown() {
    verdicts("prints --release --cpus 3 --env WORD=a,b -- --nocapture")
        .succeeds()
        .stdout_has("running 1 test\nSome(\"a,b\") on 3 cores\ntest passes::prints ... ok\n");
}

#[test]
fn tests_share_a_boot_but_not_a_timeout() {
    let folder = awkward_folder();
    let file = folder.path().join("many.rs");
    let mut text = String::from(
        "#![no_std]
        static RUN: burrow::sync::Mutex<u32> = burrow::sync::Mutex::new(0);
        fn step() {
            burrow::time::sleep(core::time::Duration::from_millis(100));
            *RUN.lock() += 1;
            burrow::println!(\"step {}\", RUN.lock());
        }\n",
    );
    text.extend(
        (10..60).map(|number| format!("#[burrow::test] fn test_{number}() {{ step() }}\n")),
    );
    fs::write(&file, text).unwrap();
    let test = |options: &[&str]| {
        Outcome::of(burrow().arg("test").arg(&file).args(["--cpus=1", "--nocapture"]).args(options))
    };
    test(&["--timeout=4.5"]).succeeds().stdout_has("step 2\n").stdout_has("ok. 50 passed");
    test(&["--isolate", "10", "11"]).succeeds().never_says("step 2").stdout_has("ok. 2 passed");
}

#[test]
fn what_cannot_run_does_not_pass() {
    let folder = awkward_folder();
    let file = folder.path().join("bad.rs");
    let test = |items: &str| {
        fs::write(&file, source("") + items).unwrap();
        Outcome::of(burrow().arg("test").arg(&file))
    };
    test("#[burrow::test] fn a(_: u8) {}").has_status(125).stderr_has("takes no arguments");
    test("#[test] fn a() {}").has_status(125).stdout_is("");
    test("#[burrow::test] fn a() { #[burrow::test] fn a() {} }")
        .has_status(2)
        .stderr_has("two tests are called a");
    test(r#"#[burrow::init] fn i() { panic!("early") } #[burrow::test] #[should_panic] fn a() {}"#)
        .has_status(1)
        .stdout_has("panic: early")
        .stdout_has("before the test began");
}

#[test]
fn tests_can_be_explored_traced_and_given_devices() {
    let folder = awkward_folder();
    let (file, trace) = (folder.path().join("two.rs"), folder.path().join("a.trace"));
    let tests = r#"
        #[burrow::test] fn calm() { burrow::net::local_ip().unwrap(); }
        #[burrow::test] fn unlucky() {
            let mut dice = [0];
            burrow::random::fill(&mut dice);
            assert!(dice[0] % 2 == 0, "odd");
        }"#;
    fs::write(&file, source("") + tests).unwrap();
    let test = |options: &str| {
        let mut test = burrow();
        Outcome::of(test.arg("test").arg(&file).args(options.split(' ')).arg("--trace").arg(&trace))
    };
    test("calm --cpus 1 --qemu-arg -netdev --qemu-arg user,id=n,restrict=on --qemu-arg -device --qemu-arg virtio-net-pci,netdev=n").succeeds().stderr_has("wrote");
    test("calm --qemu-arg -no-such-option").has_status(125).stderr_has("-no-such-option");

    let found = test("c u --skip calm --cpus 1 --explore 20");
    found.has_status(1).stdout_has("test unlucky ... FAILED").stdout_has("panic: odd");
    let kept = fs::read(&trace).unwrap();
    let replay = failure(&found, "unlucky").trim_end().lines().last().unwrap();
    crate::shell(folder.path(), replay)
        .has_status(1)
        .stdout_has("running 1 test")
        .stdout_has("panic: odd");
    assert!(fs::read(&trace).unwrap() == kept);
}

#[test]
fn gdb_stops_in_a_test() {
    let mut test = burrow();
    test.args("test tests/guest/verdicts.rs returns_ok --gdb --cpus=1".split(' '));
    let mut guest = burrow_tests::Session::start(test);
    let gdb = guest.wait_for_stderr("-ex continue");
    let script = format!(
        "{gdb} -nx -batch -ex 'break main::passes::returns_ok' -ex continue -ex delete -ex detach"
    );
    crate::shell(burrow_tests::root(), &script)
        .stdout_has("Breakpoint 2, main::passes::returns_ok");
    guest.finish().succeeds();
}
