//! The points, as text while they come in and as Gradescope's `results.json` at the end.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::catalog::{Lab, Test};

/// The most that is shown of a reason, and of a guest's or the compiler's output, in bytes.
const REASON_LIMIT: usize = 1000;
const OUTPUT_LIMIT: usize = 16_000;

pub const DOES_NOT_BUILD: &str = "the submission does not build";

pub struct Mark<'a> {
    pub test: &'a Test,
    pub failure: Option<Failure>,
}

pub struct Failure {
    pub reason: String,
    /// All that the guest wrote.
    pub output: String,
    /// The command that makes it happen again.
    pub replay: Option<String>,
}

impl Failure {
    pub fn without_a_run(reason: &str) -> Self {
        Self { reason: reason.into(), output: String::new(), replay: None }
    }
}

impl Mark<'_> {
    fn points(&self) -> u32 {
        if self.failure.is_none() { self.test.points } else { 0 }
    }

    /// The lines that explain a failure.
    fn advice(&self, with_replay: bool) -> String {
        let Some(Failure { reason, replay, .. }) = &self.failure else { return String::new() };
        let mut advice = format!("why: {}\n", shorten(reason, REASON_LIMIT));
        advice += &format!("hint: {}\n", self.test.hint);
        advice.extend(
            replay.iter().filter(|_| with_replay).map(|replay| format!("replay: {replay}\n")),
        );
        advice
    }
}

pub struct Report<'a> {
    lab: &'a Lab,
    terminal: Box<dyn Write>,
    notes: String,
    marks: Vec<Mark<'a>>,
}

impl<'a> Report<'a> {
    pub fn begin(lab: &'a Lab, mut terminal: Box<dyn Write>) -> io::Result<Self> {
        writeln!(terminal, "{}\n", lab.heading())?;
        Ok(Self { lab, terminal, notes: String::new(), marks: Vec::new() })
    }

    /// Adds text that concerns all tests.
    pub fn note(&mut self, text: &str) -> io::Result<()> {
        self.notes += text;
        writeln!(self.terminal, "{text}")
    }

    pub fn add(&mut self, mark: Mark<'a>) -> io::Result<()> {
        let verdict = if mark.failure.is_none() { "ok" } else { "FAILED" };
        let Test { name, points, .. } = mark.test;
        writeln!(self.terminal, "{verdict:<6} {:>3}/{points:<3} {name}", mark.points())?;
        for line in mark.advice(true).lines() {
            writeln!(self.terminal, "    {line}")?;
        }
        self.marks.push(mark);
        Ok(())
    }

    /// Why points were lost, in one line.
    pub fn summary(&self) -> String {
        let failed = self.marks.iter().filter(|mark| mark.failure.is_some());
        let names: Vec<_> = failed.map(|mark| &*mark.test.name).collect();
        match names[..] {
            [] => String::new(),
            _ if !self.notes.is_empty() => DOES_NOT_BUILD.into(),
            _ => format!("failed: {}", names.join(" ")),
        }
    }

    pub fn is_full_marks(&self) -> bool {
        self.marks.iter().all(|mark| mark.failure.is_none())
    }

    pub fn score(&self) -> u32 {
        self.marks.iter().map(Mark::points).sum()
    }

    /// Every output is marked as text, so that nothing a student prints is taken for HTML.
    pub fn for_gradescope(&self, with_replays: bool) -> Value {
        let test = |mark: &Mark| {
            let output = mark.failure.as_ref().map_or("", |failure| &failure.output);
            json!({
                "name": mark.test.name,
                "score": mark.points(),
                "max_score": mark.test.points,
                "status": if mark.failure.is_none() { "passed" } else { "failed" },
                "output": format!("{}\n{}", mark.advice(with_replays), shorten(output, OUTPUT_LIMIT)).trim(),
                "output_format": "text",
            })
        };
        json!({
            "score": self.score(),
            "output": format!("{}\n{}", self.lab.heading(), shorten(&self.notes, OUTPUT_LIMIT)),
            "output_format": "text",
            "tests": self.marks.iter().map(test).collect::<Vec<_>>(),
        })
    }
}

fn shorten(text: &str, limit: usize) -> String {
    let kept = &text[..text.floor_char_boundary(limit)];
    if kept.len() < text.len() { format!("{kept} ...") } else { kept.to_owned() }
}
