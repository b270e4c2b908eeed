//! The events that a guest left in its buffer, ready for a format to write.

use std::collections::{BTreeMap, HashMap};

use burrow_abi::trace::{Event, Origin, Reader, Stack};

use crate::backtrace::{Frame, Symbols, line_in_program};

/// The id of the goroutine that runs `main`.
const MAIN: u64 = 1;

const FILLED: &str = "The trace buffer filled up, so the trace ends before the program did.";
const DAMAGED: &str = "The trace ends early, because something in the guest overwrote its buffer.";

/// A whole trace. It is decoded again on each pass, which is quick and takes no memory.
pub struct Recording<'a> {
    reader: Reader<'a>,
    /// The program, and its seed.
    pub title: &'a str,
    /// The number of [events](Self::events).
    pub length: usize,
    /// How many periods the cores were found in each stack.
    pub samples: BTreeMap<Stack<'a>, u64>,
    /// Why the trace ends before the program did, as a sentence for the user.
    pub cut_short: Option<&'static str>,
    pub cause: Option<Cause<'a>>,
    /// Those that goroutines got after their creation.
    names: HashMap<u64, &'a str>,
    stacks: HashMap<Stack<'a>, Vec<Frame>>,
}

/// Why the program has crashed.
pub struct Cause<'a> {
    pub headline: &'a str,
    /// The goroutine that it is about, or 0.
    pub g: u64,
    pub stack: Stack<'a>,
}

impl<'a> Recording<'a> {
    /// Reads the memory that the guest wrote.
    pub fn new(buffer: &'a [u8], title: &'a str, symbols: &mut Symbols) -> Self {
        let reader = Reader::new(buffer);
        let mut this = Self {
            title,
            length: 0,
            samples: BTreeMap::new(),
            cut_short: reader.filled().then_some(FILLED),
            cause: None,
            names: HashMap::from([(MAIN, "main")]),
            stacks: HashMap::new(),
            reader: reader.clone(),
        };
        let mut has_ended = false;
        for read in reader {
            let Ok((_, event)) = read else {
                this.cut_short = (!has_ended).then_some(DAMAGED);
                break;
            };
            match event {
                Event::Cause { g, headline, stack } => {
                    _ = this.cause.get_or_insert(Cause { headline, g, stack })
                }
                // Other cores go on while one reports a crash, but that is no part of the program.
                _ if has_ended => continue,
                Event::Sample { periods, stack } => {
                    *this.samples.entry(stack).or_default() += u64::from(periods)
                }
                _ => {}
            }
            match event {
                Event::End { .. } => (has_ended, this.cut_short) = (true, None),
                Event::Name { g, name } => _ = this.names.insert(g, name),
                Event::Create { callers: stack, .. }
                | Event::Park { stack, .. }
                | Event::Use { stack, .. }
                | Event::Print { stack, .. }
                | Event::Panic { stack, .. }
                | Event::Sample { stack, .. }
                | Event::Cause { stack, .. } => {
                    this.stacks.entry(stack).or_insert_with(|| symbols.stack(stack.addresses()));
                }
                _ => {}
            }
            this.length += usize::from(!matches!(event, Event::Cause { .. }) && this.shows(event));
        }
        this
    }

    /// The runtime has locks of its own, which no line of the program's leads to.
    fn shows(&self, event: Event<'a>) -> bool {
        match event {
            Event::Sample { .. } => false,
            Event::Use { stack, .. } => self.line(stack).is_some(),
            _ => true,
        }
    }

    /// Every call in the stack of an event, innermost first.
    pub fn frames(&self, stack: Stack<'a>) -> &[Frame] {
        &self.stacks[&stack]
    }

    /// The program's own line there.
    pub fn line(&self, stack: Stack<'a>) -> Option<&Frame> {
        line_in_program(self.frames(stack))
    }

    /// The events in order, timed from the creation of `main`. The boot before it can take far
    /// longer than the program, so its few events are drawn up to the start.
    ///
    /// A core reads the clock just before it takes its place in the buffer, and another can slip
    /// in between. The order is the truth, so such an event is moved to just after the other.
    pub fn events(&'a self) -> impl Iterator<Item = (Origin, Event<'a>)> {
        let mut all = self.reader.clone().flatten();
        let main = all.find(|(_, event)| matches!(event, Event::Create { .. }));
        let start = main.map_or(0, |(origin, _)| origin.time);
        let mut earliest = 0;
        let events =
            self.reader.clone().flatten().filter(|&(_, event)| self.shows(event)).take(self.length);
        events.map(move |(mut origin, mut event): (_, Event)| {
            origin.time = origin.time.saturating_sub(start).max(earliest);
            earliest = origin.time.saturating_add(1);
            if let Event::Create { g, name, file, line, callers, .. } = &mut event {
                *name = self.names.get(g).unwrap_or(name);
                if let Some(frame) = self.line(*callers) {
                    (*file, *line) = (&frame.file, frame.line);
                }
            }
            (origin, event)
        })
    }
}
