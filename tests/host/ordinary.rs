//! Ordinary Rust, with `std`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{fs, path::Path};

use burrow_tests::{Outcome, Run, Session, burrow, free_port, guest, guest_tests, program, root};

fn case(name: &str) -> Run {
    guest("ordinary").arg(name)
}

#[test]
fn its_own_tests_pass_under_constant_preemption() {
    guest_tests("ordinary").cpus(2).env("GODEBUG", "slice=100").run().passes();
}

#[test]
fn any_bytes_pass_through_the_streams() {
    let bytes: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    assert!(case("cat").stdin(&*bytes).command().output().unwrap().stdout == bytes);
}

#[test]
fn a_panic_follows_rust_in_main_and_go_in_a_goroutine() {
    let main = case("main-panics").env("RUST_BACKTRACE", 1).run();
    main.has_status(101)
        .stderr_has("panicked at tests/guest/ordinary.rs:")
        .stderr_has("main::main(...)");
    let goroutine = case("goroutine-panics").run();
    goroutine.has_status(2).never_says("panicked at").stderr_has("panic: in a goroutine\n");
    goroutine.stderr_has("main::main::{closure");
}

#[test]
fn a_deadlock_shows_each_threads_name_and_line() {
    let outcome = case("deadlock").run();
    outcome.has_status(2).stderr_has("deadlock!").stderr_has("\"second\" [futex]:");
    outcome.stderr_has("\n\ttests/guest/ordinary.rs:");
    outcome.stderr_has("created by main::main in goroutine 1\n\ttests/guest/ordinary.rs:");
}

#[test]
fn a_trace_has_each_threads_name_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("threads.trace");
    case("deadlock").trace(&file).run().has_status(2);
    let events = Outcome::of(Command::new("go").args(["tool", "trace", "-d=parsed"]).arg(file));
    events.succeeds().stdout_has("second @ ").stdout_has("tests/guest/ordinary.rs:");
}

#[test]
fn gdb_stops_in_a_thread() {
    let mut command = case("deadlock").cpus(1).flag("--gdb").command();
    let mut guest = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(guest.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    let attach = lines.find(|line| line.starts_with("gdb ")).expect("a command is printed");
    let script =
        format!("{attach} -nx -batch -ex 'break main::take' -ex continue -ex bt -ex detach");
    let gdb = Outcome::of(Command::new("sh").args(["-c", &script]));
    gdb.stdout_has("main::take (lock=").stdout_has("tests/guest/ordinary.rs:");
    assert_eq!(guest.wait_with_output().unwrap().status.code(), Some(2));
}

#[test]
fn a_word_count_gives_what_it_does_on_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    fs::copy(root().join("docs/scheduler.md"), at("text")).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.arg(root().join("tests/guest/word_count.rs")).arg("--edition=2024");
    Outcome::of(rustc.arg("--out-dir").arg(folder.path())).succeeds();
    Outcome::of(Command::new(at("word_count")).arg("text").current_dir(&folder)).succeeds();
    fs::rename(at("summary.txt"), at("expected")).unwrap();
    guest("word_count").arg("text").option("--dir", folder.path()).run().succeeds();
    assert_eq!(fs::read(at("summary.txt")).unwrap(), fs::read(at("expected")).unwrap());
}

#[test]
fn a_missing_c_symbol_is_named_with_its_crate() {
    let folder = tempfile::tempdir().unwrap();
    let call = "unsafe extern \"C\" { safe fn inotify_init(); } #[inline(never)] pub fn watch() { inotify_init() }";
    write(
        folder.path(),
        &[
            (
                "Cargo.toml",
                "package = { name = 'app', edition = '2024' }\ndependencies.watcher.path = 'watcher'",
            ),
            ("src/main.rs", "fn main() { watcher::watch() }"),
            ("watcher/Cargo.toml", "package = { name = 'watcher', edition = '2024' }"),
            ("watcher/src/lib.rs", call),
        ],
    );
    let outcome = program(folder.path()).run();
    outcome.has_status(125).stderr_has("the crate `watcher` uses the C symbol `inotify_init`");
    outcome.never_says("rust-lld");
}

#[test]
fn a_seed_decides_the_order_of_a_hash_map() {
    let [first, again, other] = [1, 1, 2].map(|seed| case("random").seed(seed).run().stdout);
    assert!(first == again && first != other, "{first}{again}{other}");
}

#[test]
fn a_raw_system_call_is_named() {
    case("syscall").run().has_status(2).stderr_has("raw `syscall`").stderr_has("ordinary.rs:");
}

#[test]
fn a_hundred_thousand_threads_fit_in_2_gib() {
    case("crowd").cpus(2).memory("2G").run().succeeds().stdout_is("100001 goroutines\n");
}

#[path = "../guest/std/files.rs"]
mod files;

#[test]
fn files_behave_as_on_the_host() {
    let folders = [(); 2].map(|()| tempfile::TempDir::with_prefix("my: files, ").unwrap());
    files::exercise(folders[0].path()).unwrap();
    case("files").arg("/tmp").run().succeeds();
    case("files").arg(".").option("--dir", folders[1].path()).run().succeeds();
    assert_eq!(fs::read_to_string(folders[1].path().join("kept")).unwrap(), "one two");
}

#[test]
fn a_seeded_run_with_files_takes_the_same_time() {
    let [first, second, third] = [(); 3].map(|()| {
        let folder = tempfile::tempdir().unwrap();
        let run = case("files")
            .arg("/data")
            .option("--dir", format!("{}:/data", folder.path().display()));
        run.seed(1).run().succeeds().stdout.clone()
    });
    assert!(first == second && second == third, "{first}{second}{third}");
}

#[test]
fn nothing_outside_a_folder_can_be_seen_and_ro_holds() {
    let host = tempfile::tempdir().unwrap();
    let at = |name: &str| host.path().join(name);
    write(host.path(), &[("secret", "old"), ("given/file", "old"), ("open/file", "old")]);
    std::os::unix::fs::symlink(at("secret"), at("given/absolute")).unwrap();
    std::os::unix::fs::symlink("..", at("open/up")).unwrap();
    let folders =
        [format!("{}:/in:ro", at("given").display()), format!("{}:/out", at("open").display())];
    let run = case("probe").args(["file", "../secret", "/out/up/secret", "absolute", "/out/file"]);
    let (read_only, unseen) =
        ("Ok(\"old\") Err(ReadOnlyFilesystem)\n", "Err(NotFound) Err(ReadOnlyFilesystem)\n");
    let expected =
        [read_only, unseen, unseen, "Err(NotFound) Err(NotFound)\n", "Ok(\"old\") Ok(())\n"];
    run.option("--dir", &folders[0])
        .option("--dir", &folders[1])
        .run()
        .stdout_is(&expected.concat());
    let contents =
        ["secret", "given/file", "open/file"].map(|name| fs::read_to_string(at(name)).unwrap());
    assert_eq!(contents, ["old", "old", "new"]);
}

#[test]
fn a_program_that_misses_a_file_is_told_of_dir() {
    case("files").arg("/home").run().has_status(101).stderr_has("/home/a").stderr_has("--dir");
    case("files")
        .option("--dir", "no such folder")
        .run()
        .has_status(2)
        .stderr_has("no such folder");
}

fn write(folder: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
}

#[test]
fn a_workspace_runs_and_is_tested_unchanged() {
    let folder = tempfile::TempDir::with_prefix("my work, ").unwrap();
    let manifest = "[package]\nname = 'app'\nedition = '2024'\n[features]\nloud = []";
    write(
        folder.path(),
        &[
            ("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['app']"),
            ("app/Cargo.toml", manifest),
            ("app/build.rs", r#"fn main() { println!("cargo::rustc-env=WORD=built") }"#),
            (
                "app/src/main.rs",
                r#"fn main() { print!("{} {}", env!("WORD"), cfg!(feature = "loud")) } #[test] fn good() { std::fs::read("Cargo.toml").unwrap(); } #[test] fn bad() { panic!() }"#,
            ),
            ("app/examples/other.rs", r#"fn main() { print!("{}", burrow::go(|| 42).join()) }"#),
        ],
    );
    let run = |words: &str| {
        Outcome::of(burrow().current_dir(&folder).args(words.split(' ')).arg("--timeout=120"))
    };
    run("run . -p app -F loud").succeeds().stdout_is("built true");
    run("run . --example other").succeeds().stdout_is("42");
    run("test good").passes();
    run("test").has_status(1).stdout_has("test bad ... FAILED");
    let mut names: Vec<_> =
        fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["Cargo.lock", "Cargo.toml", "app"]);
}

#[test]
#[ignore = "slow: it builds tokio and axum. CI runs it"]
fn an_axum_server_on_tokio_answers_wrk() {
    let port = free_port();
    let run = program("bench/axum")
        .arg("ask")
        .cpus(2)
        .timeout(600)
        .option("--publish", format!("{port}:80"));
    let mut server = Session::start(run.command());
    server.wait_for("asked itself: hello");
    let mut wrk = Command::new("wrk");
    let load = Outcome::of(wrk.args(["-t1", "-c64", "-d5s", &format!("http://127.0.0.1:{port}/")]));
    println!("{}", load.stdout);
    load.succeeds().stdout_has("Requests/sec").never_says("errors").never_says("Non-2xx");
}

#[test]
#[ignore = "slow: it builds rustls and ring. CI runs it"]
fn rustls_with_ring_shakes_hands_over_loopback() {
    program("tests/guest/tls").timeout(600).run().succeeds().stdout_has("hello over TLSv1_3");
}
