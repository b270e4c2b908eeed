//! The Rust examples of the manual and of the kernel's doc comments. rustdoc cannot run them, since
//! it would build each for the host.
//!
//! - One with a `main` is a whole program. It is run if the text after it says that it
//!   "prints `LINE`", or "prints:" and then has a `text` block. Its tests are run too.
//! - Any other is the body of a function, in which `?` works. These share one guest, and are run
//!   unless they are marked `no_run`.

use std::{fmt::Write, fs, path::PathBuf};

use burrow_tests::{Outcome, burrow, files, program};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;
use tempfile::TempDir;

use crate::{Page, manual};

struct Example {
    /// Its file and line, as an identifier.
    name: String,
    code: String,
    runs: bool,
    output: Option<String>,
}

impl Example {
    fn is_whole(&self) -> bool {
        self.code.contains("fn main()")
    }
}

/// The doc comments of a source file, with the lines that rustdoc hides brought back.
fn doc_comments(file: PathBuf) -> Page {
    let Page { file, text } = Page::read(file);
    let comment = Regex::new(r"^\s*//[/!] ?(?:# )?(.*)").unwrap();
    let lines = text.lines().map(|line| match comment.captures(line) {
        Some(found) => format!("{}\n", &found[1]),
        None => "\n".into(),
    });
    Page { file, text: lines.collect() }
}

fn examples_in(page: Page) -> Vec<Example> {
    let claim =
        Regex::new(r"(?s)prints(?:\s`([^`]+)`|:\s*```text\n(.*?)\n```)|\n#|```rust").unwrap();
    let mut examples = Vec::new();
    let mut events = Parser::new(&page.text).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let marks = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(marks))) => marks,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => "".into(),
            _ => continue,
        };
        let place = page.place(span.start);
        assert!(!marks.contains("ignore"), "{place}: an example must compile");
        if !matches!(marks.split([',', ' ']).next(), Some("" | "rust" | "no_run")) {
            continue;
        }
        let code = events.by_ref().map_while(|(event, _)| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        let claim = claim.captures(&page.text[span.end..]);
        examples.push(Example {
            name: place.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_"),
            code: code.collect(),
            runs: !marks.contains("no_run"),
            output: claim.and_then(|it| Some(format!("{}\n", it.get(1).or(it.get(2))?.as_str()))),
        });
    }
    examples
}

fn examples() -> impl Iterator<Item = Example> {
    manual().chain(files("kernel", "rs").into_iter().map(doc_comments)).flat_map(examples_in)
}

#[test]
fn whole_programs_compile_and_print_what_the_text_says() {
    let (folder, mut were_run) = (TempDir::new().unwrap(), 0);
    for Example { name, code, output, .. } in examples().filter(Example::is_whole) {
        let file = folder.path().join(name).with_extension("rs");
        fs::write(&file, &code).unwrap();
        if code.contains("test]") {
            Outcome::of(burrow().arg("test").arg(&file)).succeeds().never_says(" 0 passed");
        }
        if let Some(output) = output {
            program(file).run().succeeds().stdout_is(&output).stderr_is("");
            were_run += 1;
        } else {
            let image = folder.path().join("image");
            Outcome::of(burrow().arg("build").arg(file).args(["--elf", "-o"]).arg(image))
                .succeeds();
        }
    }
    assert!(were_run > 0);
}

#[test]
fn fragments_compile_and_run() {
    const RESULT: &str = "Result<(), alloc::boxed::Box<dyn core::error::Error>>";
    let (mut functions, mut calls) = (String::new(), String::new());
    for Example { name, code, runs, .. } in examples().filter(|example| !example.is_whole()) {
        writeln!(functions, "fn {name}() -> {RESULT} {{\n{code};\nOk(())\n}}").unwrap();
        if runs {
            writeln!(calls, "burrow::eprintln!({name:?}); {name}()?;").unwrap();
        }
    }
    assert!(!calls.is_empty());
    let folder = TempDir::new().unwrap();
    let (file, disk) = (folder.path().join("fragments.rs"), folder.path().join("disk"));
    let source = format!(
        "#![no_std]\n#![no_main]\nextern crate alloc;\n{functions}\
         #[burrow::main]\nfn main() -> {RESULT} {{\n{calls}Ok(())\n}}\n"
    );
    fs::write(&file, source).unwrap();
    fs::write(&disk, [0; 4096]).unwrap();
    program(file).disk(disk).stdin("a line\n").run().succeeds();
}
