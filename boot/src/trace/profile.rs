//! The samples of a recording, as a flame graph and in pprof's format.

use std::io::Read;

use burrow_abi::trace::SAMPLE_PERIOD;
use flate2::read::GzDecoder;
use inferno::flamegraph;

use super::encode::{Table, gzip, put};
use super::recording::Recording;
use crate::backtrace::{Frame, Owner};
use crate::output::Kind;

const TITLE: &str = "Burrow profile";

pub const FLAME_GRAPH: Kind = Kind {
    name: "a flame graph from --profile",
    recognises: |file| String::from_utf8_lossy(file.buffer()).contains(TITLE),
};
pub const PPROF: Kind = Kind {
    name: "a profile from --profile",
    recognises: |file| {
        let mut start = [0; 32];
        GzDecoder::new(file).read_exact(&mut start).is_ok()
            && String::from_utf8_lossy(&start).contains(TITLE)
    },
};

/// A function, and the file and line that it is at.
type Call<'a> = (&'a str, &'a str, u32);

/// Each stack, innermost call first, with its number of samples.
fn stacks<'a>(recording: &'a Recording) -> impl Iterator<Item = (Vec<Call<'a>>, u64)> {
    recording.samples.iter().map(|(&stack, &count)| {
        let calls =
            trim(recording.frames(stack)).iter().map(|it| (&*it.function, &*it.file, it.line));
        (if stack.0.is_empty() { vec![("the scheduler", "", 0)] } else { calls.collect() }, count)
    })
}

/// Leaves out the interrupt that took the sample, and whatever has started the program's function.
fn trim(frames: &[Frame]) -> &[Frame] {
    let after = |name| frames.iter().position(|it| it.function.ends_with(name)).map(|at| at + 1);
    // The first is called by the interrupt's stub. The second serves one that came with preemption off.
    let start = after("trap::interrupted").map(|stub| stub + 1).or(after("cpu::serve_deferred"));
    let frames = frames.get(start.unwrap_or(0)..).unwrap_or(frames);
    frames.iter().rposition(|it| it.owner == Owner::Program).map_or(frames, |last| &frames[..=last])
}

/// The contents of a `.svg` file.
pub fn flame_graph(recording: &Recording) -> Vec<u8> {
    let line = |(calls, count): (Vec<Call>, _)| {
        // A semicolon parts the calls, and the name of an array has one.
        let names: Vec<_> = calls.iter().rev().map(|call| call.0.replace(';', ",")).collect();
        format!("{} {count}", names.join(";"))
    };
    let lines: Vec<_> = stacks(recording).map(line).collect();
    let mut options = flamegraph::Options::default();
    options.title = format!("{TITLE}: {}", recording.title);
    options.notes = TITLE.into();
    options.deterministic = true;
    let mut svg = Vec::new();
    // With no samples this fails, and leaves a picture that says so.
    _ = flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg);
    svg
}

/// The contents of a `.pprof` file. The numbers of the fields are those of pprof's `profile.proto`.
pub fn pprof(recording: &Recording) -> Vec<u8> {
    let (mut strings, mut calls) = (Table::default(), Table::default());
    strings.id(TITLE);
    let mut body = Message::default();
    let mut unit =
        |kind, unit| Message::default().number(1, strings.id(kind)).number(2, strings.id(unit));
    let (count, time) = (unit("samples", "count"), unit("cpu", "nanoseconds"));
    body = body.bytes(1, &count.0).bytes(1, &time.0).bytes(11, &time.0).number(12, SAMPLE_PERIOD);
    for (stack, count) in stacks(recording) {
        let sample =
            stack.into_iter().fold(Message::default(), |it, call| it.number(1, calls.id(call)));
        body = body.bytes(2, &sample.number(2, count).number(2, count * SAMPLE_PERIOD).0);
    }
    // Each call is a location with a function of its own. pprof merges functions by name.
    for (id, (function, file, line)) in (1..).zip(calls.into_values()) {
        let line = Message::default().number(1, id).number(2, line.into());
        body = body.bytes(4, &Message::default().number(1, id).bytes(4, &line.0).0);
        let function = Message::default().number(1, id).number(2, strings.id(function));
        body = body.bytes(5, &function.number(4, strings.id(file)).0);
    }
    let strings = [""].into_iter().chain(strings.into_values());
    let head = strings.fold(Message::default(), |it, text| it.bytes(6, text.as_bytes()));
    gzip(&[&head.0, &body.0])
}

/// A protocol buffer.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, field: u64, value: u64) -> Self {
        put(&mut self.0, &[field << 3, value]);
        self
    }

    fn bytes(mut self, field: u64, value: &[u8]) -> Self {
        put(&mut self.0, &[field << 3 | 2, value.len() as u64]);
        self.0.extend(value);
        self
    }
}
