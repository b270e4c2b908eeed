//! Tells a recording in the terms of Go's execution trace, for `go tool trace`.
//!
//! Go's reader checks each event against the state of its G, M and P. Burrow does a few things
//! without a P for which Go needs one: it can spawn from an interrupt, and spawn or park inside a
//! blocking call. Those events borrow [`SPARE_PROC`] for an instant.

mod wire;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::mem;

use burrow_abi::MAX_PROCS;
use burrow_abi::trace::{Event, Origin, Release, Return, Stop, WaitReason};
pub use wire::KIND;

use super::recording::Recording;
use crate::backtrace::without_plumbing;
use wire::{Code, NONE, Writer};

/// A P that no program has.
const SPARE_PROC: u16 = MAX_PROCS as u16;
/// The thread for what sysmon and interrupts do. It is past the id of any M.
const RUNTIME_THREAD: u64 = 1 << 32;
const PROC_IDLE: u64 = 2;

/// The contents of a `.trace` file.
pub fn render(recording: &Recording) -> Vec<u8> {
    let mut translator = Translator::default();
    let mut stacks = HashMap::new();
    for (origin, event) in recording.events() {
        let Event::Park { stack, .. } = event else {
            translator.translate(origin, event, NONE);
            continue;
        };
        let stack = *stacks.entry(stack).or_insert_with(|| {
            let frames = without_plumbing(recording.frames(stack).to_vec());
            translator.writer.stack(frames.iter().map(|it| (&*it.function, &*it.file, it.line)))
        });
        translator.translate(origin, event, stack);
    }
    if let Some(why) = recording.cut_short {
        translator.log_anywhere("trace", why);
    }
    translator.writer.finish()
}

/// Follows the state that Go's reader will be in.
#[derive(Default)]
struct Translator {
    writer: Writer,
    threads: BTreeMap<u64, Thread>,
    /// The last sequence number of each P that has been declared.
    procs: HashMap<u16, u64>,
    goroutines: HashMap<u64, Goroutine>,
}

#[derive(Default)]
struct Thread {
    p: Option<u16>,
    doing: Doing,
    /// Go takes notes only from a running goroutine, so these wait for one.
    notes: Vec<(Code, Vec<u64>)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Doing {
    #[default]
    Scheduling,
    Running,
    /// In a blocking call, with the P that it began on.
    Calling,
    /// In a blocking call, and that P has gone.
    CallingAlone,
}

#[derive(Default)]
struct Goroutine {
    sequence: u64,
    /// Its name and where it was spawned. It stands for its stack, except in a park.
    stack: u64,
}

impl Translator {
    /// `stack` is that of a park.
    fn translate(&mut self, origin: Origin, event: Event, stack: u64) {
        self.writer.advance_to(origin.time);
        let m = origin.m.map_or(RUNTIME_THREAD, u64::from);
        match event {
            Event::Procs { count } => {
                (0..count).for_each(|p| self.declare_proc(m, p));
                self.note(m, Code::ProcsChange, vec![count.into(), NONE]);
            }
            Event::ProcStart { p } => self.start_proc(m, p),
            Event::ProcStop { p, m, why } => self.stop_proc(m.into(), p, why),
            Event::Create { g, parent, name, file, line, .. } => {
                // Go groups goroutines by function, so unnamed ones go by where they were spawned.
                let stack = match name {
                    "" => self.writer.stack([(&*format!("{file}:{line}"), file, line)]),
                    _ => self.writer.stack([(name, file, line)]),
                };
                self.create(m, g, parent, stack);
            }
            Event::Run { g, .. } => self.start(m, g),
            Event::Stop { g, why } => {
                let arguments = [self.writer.string(stop_text(why)), self.goroutine(g).stack];
                self.leave(m, g, Code::GoStop, &arguments);
            }
            Event::Park { g, reason, .. } => {
                let arguments = [self.writer.string(block_text(reason)), stack];
                self.leave(m, g, Code::GoBlock, &arguments);
            }
            Event::Exit { g } => {
                self.leave(m, g, Code::GoDestroy, &[]);
                self.goroutines.remove(&g);
            }
            Event::Ready { g, by } => {
                let m = self.actor(m, by);
                let sequence = self.next_goroutine_sequence(g);
                self.writer.event(m, Code::GoUnblock, &[g, sequence, NONE]);
            }
            Event::SyscallEnter { g } => self.with_proc(m, |this, p| {
                let arguments = [this.next_proc_sequence(p), this.goroutine(g).stack];
                this.writer.event(m, Code::GoSyscallBegin, &arguments);
                this.thread(m).doing = Doing::Calling;
            }),
            Event::SyscallExit { g, how } => match how {
                Return::Queued => self.end_call_blocked(m),
                _ => self.with_proc(m, |this, _| this.end_call(m, g)),
            },
            Event::Steal { victim, count } => {
                self.log(m, "steal", &format!("took {count} from P{victim}"));
            }
            Event::Overflow { count } => {
                self.log(m, "overflow", &format!("moved {count} to the global queue"));
            }
            Event::Print { text, .. } => self.log(m, "print", &String::from_utf8_lossy(text)),
            Event::Panic { message, .. } => self.log(m, "panic", message),
            Event::Name { .. } | Event::Use { .. } | Event::Sample { .. } | Event::Cause { .. } => {
            }
            Event::End { .. } => self.log_anywhere("trace", "The program ends."),
            // Go's format has neither cores nor queues.
            Event::CoreEnter | Event::CoreLeave | Event::Wake { .. } | Event::Enqueue { .. } => {}
        }
        self.write_notes(m);
    }

    fn thread(&mut self, m: u64) -> &mut Thread {
        self.threads.entry(m).or_default()
    }

    fn goroutine(&mut self, g: u64) -> &mut Goroutine {
        self.goroutines.entry(g).or_default()
    }

    fn next_goroutine_sequence(&mut self, g: u64) -> u64 {
        let goroutine = self.goroutine(g);
        goroutine.sequence += 1;
        goroutine.sequence
    }

    fn next_proc_sequence(&mut self, p: u16) -> u64 {
        let sequence = self.procs.entry(p).or_default();
        *sequence += 1;
        *sequence
    }

    fn declare_proc(&mut self, m: u64, p: u16) {
        if let Entry::Vacant(new) = self.procs.entry(p) {
            new.insert(0);
            let arguments = [p.into(), PROC_IDLE];
            self.writer.event(m, Code::ProcStatus, &arguments);
        }
    }

    fn start_proc(&mut self, m: u64, p: u16) {
        let arguments = [p.into(), self.next_proc_sequence(p)];
        self.writer.event(m, Code::ProcStart, &arguments);
        self.thread(m).p = Some(p);
    }

    fn stop_proc(&mut self, m: u64, p: u16, why: Release) {
        if why == Release::Removed && self.thread(m).p != Some(p) {
            // The M had not begun to use it.
            return;
        }
        if why == Release::Retaken {
            let arguments = [p.into(), self.next_proc_sequence(p), m];
            self.writer.event(RUNTIME_THREAD, Code::ProcSteal, &arguments);
        } else {
            self.writer.event(m, Code::ProcStop, &[]);
        }
        let thread = self.thread(m);
        thread.p = None;
        if thread.doing == Doing::Calling {
            thread.doing = Doing::CallingAlone;
        }
    }

    /// Runs `write` while `m` has a P: its own, or else the spare.
    fn with_proc(&mut self, m: u64, write: impl FnOnce(&mut Self, u16)) {
        if let Some(p) = self.thread(m).p {
            return write(self, p);
        }
        self.declare_proc(m, SPARE_PROC);
        self.start_proc(m, SPARE_PROC);
        write(self, SPARE_PROC);
        self.stop_proc(m, SPARE_PROC, Release::Idle);
    }

    /// The thread for an event that goroutine `by` caused on `m`. Go credits whichever goroutine is
    /// on the thread, so what an interrupt does while one is there must go elsewhere.
    fn actor(&mut self, m: u64, by: u64) -> u64 {
        if by == 0 && self.thread(m).doing != Doing::Scheduling { RUNTIME_THREAD } else { m }
    }

    fn create(&mut self, m: u64, g: u64, parent: u64, stack: u64) {
        self.goroutine(g).stack = stack;
        let m = match self.thread(m).doing {
            // Go does not let a goroutine spawn from inside a call.
            Doing::Calling | Doing::CallingAlone => RUNTIME_THREAD,
            Doing::Scheduling | Doing::Running => self.actor(m, parent),
        };
        self.with_proc(m, |this, _| {
            this.writer.event(m, Code::GoCreate, &[g, stack, NONE]);
        });
    }

    fn start(&mut self, m: u64, g: u64) {
        self.with_proc(m, |this, _| {
            let arguments = [g, this.next_goroutine_sequence(g)];
            this.writer.event(m, Code::GoStart, &arguments);
            this.thread(m).doing = Doing::Running;
        });
    }

    /// Takes `g` off `m` with the event `code`, which Go allows only outside a call.
    fn leave(&mut self, m: u64, g: u64, code: Code, arguments: &[u64]) {
        self.with_proc(m, |this, _| {
            this.end_call(m, g);
            this.writer.event(m, code, arguments);
            this.thread(m).doing = Doing::Scheduling;
        });
    }

    /// Makes `g` run again if it is in a call.
    fn end_call(&mut self, m: u64, g: u64) {
        match self.thread(m).doing {
            Doing::Calling => {
                self.writer.event(m, Code::GoSyscallEnd, &[]);
                self.thread(m).doing = Doing::Running;
            }
            Doing::CallingAlone => {
                self.end_call_blocked(m);
                self.start(m, g);
            }
            Doing::Scheduling | Doing::Running => {}
        }
    }

    fn end_call_blocked(&mut self, m: u64) {
        self.writer.event(m, Code::GoSyscallEndBlocked, &[]);
        self.thread(m).doing = Doing::Scheduling;
    }

    fn note(&mut self, m: u64, code: Code, arguments: Vec<u64>) {
        self.thread(m).notes.push((code, arguments));
    }

    fn log(&mut self, m: u64, category: &str, message: &str) {
        let [category, message] = [category, message].map(|text| self.writer.string(text));
        self.note(m, Code::UserLog, vec![NONE, category, message, NONE]);
    }

    /// Logs from a goroutine that is running now, if there is one.
    fn log_anywhere(&mut self, category: &str, message: &str) {
        if let Some((&m, _)) = self.threads.iter().find(|(_, thread)| thread.takes_notes()) {
            self.log(m, category, message);
            self.write_notes(m);
        }
    }

    fn write_notes(&mut self, m: u64) {
        if self.thread(m).takes_notes() {
            for (code, arguments) in mem::take(&mut self.thread(m).notes) {
                self.writer.event(m, code, &arguments);
            }
        }
    }
}

impl Thread {
    fn takes_notes(&self) -> bool {
        self.doing == Doing::Running && self.p.is_some()
    }
}

fn stop_text(why: Stop) -> &'static str {
    match why {
        Stop::Yielded => "runtime.Gosched",
        Stop::Preempted | Stop::Displaced | Stop::LostProc => "preempted",
    }
}

/// Go's tools sort waits into their profiles by these words, which are not those of its dumps.
fn block_text(reason: WaitReason) -> &'static str {
    use WaitReason::*;
    match reason {
        ChanReceive => "chan receive",
        ChanSend => "chan send",
        Select => "select",
        Sleep | Chaos => "sleep",
        Io => "network",
        Condvar => "sync.(*Cond).Wait",
        Mutex | RwLockRead | RwLockWrite | WaitGroup | Once | Join | Futex => "sync",
        ChanReceiveNil | ChanSendNil | SelectNoCases => "forever",
    }
}
