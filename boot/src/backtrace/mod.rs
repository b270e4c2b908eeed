//! Turns the guest's code addresses into backtraces in Go's layout.

mod names;
mod symbols;

use std::{
    env,
    fmt::Write,
    mem,
    path::{Path, PathBuf},
};

pub use symbols::{Frame, Owner, Symbols, line_in_program};

/// What `GOTRACEBACK` asks a crash to show.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Level {
    /// The goroutine that has crashed.
    #[default]
    Single,
    /// Every goroutine.
    All,
    /// The runtime's frames too.
    System,
}

impl Level {
    /// That of the `variables` of `--env`, or else the host's.
    pub fn of(variables: &[String]) -> Self {
        let host = || env::var("GOTRACEBACK").ok().map(|value| Self::named(&value));
        Self::given(variables).or_else(host).unwrap_or_default()
    }

    pub fn given(variables: &[String]) -> Option<Self> {
        variables.iter().rev().find_map(|it| it.strip_prefix("GOTRACEBACK=")).map(Self::named)
    }

    /// The names and numbers are Go's.
    fn named(value: &str) -> Self {
        match value.trim() {
            "all" | "1" => Self::All,
            "system" | "crash" | "2" => Self::System,
            _ => Self::Single,
        }
    }
}

/// Collects the lines of one backtrace at a time.
pub struct Printer {
    executable: PathBuf,
    shows_all: bool,
    /// Loaded for the first backtrace, which most runs never have.
    symbols: Option<Option<Symbols>>,
    pending: String,
}

impl Printer {
    pub fn new(executable: PathBuf, shows_all: bool) -> Self {
        Self { executable, shows_all, symbols: None, pending: String::new() }
    }

    /// Adds a line of the stream [`burrow_abi::wire::BACKTRACE`].
    pub fn push(&mut self, line: &[u8]) {
        self.pending.push_str(&String::from_utf8_lossy(line));
    }

    /// Ends the backtrace, if one has begun, and returns its text.
    pub fn take(&mut self) -> String {
        let raw = mem::take(&mut self.pending);
        if raw.is_empty() {
            return raw;
        }
        let Some(symbols) = self.symbols.get_or_insert_with(|| load(&self.executable)) else {
            return raw;
        };
        let (frames, creation) = raw.split_once("created by ").unwrap_or((&raw, ""));
        let mut text = stack(symbols, frames, self.shows_all);
        text.push_str(&footer(symbols, creation).unwrap_or_default());
        text
    }
}

fn load(executable: &Path) -> Option<Symbols> {
    Symbols::load(executable).inspect_err(|error| eprintln!("burrow: {error}")).ok()
}

enum Line<'a> {
    Frame(Frame),
    Text(&'a str),
}

fn stack(symbols: &mut Symbols, raw: &str, shows_all: bool) -> String {
    let mut lines = Vec::new();
    for line in raw.lines() {
        let digits = line.strip_prefix("\t0x");
        match digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            Some(address) => lines.extend(symbols.frames(address).iter().cloned().map(Line::Frame)),
            None => lines.push(Line::Text(line)),
        }
    }
    if !shows_all {
        hide_plumbing(&mut lines);
    }
    let mut text = String::new();
    for line in lines {
        let _ = match line {
            Line::Frame(frame) => writeln!(text, "{frame}"),
            Line::Text(line) => writeln!(text, "{line}"),
        };
    }
    text
}

/// Those of `frames` that a backtrace shows.
pub fn without_plumbing(frames: Vec<Frame>) -> Vec<Frame> {
    let mut lines = frames.into_iter().map(Line::Frame).collect();
    hide_plumbing(&mut lines);
    lines
        .into_iter()
        .filter_map(|line| if let Line::Frame(it) = line { Some(it) } else { None })
        .collect()
}

/// Keeps the program's frames, and the library function that each of them called. A stack with
/// none of the program's is the runtime's own, and stays whole.
fn hide_plumbing(lines: &mut Vec<Line>) {
    let mut kept = vec![true; lines.len()];
    let (mut in_program, mut called_by_program, mut has_program) = (false, false, false);
    for (line, kept) in lines.iter().zip(&mut kept).rev() {
        let Line::Frame(frame) = line else { continue };
        match frame.owner {
            Owner::Program => in_program = true,
            Owner::Runtime => in_program = false,
            Owner::Standard | Owner::Dependency => {}
        }
        let is_program = in_program && frame.owner != Owner::Standard;
        *kept = is_program || called_by_program && !frame.is_machinery();
        called_by_program = is_program;
        has_program |= is_program;
    }
    let mut kept = kept.into_iter();
    lines.retain(|_| kept.next() == Some(true) || !has_program);
}

/// Adds the creator's function to `WHO\n\tFILE:LINE:COLUMN`.
fn footer(symbols: &mut Symbols, raw: &str) -> Option<String> {
    let (who, site) = raw.trim_end().split_once("\n\t")?;
    let (rest, column) = site.rsplit_once(':')?;
    let mut words = column.split(" 0x");
    let column = words.next()?;
    let callers = words.filter_map(|digits| u64::from_str_radix(digits, 16).ok());
    if let Some(Frame { function, file, line, .. }) = line_in_program(&symbols.stack(callers)) {
        return Some(format!("created by {function} in {who}\n\t{file}:{line}\n"));
    }
    let (file, line) = rest.rsplit_once(':')?;
    let function = symbols.function_at(file, line.parse().ok()?, column.parse().ok()?);
    let function = function.map_or(String::new(), |name| format!("{name} in "));
    let (_, file) = symbols::place(Path::new(file));
    Some(format!("created by {function}{who}\n\t{file}:{line}\n"))
}
