//! Backtraces, dumps, `--explore` and `--gdb`.

mod backtraces;
mod dumps;
mod gdb;
mod replay;

use burrow_tests::{Run, guest};

const SOURCE: &str = "tests/guest/debug.rs";

fn case(name: &str) -> Run {
    guest("debug").arg(name).cpus(1)
}

/// `file:line` for the line of the guest that ends in this comment.
fn at(comment: &str) -> String {
    let mut lines = include_str!("../../guest/debug.rs").lines();
    let index = lines.position(|line| line.ends_with(&format!("// {comment}")));
    format!("{SOURCE}:{}", index.expect("the comment is there") + 1)
}
