//! What the command knows of a running Burrow kernel, and the means to speak to it. The console's
//! relay and the guest's supervisor share it.

use std::{
    io::{self, Write},
    process::ChildStdin,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use burrow_abi::{
    shared_console::{Call, INPUT_BYTES},
    wire,
};
use rustix::process::Pid;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{ConsoleMemory, Guest, Network, monitor::Monitor, sockets::Sockets};

/// How long a kernel may take to begin its dump, and then over each line of it.
const DUMP_PATIENCE: Duration = Duration::from_secs(5);

pub struct Control {
    qemu: Pid,
    monitor: Monitor,
    /// The serial line into the guest.
    input: Mutex<ChildStdin>,
    pub(super) shared: Option<ConsoleMemory>,
    has_network: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When the kernel last showed that it can answer: by starting, or by sending a backtrace.
    pulse: Option<Instant>,
    dump_asked: Option<Instant>,
    takes_signal: bool,
    has_exited: bool,
}

/// How a request for a dump is going.
#[derive(PartialEq)]
pub(super) enum Dump {
    Coming,
    Over,
    Unanswered,
}

impl Control {
    /// Takes charge of `guest`.
    pub fn new(
        guest: &mut Guest,
        monitor: Monitor,
        shared: Option<ConsoleMemory>,
        network: &Network,
    ) -> Arc<Self> {
        let control = Arc::new(Self {
            qemu: Pid::from_child(&guest.child),
            monitor,
            input: Mutex::new(guest.child.stdin.take().expect("it is piped")),
            shared,
            has_network: network.is_open(),
            state: Mutex::default(),
        });
        guest.control = Some(control.clone());
        if !network.publish.is_empty() {
            let control = control.clone();
            thread::spawn(move || {
                if let Err(error) = control.sockets().lengthen_backlogs() {
                    eprintln!(
                        "burrow: cannot reach QEMU's sockets, so a burst of clients may stall: {error}. \
                         That takes Linux, and in a container --cap-add SYS_PTRACE"
                    );
                }
            });
        }
        control
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn sockets(&self) -> Sockets<'_> {
        Sockets { qemu: self.qemu, monitor: &self.monitor }
    }

    /// Sends `bytes` and then `tag`, with nothing in between.
    pub(super) fn send(&self, bytes: &[u8], tag: u8) -> io::Result<()> {
        let parts: Vec<_> = bytes.split(|&byte| byte == wire::ESCAPE).collect();
        let message = [&parts.join(&[wire::ESCAPE; 2][..]), &[wire::ESCAPE, tag][..]].concat();
        self.input.lock().expect("no holder panics").write_all(&message)
    }

    /// Answers a request for input with one `read` into `buffer`.
    pub fn answer(
        &self,
        buffer: &mut Vec<u8>,
        read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<()> {
        let shared = self.shared.as_ref().filter(|shared| shared.written() > 0);
        buffer.resize(if shared.is_some() { INPUT_BYTES } else { wire::MAX_INPUT }, 0);
        match (read(buffer), shared) {
            (Ok(count), Some(shared)) => {
                shared.put_input(&buffer[..count]);
                self.send(&[], wire::INPUT_SHARED)
            }
            (Ok(count), None) => self.send(&buffer[..count], wire::INPUT_DONE),
            (Err(error), _) => self.send(error.to_string().as_bytes(), wire::INPUT_FAILED),
        }
    }

    /// Has `answer` answer the guest's call on a folder, and with `interrupts` tells the guest so.
    pub fn answer_call(&self, answer: impl FnOnce(&mut Call), interrupts: bool) -> io::Result<()> {
        self.shared.as_ref().ok_or(io::ErrorKind::Unsupported)?.with_call(answer);
        if interrupts { self.send(&[], wire::CALL_DONE) } else { Ok(()) }
    }

    /// Asks the kernel to show its goroutines, and to go on.
    pub fn ask_for_dump(&self) {
        // This fails only if QEMU has ended.
        let _ = self.send(&[], wire::DUMP);
    }

    pub fn note_pulse(&self) {
        self.state().pulse = Some(Instant::now());
    }

    /// Makes the next SIGINT or SIGTERM go to the program. It has only one.
    pub fn grant_signal(&self) {
        self.state().takes_signal = true;
    }

    /// The tag that passes `signal` on, if the program has asked for that.
    pub(super) fn tag_for(&self, signal: i32) -> Option<u8> {
        let tag = match signal {
            SIGINT => wire::INTERRUPT,
            SIGTERM => wire::TERMINATE,
            _ => return None,
        };
        let state = self.state();
        (state.takes_signal && !state.has_exited).then_some(tag)
    }

    /// Asks the kernel, the first time, to show its goroutines and exit. The request is a
    /// non-maskable interrupt, so it gets through even to a core that spins with interrupts off.
    pub(super) fn pursue_dump(&self) -> Dump {
        let mut state = self.state();
        let Some(pulse) = state.pulse else { return Dump::Unanswered };
        if state.has_exited {
            return Dump::Over;
        }
        let asked = *state.dump_asked.get_or_insert_with(|| {
            self.monitor.tell("inject-nmi");
            Instant::now()
        });
        if asked.max(pulse).elapsed() < DUMP_PATIENCE { Dump::Coming } else { Dump::Unanswered }
    }

    /// The guest is about to reset the connection between these ports.
    pub fn abandon(&self, own: u16, peer: u16) {
        self.sockets().reset_unfinished(|ports, other| ports.contains(&own) && other == peer);
    }

    /// Call this before QEMU ends, so that no peer mistakes that for the end of its stream.
    pub(super) fn reset_peers(&self) {
        if self.has_network {
            self.sockets().reset_unfinished(|_, _| true);
        }
    }

    /// The program has reported its status. If its kernel is [held](burrow_abi::boot::Entry::Held),
    /// this ends QEMU once that has delivered what it can, and returns how many bytes it could not.
    pub fn release(&self) -> Option<Result<usize>> {
        self.state().has_exited = true;
        self.has_network.then(|| {
            let lost = self.sockets().drain();
            self.reset_peers();
            self.monitor.tell("quit");
            lost
        })
    }
}
