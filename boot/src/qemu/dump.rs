//! Asks a running kernel to show its goroutines and exit. The request is a non-maskable
//! interrupt, so it gets through even to a core that spins with interrupts off.

use std::{
    io::Write,
    os::unix::net::UnixStream,
    process::Command,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;

/// How long a kernel may take to begin its dump, and then over each line of it.
const PATIENCE: Duration = Duration::from_secs(5);

/// When the kernel last showed that it can answer: by starting, or by sending a backtrace.
#[derive(Clone, Default)]
pub struct Pulse(Arc<Mutex<Option<Instant>>>);

impl Pulse {
    pub fn beat(&self) {
        *self.0.lock().expect("no holder panics") = Some(Instant::now());
    }

    fn last(&self) -> Option<Instant> {
        *self.0.lock().expect("no holder panics")
    }
}

/// The means to ask one guest for a dump.
pub struct Dump {
    /// QEMU's machine protocol. The socket has no name, so no one else can reach it.
    monitor: UnixStream,
    asked: Option<Instant>,
    pub pulse: Pulse,
}

impl Dump {
    pub fn attach(qemu: &mut Command) -> Result<Self> {
        let (monitor, theirs) = UnixStream::pair()?;
        super::attach_socket(qemu, "id=dump", theirs.into());
        qemu.args(["-mon", "chardev=dump,mode=control"]);
        Ok(Self { monitor, asked: None, pulse: Pulse::default() })
    }

    /// Asks, the first time. Returns whether an answer is still worth waiting for.
    pub(super) fn pursue(&mut self) -> bool {
        let Some(pulse) = self.pulse.last() else {
            return false;
        };
        let asked = *self.asked.get_or_insert_with(|| {
            let request = br#"{"execute":"qmp_capabilities"} {"execute":"inject-nmi"}"#;
            // This fails only if QEMU has ended.
            let _ = self.monitor.write_all(request);
            Instant::now()
        });
        asked.max(pulse).elapsed() < PATIENCE
    }
}
