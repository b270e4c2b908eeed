//! Boots a compiled program and follows it to its end: one alone, or many side by side.

use std::{
    collections::BTreeMap,
    num::NonZero,
    process::ExitStatus,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use burrow_abi::{
    boot::Entry,
    wire::{EXIT_FAILURE, EXIT_SUCCESS},
};

use crate::{
    backtrace::Printer,
    compile::Executable,
    console::{Console, Report, Streams, Transcript},
    folders::{Folder, Service},
    gdb, image,
    qemu::{self, Clock, Control, Ending, Guest, Machine, Stop},
    signals::Deferral,
    trace::Capture,
};

/// One boot of a program.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub executable: &'a Executable,
    pub machine: &'a Machine,
    /// The boot record.
    pub record: &'a str,
    /// Whether backtraces have the kernel's own frames.
    pub shows_runtime: bool,
    pub folders: &'a [Folder],
    pub timeout: Option<Duration>,
    /// Whether to show what the firmware writes.
    pub verbose: bool,
    pub waits_for_gdb: bool,
    pub capture: Option<&'a Capture<'a>>,
    /// Is set if goroutines outlive `main` or a test, under `--leaks` or `--chaos`.
    pub has_leaked: Option<&'a AtomicBool>,
    /// Says when nobody needs the result any more.
    pub is_moot: &'a (dyn Fn() -> bool + Sync),
}

/// How a program ended.
pub enum Finish {
    Status(u8),
    Stopped(Stop),
    /// It reported no status that can be trusted. This says what happened.
    Died(String),
}

impl<'a> Launch<'a> {
    pub fn new(executable: &'a Executable, machine: &'a Machine, record: &'a str) -> Self {
        Self {
            executable,
            machine,
            record,
            shows_runtime: false,
            folders: &[],
            timeout: None,
            verbose: false,
            waits_for_gdb: false,
            capture: None,
            has_leaked: None,
            is_moot: &|| false,
        }
    }

    pub fn run(&self, streams: Streams) -> Result<Finish> {
        let is_held = self.machine.network.is_open();
        let mut record = self.record.to_owned();
        record.extend(is_held.then(|| Entry::Held.to_string()));
        record.extend(self.folders.iter().map(|folder| Entry::Folder(&folder.at).to_string()));
        record.extend(self.capture.map(Capture::entries));
        let image = image::temporary(self.machine.boot, self.executable, &record)?;

        let mut qemu = self.machine.command()?;
        self.machine.attach_image(&mut qemu, &image)?;
        let shared = qemu::ConsoleMemory::attach(&mut qemu)?;
        self.capture.map_or(Ok(()), |capture| capture.attach(&mut qemu))?;
        let symbols = self.executable.with_symbols();
        let _debugger = self.waits_for_gdb.then(|| gdb::attach(&mut qemu, &symbols)).transpose()?;
        let is_seeded = matches!(self.machine.clock, Clock::Virtual);
        let service = Service::attach(&mut qemu, self.folders, is_seeded)?;
        let monitor = qemu::attach_monitor(&mut qemu)?;

        let started = Instant::now();
        let mut guest = Guest::start(qemu)?;
        let control = Control::new(&mut guest, monitor, shared, &self.machine.network);
        service.into_iter().for_each(|service| service.start(control.clone()));
        let console = Console {
            streams: streams.clone(),
            verbose: self.verbose,
            image: Some(image),
            backtraces: Printer::new(symbols, self.shows_runtime),
            control: control.clone(),
        };
        let reason_to_stop = || {
            if streams.wants_dump() {
                control.ask_for_dump();
            }
            let is_late =
                self.timeout.is_some_and(|it| started.elapsed() >= it) || streams.is_late();
            (self.is_moot)().then_some(Stop::Moot).or(is_late.then_some(Stop::TimedOut))
        };
        match guest.watch(reason_to_stop, |output| console.relay(output))? {
            Ending::Exited(qemu, report) => {
                self.has_leaked.inspect(|flag| _ = flag.fetch_or(report.has_leaked, Relaxed));
                finish(qemu, &report)
            }
            Ending::Stopped(stop) => {
                self.capture.inspect(|capture| capture.note_stop(stop));
                Ok(Finish::Stopped(stop))
            }
        }
    }

    /// Runs with no input, and returns all that the guest wrote.
    pub fn transcribe(&self) -> Result<(Finish, Transcript)> {
        let transcript = Arc::new(Mutex::new(Transcript::default()));
        let finish = self.run(Streams::Watched(transcript.clone()))?;
        Ok((finish, std::mem::take(&mut transcript.lock().expect("no holder panics"))))
    }
}

/// The program's status counts only if QEMU agrees on it, or was told to quit.
fn finish(qemu: ExitStatus, report: &Report) -> Result<Finish> {
    let exit_code =
        |status| 2 * i32::from(if status == 0 { EXIT_SUCCESS } else { EXIT_FAILURE }) + 1;
    Ok(Finish::Died(match (report.status, qemu.code()) {
        (Some(status), Some(code)) if code == exit_code(status) || report.was_released => {
            return Ok(Finish::Status(status));
        }
        (Some(status), _) => {
            format!("the guest reported status {status}, but QEMU ended with {qemu}")
        }
        // Under -no-reboot, a reset ends QEMU with 0.
        (None, Some(0)) if report.kernel_started => {
            "the guest died without reporting a status: a triple fault, reset or power-off".into()
        }
        (None, Some(0)) => {
            "the guest reset before the kernel started, most likely for lack of --memory".into()
        }
        (None, code)
            if report.kernel_started
                || code == Some(exit_code(0))
                || code == Some(exit_code(1)) =>
        {
            format!("the guest reported no status, and QEMU ended with {qemu}")
        }
        (None, _) => bail!("QEMU failed ({qemu})"),
    }))
}

/// How many guests the host can run at once.
pub fn host_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Does `work` for each job, `width` at a time, and `report`s the results in the jobs' order. After
/// an error, the jobs that have begun are the last.
pub fn side_by_side<J, R: Send>(
    jobs: impl Iterator<Item = J> + Send,
    width: usize,
    work: impl Fn(J) -> Result<R> + Sync,
    mut report: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    let deferral = Deferral::begin();
    let jobs = Mutex::new(jobs.enumerate());
    let next = || jobs.lock().expect("no holder panics").next();
    let worker = |results: mpsc::Sender<_>| {
        while let Some((index, job)) = next() {
            // A signal explains whatever else has happened.
            let result = deferral.check().and_then(|()| work(job));
            if results.send((index, deferral.check().and(result))).is_err() {
                break;
            }
        }
    };
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, width) {
            scope.spawn(|| worker(sender));
        }
        let (mut early, mut reported) = (BTreeMap::new(), 0);
        for (index, result) in results {
            early.insert(index, result?);
            while let Some(result) = early.remove(&reported) {
                report(result)?;
                reported += 1;
            }
        }
        Ok(())
    })
}
