//! The points, as text while they come in and as Gradescope's `results.json` at the end.

use std::io::{self, Stdout, Write};

use serde_json::{Value, json};

use super::catalog::{Lab, Test};

/// The most that is shown of a reason, and of a guest's or the compiler's output, in bytes.
const REASON_LIMIT: usize = 1000;
const OUTPUT_LIMIT: usize = 16_000;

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
    fn advice(&self) -> String {
        let Some(Failure { reason, replay, .. }) = &self.failure else { return String::new() };
        let mut advice = format!("why: {}\n", shorten(reason, REASON_LIMIT));
        advice += &format!("hint: {}\n", self.test.hint);
        advice.extend(replay.iter().map(|replay| format!("replay: {replay}\n")));
        advice
    }
}

pub struct Report<'a> {
    lab: &'a Lab,
    terminal: Stdout,
    notes: String,
    marks: Vec<Mark<'a>>,
}

impl<'a> Report<'a> {
    pub fn begin(lab: &'a Lab, mut terminal: Stdout) -> io::Result<Self> {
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
        for line in mark.advice().lines() {
            writeln!(self.terminal, "    {line}")?;
        }
        self.marks.push(mark);
        Ok(())
    }

    pub fn end(&mut self) -> io::Result<()> {
        let most: u32 = self.lab.tests.iter().map(|test| test.points).sum();
        let score = self.score();
        writeln!(self.terminal, "\nScore: {score}/{most}")
    }

    pub fn is_full_marks(&self) -> bool {
        self.marks.iter().all(|mark| mark.failure.is_none())
    }

    fn score(&self) -> u32 {
        self.marks.iter().map(Mark::points).sum()
    }

    /// Every output is marked as text, so that nothing a student prints is taken for HTML.
    pub fn for_gradescope(&self) -> Value {
        let test = |mark: &Mark| {
            let output = mark.failure.as_ref().map_or("", |failure| &failure.output);
            json!({
                "name": mark.test.name,
                "score": mark.points(),
                "max_score": mark.test.points,
                "status": if mark.failure.is_none() { "passed" } else { "failed" },
                "output": format!("{}\n{}", mark.advice(), shorten(output, OUTPUT_LIMIT)).trim(),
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
