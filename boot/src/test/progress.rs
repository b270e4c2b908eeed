//! Follows one boot from test to test, by the marks that [`burrow_abi::harness`] describes.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use burrow_abi::harness::{BEGIN, END, FAILED};

use super::report::Verdict;
use crate::{
    console::{Terminal, Watcher},
    launch::Finish,
    qemu::Stop,
};

/// However short the tests' timeout is, the boot and the init functions may take this long.
const START_UP: Duration = Duration::from_secs(60);

/// Takes the verdict of a test, with its place among those of the boot.
pub type Recorder = Box<dyn FnMut(usize, Verdict) -> io::Result<()> + Send>;

/// A boot that is to run some tests.
pub struct Progress {
    count: usize,
    record: Recorder,
    timeout: Duration,
    is_captured: bool,
    /// How many tests have begun.
    begun: usize,
    last_mark: Option<u8>,
    /// When the current test began, or else the boot.
    since: Instant,
    has_timed_out: bool,
    /// What the current test has written. The first also gets what came before it.
    output: Vec<u8>,
}

impl Progress {
    pub fn new(count: usize, record: Recorder, timeout: Duration, is_captured: bool) -> Self {
        Self {
            count,
            record,
            timeout,
            is_captured,
            begun: 0,
            last_mark: None,
            since: Instant::now(),
            has_timed_out: false,
            output: Vec::new(),
        }
    }

    /// Judges the test that the boot ended in, and returns how many tests now have a verdict.
    pub fn end(&mut self, finish: Finish) -> io::Result<usize> {
        let when = match self.last_mark {
            None => "before the test began",
            Some(END) => "after the test returned",
            Some(_) => "before the test returned",
        };
        let note = match (finish, self.last_mark) {
            (Finish::Stopped(Stop::Quit), _) => {
                // Ctrl-\ ends the command, so this is the last chance to show the goroutines.
                io::stderr().write_all(&self.output)?;
                return Ok(self.count);
            }
            _ if self.has_timed_out => format!("timed out after {:?}, {when}", self.limit()),
            (Finish::Status(0), Some(END)) => {
                return (self.record)(self.begun - 1, Verdict::Passed).map(|()| self.begun);
            }
            (Finish::Status(_), Some(FAILED)) => String::new(),
            (Finish::Status(_), _) if self.text().contains(" leaked\n") => String::new(),
            (Finish::Status(status), _) => format!("the program exited with {status} {when}"),
            (Finish::Died(how), _) => how,
            (Finish::Stopped(Stop::TimedOut | Stop::Moot), _) => "a lower seed has failed".into(),
        };
        let mut output = self.text();
        if !note.is_empty() {
            output += &format!("{}note: {note}", if output.is_empty() { "" } else { "\n" });
        }
        // What stopped the first test from beginning would stop the others too.
        let failed = if self.begun == 0 { 0..self.count } else { self.begun - 1..self.begun };
        failed.clone().try_for_each(|test| (self.record)(test, Verdict::Failed(output.clone())))?;
        Ok(failed.end)
    }

    /// The output, without the backtrace of goroutine 1 once that only waits for a test.
    fn text(&self) -> String {
        let output = String::from_utf8_lossy(&self.output);
        let is_harness = |part: &str| self.begun > 0 && part.starts_with("goroutine 1 [");
        let parts = output.trim_end().split("\n\n").filter(|part| !is_harness(part));
        parts.collect::<Vec<_>>().join("\n\n")
    }

    fn limit(&self) -> Duration {
        if self.begun == 0 { self.timeout.max(START_UP) } else { self.timeout }
    }

    fn note_mark(&mut self, mark: u8) -> io::Result<()> {
        // A test that returns while it is being stopped is still the one that was late.
        if self.has_timed_out {
            return Ok(());
        }
        self.last_mark = Some(mark);
        if mark == BEGIN {
            if self.begun > 0 {
                (self.record)(self.begun - 1, Verdict::Passed)?;
                self.output.clear();
            }
            self.begun += 1;
        }
        self.since = Instant::now();
        Ok(())
    }
}

impl Watcher for Progress {
    fn print(&mut self, bytes: &[u8]) -> io::Result<()> {
        let is_mark = |byte: &u8| [BEGIN, END, FAILED].contains(byte);
        for piece in bytes.split_inclusive(is_mark) {
            let mark = piece.last().copied().filter(is_mark);
            let text = &piece[..piece.len() - usize::from(mark.is_some())];
            if self.is_captured {
                self.output.write_all(text)
            } else {
                Terminal::new(None).print(text)
            }?;
            mark.map_or(Ok(()), |mark| self.note_mark(mark))?;
        }
        Ok(())
    }

    fn eprint(&mut self, text: &[u8]) -> io::Result<()> {
        if self.is_captured {
            self.output.write_all(text)
        } else {
            Terminal::new(None).eprint(text)
        }
    }

    fn is_late(&mut self) -> bool {
        self.has_timed_out |= self.since.elapsed() >= self.limit();
        self.has_timed_out
    }
}
