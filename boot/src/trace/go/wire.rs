//! The bytes of Go's execution trace, version 1.22. Go: `internal/trace/tracev2`.

use std::collections::BTreeMap;

use crate::trace::encode::{Table, put};

const HEADER: &[u8] = b"go 1.22 trace\0\0\0";

pub const KIND: crate::output::Kind = crate::output::Kind {
    name: "a Go trace from --trace",
    recognises: |file| file.buffer().starts_with(HEADER),
};
const MAX_BATCH_BYTES: usize = 64 << 10;
const MAX_STRING_BYTES: usize = 1024;
const MAX_FRAMES: usize = 128;
/// A trace may restart its tables and counters in a new generation. Ours never does.
const GENERATION: u64 = 1;
/// The thread that the batches of tables belong to.
const NO_THREAD: u64 = u64::MAX;
const TICKS_PER_SECOND: u64 = 1_000_000_000;

/// The id of no stack, or of no task.
pub const NONE: u64 = 0;

/// The kinds of entry that we write, with the arguments of those that are events.
#[derive(Clone, Copy)]
pub enum Code {
    Batch = 1,
    Stacks = 2,
    Stack = 3,
    Strings = 4,
    String = 5,
    Frequency = 8,
    /// count, stack
    ProcsChange = 9,
    /// p, its sequence number
    ProcStart = 10,
    ProcStop = 11,
    /// p, its sequence number, the M that loses it
    ProcSteal = 12,
    /// p, status
    ProcStatus = 13,
    /// g, its stack, the creator's stack
    GoCreate = 14,
    /// g, its sequence number
    GoStart = 16,
    GoDestroy = 17,
    /// reason, stack
    GoStop = 19,
    /// reason, stack
    GoBlock = 20,
    /// g, its sequence number, stack
    GoUnblock = 21,
    /// the P's sequence number, stack
    GoSyscallBegin = 22,
    GoSyscallEnd = 23,
    GoSyscallEndBlocked = 24,
    /// task, category, message, stack
    UserLog = 44,
}

/// A trace in the making.
#[derive(Default)]
pub struct Writer {
    threads: BTreeMap<u64, Batches>,
    strings: Table<String>,
    /// The function, file and line of each.
    frames: Table<[u64; 3]>,
    /// Each is four numbers for a frame: its id, and then those three.
    stacks: Table<Vec<u64>>,
    now: u64,
}

impl Writer {
    /// Sets the time of the next event, in nanoseconds.
    pub fn advance_to(&mut self, time: u64) {
        self.now = self.now.max(time);
    }

    /// Appends an event. Go merges the threads by time, so no two events share one.
    pub fn event(&mut self, thread: u64, code: Code, arguments: &[u64]) {
        self.now = self.now.saturating_add(1);
        let batches = self.threads.entry(thread).or_default();
        let mut entry = entry(code, &[self.now - batches.time]);
        put(&mut entry, arguments);
        batches.push(&[], &entry);
        batches.time = self.now;
    }

    /// The id of `text`, cut to the length that Go allows.
    pub fn string(&mut self, text: &str) -> u64 {
        let end = text.floor_char_boundary(MAX_STRING_BYTES);
        self.strings.id(text[..end].to_owned())
    }

    /// The id of a stack, from the function, file and line of each frame, innermost first.
    pub fn stack<'a>(&mut self, frames: impl IntoIterator<Item = (&'a str, &'a str, u32)>) -> u64 {
        let numbers = frames.into_iter().take(MAX_FRAMES).flat_map(|(function, file, line)| {
            let frame @ [function, file, line] =
                [self.string(function), self.string(file), line.into()];
            // Go tells frames apart by their address, so an id stands in for one.
            [self.frames.id(frame), function, file, line]
        });
        let numbers = numbers.collect();
        self.stacks.id(numbers)
    }

    /// The whole file.
    pub fn finish(self) -> Vec<u8> {
        let mut file = HEADER.to_vec();
        let mut frequency = Batches::default();
        frequency.push(&[], &entry(Code::Frequency, &[TICKS_PER_SECOND]));
        frequency.write(NO_THREAD, &mut file);

        let mut strings = Batches::default();
        for (id, text) in (1..).zip(self.strings.into_values()) {
            let mut entry = entry(Code::String, &[id, text.len() as u64]);
            entry.extend(text.as_bytes());
            strings.push(&[Code::Strings as u8], &entry);
        }
        strings.write(NO_THREAD, &mut file);

        let mut stacks = Batches::default();
        for (id, frames) in (1..).zip(self.stacks.into_values()) {
            let mut entry = entry(Code::Stack, &[id, frames.len() as u64 / 4]);
            put(&mut entry, &frames);
            stacks.push(&[Code::Stacks as u8], &entry);
        }
        stacks.write(NO_THREAD, &mut file);

        for (thread, batches) in self.threads {
            batches.write(thread, &mut file);
        }
        file
    }
}

fn entry(code: Code, numbers: &[u64]) -> Vec<u8> {
    let mut entry = vec![code as u8];
    put(&mut entry, numbers);
    entry
}

/// One thread's events, or one table, in pieces of the size that Go allows.
#[derive(Default)]
struct Batches {
    /// The time that each piece counts from, and its bytes.
    pieces: Vec<(u64, Vec<u8>)>,
    /// The time of the last event.
    time: u64,
}

impl Batches {
    /// Appends `entry`. If it opens a new piece, `heading` goes first.
    fn push(&mut self, heading: &[u8], entry: &[u8]) {
        match self.pieces.last_mut() {
            Some((_, bytes)) if bytes.len() + entry.len() <= MAX_BATCH_BYTES => bytes.extend(entry),
            _ => self.pieces.push((self.time, [heading, entry].concat())),
        }
    }

    fn write(self, thread: u64, file: &mut Vec<u8>) {
        for (time, bytes) in self.pieces {
            let length = bytes.len() as u64;
            file.extend(entry(Code::Batch, &[GENERATION, thread, time, length]));
            file.extend(bytes);
        }
    }
}
