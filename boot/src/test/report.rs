//! The output of `burrow test`, which is that of `cargo test`.

use std::{
    io::{self, Write},
    time::Instant,
};

use clap::builder::styling::AnsiColor::{self, Green, Red, Yellow};

/// What became of a test.
pub enum Verdict {
    Passed,
    /// With the reason, which may be empty.
    Ignored(String),
    /// With its output, and the reason.
    Failed(String),
}

/// One test's line.
pub struct Row {
    pub name: String,
    pub should_panic: bool,
    pub verdict: Option<Verdict>,
}

/// The tests of one crate. They are shown in order, whichever ends first.
pub struct Report {
    rows: Vec<Row>,
    shown: usize,
    started: Instant,
}

impl Report {
    pub fn begin(rows: Vec<Row>) -> io::Result<Self> {
        writeln!(io::stdout(), "\nrunning {}", count(rows.len()))?;
        let mut report = Self { rows, shown: 0, started: Instant::now() };
        report.catch_up()?;
        Ok(report)
    }

    pub fn record(&mut self, row: usize, verdict: Verdict) -> io::Result<()> {
        self.rows[row].verdict = Some(verdict);
        self.catch_up()
    }

    fn catch_up(&mut self) -> io::Result<()> {
        while let Some(Row { name, should_panic, verdict: Some(verdict) }) =
            self.rows.get(self.shown)
        {
            let mode = if *should_panic { " - should panic" } else { "" };
            let word = match verdict {
                Verdict::Passed => paint(Green, "ok"),
                Verdict::Failed(_) => paint(Red, "FAILED"),
                Verdict::Ignored(reason) if reason.is_empty() => paint(Yellow, "ignored"),
                Verdict::Ignored(reason) => paint(Yellow, &format!("ignored, {reason}")),
            };
            writeln!(anstream::stdout(), "test {name}{mode} ... {word}")?;
            self.shown += 1;
        }
        Ok(())
    }

    /// Prints the failures and the totals, and returns how many tests failed.
    pub fn end(&self, filtered_out: usize) -> io::Result<usize> {
        let (mut passed, mut ignored, mut failures) = (0, 0, Vec::new());
        for row in &self.rows {
            match row.verdict.as_ref().expect("every test has been judged") {
                Verdict::Passed => passed += 1,
                Verdict::Ignored(_) => ignored += 1,
                Verdict::Failed(output) => failures.push((&row.name, output)),
            }
        }
        if !failures.is_empty() {
            let mut stdout = io::stdout().lock();
            writeln!(stdout, "\nfailures:\n")?;
            for (name, output) in failures.iter().filter(|(_, output)| !output.is_empty()) {
                writeln!(stdout, "---- {name} stdout ----\n{}\n", output.trim_end())?;
            }
            writeln!(stdout, "\nfailures:")?;
            failures.iter().try_for_each(|(name, _)| writeln!(stdout, "    {name}"))?;
        }
        let failed = failures.len();
        writeln!(
            anstream::stdout(),
            "\ntest result: {}. {passed} passed; {failed} failed; {ignored} ignored; 0 measured; \
             {filtered_out} filtered out; finished in {:.2}s\n",
            if failed == 0 { paint(Green, "ok") } else { paint(Red, "FAILED") },
            self.started.elapsed().as_secs_f64(),
        )?;
        Ok(failed)
    }
}

/// `--list`.
pub fn list(rows: &[Row]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    rows.iter().try_for_each(|row| writeln!(stdout, "{}: test", row.name))?;
    writeln!(
        stdout,
        "{}{}, 0 benchmarks",
        if rows.is_empty() { "" } else { "\n" },
        count(rows.len())
    )
}

pub fn count(tests: usize) -> String {
    format!("{tests} test{}", if tests == 1 { "" } else { "s" })
}

fn paint(colour: AnsiColor, text: &str) -> String {
    let style = colour.on_default();
    format!("{style}{text}{style:#}")
}
