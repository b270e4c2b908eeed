//! The memory that holds a trace: the kernel appends to it, and the host reads it afterwards.
//!
//! It is an array of little-endian words, all zero at first. Word 0 counts the words reserved
//! after it. A record is a word with its length in bytes, then an origin and an event in
//! postcard's encoding, padded to whole words.
//!
//! A core can be stopped anywhere in a record. It has not acted on that event yet, so the reader
//! skips the record, and what the other cores recorded after it still makes sense.

use core::convert::Infallible;
use core::fmt;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release};

use postcard::{BufferFull, ser_flavors::Flavor};

use super::{Event, Origin};

/// The size of the buffer that the host provides. A PCI device needs a power of two.
pub const BUFFER_BYTES: usize = 64 << 20;

const WORD: usize = size_of::<u64>();
/// Set in a record's first word once the rest is written.
const COMMITTED: u64 = 1 << 63;

/// Appends events to the buffer, from any number of cores at once and without a lock.
#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    reserved: &'a AtomicU64,
    records: &'a [AtomicU64],
}

impl<'a> Recorder<'a> {
    /// Records into `buffer`, which must be all zero.
    ///
    /// # Panics
    ///
    /// If `buffer` is empty.
    pub fn new(buffer: &'a [AtomicU64]) -> Self {
        let (reserved, records) = buffer.split_first().expect("the trace buffer is empty");
        Self { reserved, records }
    }

    /// Appends one event. After the first that does not fit, none is recorded on any core.
    pub fn record(&self, origin: Origin, event: &Event) {
        if self.reserved.load(Relaxed) > self.records.len() as u64 {
            return;
        }
        let record = (origin, event);
        let Ok(bytes) = postcard::serialized_size(&record) else {
            return;
        };
        let words = 1 + bytes.div_ceil(WORD);
        // Changes to one atomic have a single order, which agrees with happens-before.
        let start = self.reserved.fetch_add(words as u64, Relaxed) as usize;
        let Some([first, rest @ ..]) = self.records.get(start..start + words) else {
            return;
        };
        // The length goes first, so that the reader can step over a half-written record.
        first.store(bytes as u64, Relaxed);
        if postcard::serialize_with_flavor(&record, Packer::new(rest)).is_ok() {
            first.store(bytes as u64 | COMMITTED, Release);
        }
    }
}

/// Packs bytes into the words of one record.
struct Packer<'a> {
    words: &'a [AtomicU64],
    current: u64,
    length: usize,
}

impl<'a> Packer<'a> {
    fn new(words: &'a [AtomicU64]) -> Self {
        Self { words, current: 0, length: 0 }
    }
}

impl Flavor for Packer<'_> {
    type Output = ();
    type PushError = BufferFull;
    type FinalizeError = Infallible;

    #[inline]
    fn try_push(&mut self, byte: u8) -> Result<(), BufferFull> {
        let (index, offset) = (self.length / WORD, self.length % WORD);
        let earlier = if offset == 0 { 0 } else { self.current };
        self.current = earlier | u64::from(byte) << (8 * offset);
        self.length += 1;
        let word = self.words.get(index);
        // Release keeps the store of the length before this one.
        word.map(|word| word.store(self.current, Release)).ok_or(BufferFull)
    }

    fn finalize(self) -> Result<(), Infallible> {
        Ok(())
    }
}

/// The events in a buffer that nobody writes to any more, in order.
#[derive(Clone)]
pub struct Reader<'a> {
    unread: &'a [[u8; WORD]],
    filled: bool,
}

impl<'a> Reader<'a> {
    /// Reads the whole of the memory that a [`Recorder`] had.
    pub fn new(buffer: &'a [u8]) -> Self {
        let (reserved, records) = match buffer.as_chunks().0 {
            [reserved, records @ ..] => (u64::from_le_bytes(*reserved) as usize, records),
            [] => (0, &[][..]),
        };
        Self {
            unread: records.get(..reserved).unwrap_or(records),
            filled: reserved > records.len(),
        }
    }

    /// Whether the program went on after the buffer was full.
    pub fn filled(&self) -> bool {
        self.filled
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Result<(Origin, Event<'a>), Damaged>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let first = u64::from_le_bytes(*self.unread.split_off_first()?);
            let words = ((first & !COMMITTED) as usize).div_ceil(WORD);
            let record = match self.unread.split_off(..words) {
                // A record that was only reserved is all zero, and is skipped word by word.
                Some(_) if first & COMMITTED == 0 => continue,
                Some(rest) => postcard::from_bytes(rest.as_flattened()).ok(),
                None => None,
            };
            if record.is_none() {
                self.unread = &[];
            }
            return Some(record.ok_or(Damaged));
        }
    }
}

/// Something other than a [`Recorder`] wrote to the buffer. Nothing after this can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged;

impl fmt::Display for Damaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the trace buffer was overwritten")
    }
}

impl core::error::Error for Damaged {}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use super::*;

    fn origin(core: u8) -> Origin {
        Origin { time: u64::MAX, core, m: Some(9_999), p: None }
    }

    fn buffer(words: usize) -> Vec<AtomicU64> {
        (0..words).map(|_| AtomicU64::new(0)).collect()
    }

    fn bytes(buffer: &[AtomicU64]) -> Vec<u8> {
        let words = buffer.iter().map(|word| word.load(Relaxed));
        words.flat_map(u64::to_le_bytes).collect()
    }

    fn events(bytes: &[u8]) -> Vec<Event<'_>> {
        Reader::new(bytes).map(|read| read.unwrap().1).collect()
    }

    fn create(name: &str) -> Event<'_> {
        Event::Create {
            g: u64::MAX,
            parent: 0,
            name,
            file: "dir/ü.rs",
            line: 7,
            callers: Default::default(),
        }
    }

    #[test]
    fn records_of_every_length_come_back() {
        let buffer = buffer(1000);
        let name = "a\0cdefghijklmnopqrstuvwxyz";
        let written: Vec<_> =
            (0..name.len()).map(|end| (origin(end as u8), create(&name[..end]))).collect();
        for (origin, event) in &written {
            Recorder::new(&buffer).record(*origin, event);
        }
        let bytes = bytes(&buffer);
        assert!(!Reader::new(&bytes).filled());
        assert_eq!(Reader::new(&bytes).collect::<Result<_, _>>(), Ok(written));
    }

    #[test]
    fn a_small_event_does_not_follow_one_that_was_lost() {
        let buffer = buffer(12);
        let recorder = Recorder::new(&buffer);
        recorder.record(origin(0), &Event::CoreEnter);
        recorder.record(origin(0), &create(&"x".repeat(100)));
        recorder.record(origin(0), &Event::CoreLeave);
        let bytes = bytes(&buffer);
        assert!(Reader::new(&bytes).filled());
        assert_eq!(events(&bytes), [Event::CoreEnter]);
    }

    #[test]
    fn records_that_a_stopped_core_left_are_skipped() {
        let buffer = buffer(100);
        let recorder = Recorder::new(&buffer);
        recorder.record(origin(0), &create("half written"));
        buffer[1].fetch_and(!COMMITTED, Relaxed);
        buffer[0].fetch_add(3, Relaxed);
        recorder.record(origin(1), &Event::Exit { g: 5 });
        assert_eq!(events(&bytes(&buffer)), [Event::Exit { g: 5 }]);
    }

    #[test]
    fn a_stray_write_is_reported_once() {
        for word in [1, 3] {
            let buffer = buffer(100);
            Recorder::new(&buffer).record(origin(0), &Event::CoreEnter);
            Recorder::new(&buffer).record(origin(0), &Event::CoreLeave);
            buffer[word].store(u64::MAX, Relaxed);
            let bytes = bytes(&buffer);
            assert_eq!(Reader::new(&bytes).collect::<Vec<_>>(), [Err(Damaged)]);
        }
    }

    #[test]
    fn threads_fill_the_buffer_and_each_leaves_no_gap() {
        let buffer = buffer(200_000);
        let recorder = Recorder::new(&buffer);
        std::thread::scope(|scope| {
            for core in 0..4 {
                scope.spawn(move || {
                    (0..50_000).for_each(|g| recorder.record(origin(core), &Event::Exit { g }));
                });
            }
        });
        let bytes = bytes(&buffer);
        assert!(Reader::new(&bytes).filled());
        let mut next = [0; 4];
        for (origin, event) in Reader::new(&bytes).map(Result::unwrap) {
            let g = &mut next[usize::from(origin.core)];
            assert_eq!(event, Event::Exit { g: *g });
            *g += 1;
        }
        assert!(next.iter().sum::<u64>() >= 49_999);
    }
}
