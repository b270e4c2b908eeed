//! Passes on the compiler's messages, and puts a short one in place of those that would mislead.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
};

use serde::Deserialize;

use super::Kind;

/// The value of rustc's `--json` that gives [`Diagnostic::rendered`].
pub const FORMAT: &str = "diagnostic-rendered-ansi";

#[derive(Deserialize)]
pub struct Diagnostic {
    message: String,
    rendered: String,
}

/// Shows the messages of one build.
pub struct Messages {
    kind: Kind,
    /// Thousands of errors follow from that one.
    lacks_std: bool,
}

impl Messages {
    pub fn new(kind: Kind) -> Self {
        Self { kind, lacks_std: false }
    }

    /// Shows all that rustc writes about the crate `name`.
    pub fn show_all(mut self, name: &str, stderr: impl Read) {
        for line in BufReader::new(stderr).lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(diagnostic) => self.show(name, &diagnostic),
                Err(_) => eprintln!("{line}"),
            }
        }
    }

    /// Shows a message about the crate `name`.
    pub fn show(&mut self, name: &str, Diagnostic { message, rendered }: &Diagnostic) {
        if self.lacks_std {
            return;
        }
        let missing = missing_symbols(rendered, name);
        if self.kind == Kind::NoStd && message == "can't find crate for `std`" {
            self.lacks_std = true;
            eprintln!(
                "error: the crate `{name}` needs `std`, and the program is `no_std`. Remove \
                 `#![no_std]`, `#![no_main]` and `#[burrow::main]` to make it ordinary Rust, or \
                 switch off the default features of the dependency"
            );
        } else if message.starts_with("linking with") && !missing.is_empty() {
            for (symbol, user) in missing {
                eprintln!(
                    "error: the crate `{user}` uses the C symbol `{symbol}`, which Burrow lacks"
                );
            }
        } else {
            anstream::eprint!("{rendered}");
        }
    }
}

/// What the linker could not find, each with a crate that wants it. `linked` is the crate being linked.
fn missing_symbols<'a>(report: &'a str, linked: &'a str) -> BTreeMap<&'a str, &'a str> {
    // As in `in archive /folder/libNAME-HASH.rlib`.
    let user = |uses: &'a str| {
        let archive = uses.split_once(" in archive ")?.1.lines().next()?;
        archive.rsplit_once("/lib")?.1.split(['-', '.']).next()
    };
    let entries = report.split("undefined symbol: ").skip(1).filter_map(|it| it.split_once('\n'));
    entries
        // The program's own lack of a `main` is no matter of C.
        .filter(|&(symbol, _)| !["main", "__burrow_main"].contains(&symbol))
        .map(|(symbol, uses)| (symbol, user(uses).unwrap_or(linked)))
        .collect()
}
