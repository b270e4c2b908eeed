//! Backtraces, dumps, `--explore` and `--gdb`.

mod backtraces;
mod bugs;
mod dumps;
mod gdb;
mod replay;
mod reports;

use burrow_tests::{Run, guest, root};

const SOURCE: &str = "tests/guest/debug.rs";

fn case(name: &str) -> Run {
    guest("debug").arg(name).cpus(1)
}

/// `file:line` for the line of the guest that ends in this comment.
fn at(comment: &str) -> String {
    line_of(SOURCE, comment)
}

fn line_of(file: &str, comment: &str) -> String {
    let source = std::fs::read_to_string(root().join(file)).unwrap();
    let index = source.lines().position(|line| line.ends_with(&format!("// {comment}")));
    format!("{file}:{}", index.expect("the comment is there") + 1)
}

/// How many goroutines of a report have `text` in their stacks.
fn goroutines_in(outcome: &burrow_tests::Outcome, text: &str) -> usize {
    let more =
        |entry: &str| entry.lines().last()?.split_once(" more with the same")?.0.parse().ok();
    let entries = outcome.stderr.split("\n\n").filter(|entry| entry.contains(text));
    entries.map(|entry| 1 + more(entry.trim_end()).unwrap_or(0)).sum()
}
