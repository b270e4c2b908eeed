//! The events that a guest left in its buffer, ready for a format to write.

use burrow_abi::trace::{Event, Origin, Reader};

/// The id of the goroutine that runs `main`.
const MAIN: u64 = 1;

/// A whole trace. It is decoded again on each pass, which is quick and takes no memory.
pub struct Recording<'a> {
    reader: Reader<'a>,
    /// The number of events.
    pub length: usize,
    /// Why the trace ends before the program did, as a sentence for the user.
    pub cut_short: Option<&'static str>,
}

impl<'a> Recording<'a> {
    /// Reads the memory that the guest wrote.
    pub fn new(buffer: &'a [u8]) -> Self {
        let reader = Reader::new(buffer);
        let (length, damaged) = reader.clone().fold((0, false), |(length, _), read| {
            (length + usize::from(read.is_ok()), read.is_err())
        });
        let cut_short = if damaged {
            Some("The trace ends early, because something in the guest overwrote its buffer.")
        } else if reader.filled() {
            Some("The trace buffer filled up, so the trace ends before the program did.")
        } else {
            None
        };
        Self {
            reader,
            length,
            cut_short,
        }
    }

    /// The events in order, timed from the first.
    ///
    /// A core reads the clock just before it takes its place in the buffer, and another can slip
    /// in between. The order is the truth, so such an event is moved to just after the other.
    pub fn events(&self) -> impl Iterator<Item = (Origin, Event<'a>)> {
        let mut start = None;
        let mut earliest = 0;
        let events = self.reader.clone().map_while(Result::ok);
        events.map(move |(mut origin, mut event)| {
            let start = *start.get_or_insert(origin.time);
            origin.time = origin.time.saturating_sub(start).max(earliest);
            earliest = origin.time.saturating_add(1);
            if let Event::Create {
                g: MAIN,
                name: name @ "",
                ..
            } = &mut event
            {
                *name = "main";
            }
            (origin, event)
        })
    }
}
