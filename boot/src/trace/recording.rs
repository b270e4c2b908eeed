//! The events that a guest left in its buffer, ready for a format to write.

use std::collections::HashMap;

use burrow_abi::trace::{Event, Origin, Reader, Stack};

use crate::backtrace::{Frame, Symbols};

/// The id of the goroutine that runs `main`.
const MAIN: u64 = 1;

const FILLED: &str = "The trace buffer filled up, so the trace ends before the program did.";
const DAMAGED: &str = "The trace ends early, because something in the guest overwrote its buffer.";

/// A whole trace. It is decoded again on each pass, which is quick and takes no memory.
pub struct Recording<'a> {
    reader: Reader<'a>,
    /// The number of events.
    pub length: usize,
    /// Why the trace ends before the program did, as a sentence for the user.
    pub cut_short: Option<&'static str>,
    /// Those that goroutines got after their creation.
    names: HashMap<u64, &'a str>,
    lines: HashMap<Stack<'a>, Option<Frame>>,
}

impl<'a> Recording<'a> {
    /// Reads the memory that the guest wrote.
    pub fn new(buffer: &'a [u8], symbols: &mut Symbols) -> Self {
        let reader = Reader::new(buffer);
        let mut length = 0;
        let (mut names, mut lines) = (HashMap::from([(MAIN, "main")]), HashMap::new());
        let mut cut_short = reader.filled().then_some(FILLED);
        for read in reader.clone() {
            let Ok((_, event)) = read else {
                cut_short = Some(DAMAGED);
                break;
            };
            length += 1;
            match event {
                Event::Name { g, name } => _ = names.insert(g, name),
                Event::Create { callers, .. } => {
                    lines
                        .entry(callers)
                        .or_insert_with(|| symbols.line_in_program(callers.addresses()));
                }
                _ => {}
            }
            // Other cores go on while one reports a crash, but that is no part of the program.
            if event == Event::End {
                cut_short = None;
                break;
            }
        }
        Self { reader, length, cut_short, names, lines }
    }

    /// The events in order, timed from the creation of `main`. The boot before it can take far
    /// longer than the program, so its few events are drawn up to the start.
    ///
    /// A core reads the clock just before it takes its place in the buffer, and another can slip
    /// in between. The order is the truth, so such an event is moved to just after the other.
    pub fn events(&self) -> impl Iterator<Item = (Origin, Event<'_>)> {
        let mut all = self.reader.clone().flatten();
        let main = all.find(|(_, event)| matches!(event, Event::Create { .. }));
        let start = main.map_or(0, |(origin, _)| origin.time);
        let mut earliest = 0;
        let events = self.reader.clone().flatten().take(self.length);
        events.map(move |(mut origin, mut event): (_, Event)| {
            origin.time = origin.time.saturating_sub(start).max(earliest);
            earliest = origin.time.saturating_add(1);
            if let Event::Create { g, name, file, line, callers, .. } = &mut event {
                *name = self.names.get(g).unwrap_or(name);
                if let Some(frame) = &self.lines[callers] {
                    (*file, *line) = (&frame.file, frame.line);
                }
            }
            (origin, event)
        })
    }
}
