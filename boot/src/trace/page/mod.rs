//! Writes a recording as one web page that needs nothing else. `data.js` reads what this packs.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use burrow_abi::trace::{Event, Origin, Queue, Stack, WaitReason};

use super::encode::{Table, gzip, put};
use super::recording::Recording;
use crate::output::Kind;

pub const KIND: Kind = Kind {
    name: "a page from --trace",
    recognises: |file| String::from_utf8_lossy(file.buffer()).contains("<title>Burrow trace"),
};

/// The scripts share one scope, and each uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("data.js"),
    include_str!("locks.js"),
    include_str!("history.js"),
    include_str!("times.js"),
    include_str!("colours.js"),
    include_str!("words.js"),
    include_str!("search.js"),
    include_str!("viewport.js"),
    include_str!("timeline.js"),
    include_str!("panels.js"),
    include_str!("main.js"),
);

/// The contents of a `.html` file.
pub fn render(recording: &Recording) -> Vec<u8> {
    let title: String = recording
        .title
        .chars()
        .map(|it| {
            if it.is_alphanumeric() || " ,-_".contains(it) {
                it.into()
            } else {
                format!("&#{};", u32::from(it))
            }
        })
        .collect();
    // The guest's text reaches the page only inside base64, where it cannot be taken for markup.
    include_str!("page.html")
        .replace("<!-- TITLE -->", &title)
        .replace("/* STYLE */", include_str!("page.css"))
        .replace("/* SCRIPT */", SCRIPT)
        .replace("<!-- DATA -->", &BASE64_STANDARD.encode(pack(recording)))
        .into_bytes()
}

/// A line of JSON with the tables, then a row of numbers for each event, all gzipped.
fn pack(recording: &Recording) -> Vec<u8> {
    let mut packer = Packer::default();
    for (origin, event) in recording.events() {
        packer.add(recording, origin, event);
    }
    let cause = recording.cause.as_ref().map(|cause| {
        let (g, place) = (packer.goroutine(cause.g), packer.place(recording, cause.stack));
        serde_json::json!({"headline": cause.headline, "g": g, "place": place})
    });
    let tables = serde_json::json!({
        "length": recording.length,
        "cutShort": recording.cut_short,
        "cause": cause,
        "places": packer.places.into_values(),
        "texts": packer.texts.into_values(),
        "kinds": packer.kinds.into_values(),
        "sites": packer.sites.into_values(),
        "ids": packer.goroutines.into_values(),
    });
    gzip(&[format!("{tables}\n").as_bytes(), &packer.rows])
}

#[derive(Default)]
struct Packer<'a> {
    rows: Vec<u8>,
    time: u64,
    /// An event's name, and the name of its variety.
    kinds: Table<(&'static str, String)>,
    /// A goroutine's name, and the file and line that spawned it.
    sites: Table<(&'a str, &'a str, u32)>,
    /// A function of the program, and the file and line that it is at.
    places: Table<(&'a str, &'a str, u32)>,
    /// What was printed, and the messages of panics.
    texts: Table<Cow<'a, str>>,
    /// The addresses of locks and channels.
    objects: Table<u64>,
    /// Ids have gaps, so the page knows goroutines by their place in this table.
    goroutines: Table<u64>,
}

impl<'a> Packer<'a> {
    fn add(&mut self, recording: &'a Recording<'a>, origin: Origin, event: Event<'a>) {
        let plain = String::new;
        let (name, variety, g, [a, b]) = match event {
            Event::Procs { count } => ("Procs", plain(), 0, [count.into(), 0]),
            Event::CoreEnter => ("CoreEnter", plain(), 0, [0, 0]),
            Event::CoreLeave => ("CoreLeave", plain(), 0, [0, 0]),
            Event::Wake { m, p } => ("Wake", plain(), 0, [p.into(), m.into()]),
            Event::ProcStart { p } => ("ProcStart", plain(), 0, [p.into(), 0]),
            Event::ProcStop { p, m, why } => {
                ("ProcStop", format!("{why:?}"), 0, [p.into(), m.into()])
            }
            Event::Create { g, parent, name, file, line, .. } => {
                let details = [self.goroutine(parent), self.sites.id((name, file, line))];
                ("Create", plain(), g, details)
            }
            Event::Name { g, .. } => ("Name", plain(), g, [0, 0]),
            Event::Enqueue { g, queue } => {
                let (variety, p) = match queue {
                    Queue::Next(p) => ("Next", p),
                    Queue::Local(p) => ("Local", p),
                    Queue::Global => ("Global", 0),
                    Queue::GlobalFront => ("GlobalFront", 0),
                    Queue::Policy => ("Policy", 0),
                };
                ("Enqueue", variety.into(), g, [p.into(), 0])
            }
            Event::Overflow { count } => ("Overflow", plain(), 0, [0, count.into()]),
            Event::Steal { victim, count } => ("Steal", plain(), 0, [victim.into(), count.into()]),
            Event::Run { g, from } => ("Run", format!("{from:?}"), g, [0, 0]),
            Event::Stop { g, why } => ("Stop", format!("{why:?}"), g, [0, 0]),
            Event::Park { g, reason, on, stack } => {
                let on =
                    if reason == WaitReason::Join { self.goroutine(on) } else { self.object(on) };
                ("Park", reason.text().into(), g, [on, self.place(recording, stack)])
            }
            Event::Use { g, operation, on, stack } => (
                "Use",
                format!("{operation:?}"),
                g,
                [self.object(on), self.place(recording, stack)],
            ),
            Event::Print { g, text, stack } => {
                let text = self.texts.id(String::from_utf8_lossy(text));
                ("Print", plain(), g, [text, self.place(recording, stack)])
            }
            Event::Panic { g, message, stack } => {
                ("Panic", plain(), g, [self.texts.id(message.into()), self.place(recording, stack)])
            }
            Event::Ready { g, by } => ("Ready", plain(), g, [self.goroutine(by), 0]),
            Event::Exit { g } => ("Exit", plain(), g, [0, 0]),
            Event::SyscallEnter { g } => ("SyscallEnter", plain(), g, [0, 0]),
            Event::SyscallExit { g, how } => ("SyscallExit", format!("{how:?}"), g, [0, 0]),
            Event::End { status } => ("End", plain(), 0, [status.into(), 0]),
            Event::Sample { .. } | Event::Cause { .. } => {
                unreachable!("they are not among the events")
            }
        };
        let row = [
            self.kinds.id((name, variety)),
            origin.time - self.time,
            origin.core.into(),
            origin.m.map_or(0, |m| u64::from(m) + 1),
            origin.p.map_or(0, |p| u64::from(p) + 1),
            self.goroutine(g),
            a,
            b,
        ];
        put(&mut self.rows, &row);
        self.time = origin.time;
    }

    fn place(&mut self, recording: &'a Recording<'a>, stack: Stack<'a>) -> u64 {
        recording.line(stack).map_or(0, |it| self.places.id((&it.function, &it.file, it.line)))
    }

    fn object(&mut self, address: u64) -> u64 {
        if address == 0 { 0 } else { self.objects.id(address) }
    }

    fn goroutine(&mut self, id: u64) -> u64 {
        if id == 0 { 0 } else { self.goroutines.id(id) }
    }
}
