//! `--explore` on known bugs.

use std::{fs, process::Command};

use burrow_tests::{Outcome, Run, burrow, guest, root};

/// Each bug in a file of `tests/guest/bugs`, with its guilty lines.
fn bugs(file: &str) -> Vec<(String, Vec<String>)> {
    let path = format!("tests/guest/bugs/{file}.rs");
    let mut bugs: Vec<(String, Vec<_>)> = Vec::new();
    for (number, line) in (1..).zip(fs::read_to_string(root().join(&path)).unwrap().lines()) {
        if let Some((name, _)) = line.strip_prefix("pub fn ").and_then(|it| it.split_once('(')) {
            bugs.push((name.into(), Vec::new()));
        } else if line.ends_with("// guilty") {
            bugs.last_mut().unwrap().1.push(format!("{path}:{number}"));
        }
    }
    bugs
}

fn search(name: &str) -> Run {
    guest("bugs").arg(name).cpus(2).flag("--leaks").option("--explore", "20")
}

fn finds_each_and_accuses_no_fix(file: &str) {
    let bugs = bugs(file);
    assert!(bugs.len() > 5);
    for (name, guilty) in bugs {
        let found = search(&name).run();
        found.stderr_has("To replay it").check(!guilty.is_empty(), "a guilty line to be marked");
        for line in guilty {
            let is_shown =
                ["\n", " ", ":"].iter().any(|end| found.stderr.contains(&format!("{line}{end}")));
            found.check(is_shown, format_args!("{line} in the report"));
        }
        search(&name).arg("fixed").run().succeeds().stderr_has("no seed from 1 to 20 failed");
    }
}

#[test]
fn locks() {
    finds_each_and_accuses_no_fix("locks");
}

#[test]
fn channels() {
    finds_each_and_accuses_no_fix("channels");
}

#[test]
fn locks_with_channels() {
    finds_each_and_accuses_no_fix("mixed");
}

#[test]
fn narrow_races() {
    finds_each_and_accuses_no_fix("races");
}

#[test]
#[ignore = "it prints the table in docs/finding-bugs.md"]
fn detection_rates() {
    for (name, _) in ["locks", "channels", "mixed", "races"].into_iter().flat_map(bugs) {
        let fails = |seed, options: &str| {
            let words = format!(
                "run tests/guest/bugs.rs --cpus=2 --leaks --seed={seed}{options} -- {name}"
            );
            Outcome::of(burrow().args(words.split(' '))).status != 0
        };
        let failing = |options| Vec::from_iter((1..=50).filter(|&seed| fails(seed, options)));
        let (plain, chaos) = std::thread::scope(|scope| {
            let (plain, chaos) = (scope.spawn(|| failing("")), failing(" --chaos"));
            (plain.join().unwrap(), chaos)
        });
        println!("| `{name}` | {} | {} | {} |", chaos[0], chaos.len(), plain.len());
    }
}

const LIBRARY: &str = r#"use std::{collections::HashSet, sync::Mutex, thread};
pub fn register(names: &Mutex<HashSet<String>>, name: &str) -> bool {
    let is_free = !names.lock().unwrap().contains(name);
    if is_free { names.lock().unwrap().insert(name.into()); }
    is_free
}
#[test] fn one_wins() {
    let names = Mutex::default();
    let won = thread::scope(|s| [(); 2].map(|()| s.spawn(|| register(&names, "a"))).map(|it| it.join().unwrap()));
    assert_ne!(won, [true, true], "both have won");
}
#[test] fn alone() { assert!(register(&Mutex::default(), "a")) }
#[test] #[ignore] fn ignored() { panic!() }
#[test] #[should_panic] fn panics() { panic!() }
#[test] fn leaky() { thread::spawn(|| loop { thread::park() }); thread::sleep(std::time::Duration::from_millis(9)) }
"#;

#[test]
fn a_race_in_an_ordinary_package_is_found_and_replays_ten_times() {
    let folder = tempfile::TempDir::with_prefix("my crate, ").unwrap();
    fs::create_dir(folder.path().join("src")).unwrap();
    fs::write(folder.path().join("Cargo.toml"), "package = { name = 'names', edition = '2024' }")
        .unwrap();
    fs::write(folder.path().join("src/lib.rs"), LIBRARY).unwrap();
    let test =
        |words: &str| Outcome::of(burrow().current_dir(&folder).arg("test").args(words.split(' ')));

    let found = test("-p names --cpus 2 --explore 20");
    found
        .has_status(1)
        .stdout_has("3 passed; 1 failed; 1 ignored")
        .stdout_has("one_wins ... FAILED");
    found.stderr_has("add --leaks").stdout_has("src/lib.rs:10:").stdout_has("both have won");
    let (_, report) = found.stdout.split_once(" stdout ----\n").unwrap();
    let (report, rest) = report.split_once("\nnote: seed ").unwrap();
    for _ in 0..10 {
        let mut replay = Command::new("sh");
        replay.args(["-c", rest.lines().nth(1).unwrap()]).current_dir(&folder);
        Outcome::of(&mut replay).has_status(1).stdout_has(report);
    }

    let leak = test("--seed 1 --leaks --skip one_wins");
    leak.has_status(2)
        .stdout_has("2 passed; 1 failed")
        .stdout_has("has leaked")
        .stdout_has("src/lib.rs:15");
}
