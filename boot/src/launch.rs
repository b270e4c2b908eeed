//! Boots a compiled program and follows it to its end: one alone, or many side by side.

use std::{
    collections::BTreeMap,
    num::NonZero,
    process::{Command, ExitStatus},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

use anyhow::{Result, bail};
use burrow_abi::wire::{EXIT_FAILURE, EXIT_SUCCESS};
use tempfile::NamedTempFile;

use crate::{
    backtrace::Printer,
    compile::Executable,
    console::{Console, Report, Streams, Transcript},
    image,
    qemu::{self, Dump, Ending, Guest, Machine, Stop},
    signals::Deferral,
};

/// One boot of a program.
pub struct Launch<'a> {
    pub executable: &'a Executable,
    pub machine: &'a Machine,
    /// The boot record.
    pub record: &'a str,
    /// The variables of `--env`.
    pub variables: &'a [String],
    pub timeout: Option<Duration>,
    /// Whether to show what the firmware writes.
    pub verbose: bool,
}

/// How a program ended.
pub enum Finish {
    Status(u8),
    Stopped(Stop),
    /// It reported no status that can be trusted. This says what happened.
    Died(String),
}

impl Launch<'_> {
    /// Runs `qemu`, which is the machine's command with any further devices.
    pub fn run(&self, qemu: &mut Command, streams: Streams) -> Result<Finish> {
        let firmware = self.machine.firmware;
        let image = NamedTempFile::with_prefix("burrow-")?.into_temp_path();
        image::write(firmware, &self.executable.stripped(), self.record, &image)?;
        qemu::attach_boot_disk(qemu, firmware, &image)?;

        let dump = Dump::attach(qemu)?;
        let console = Console {
            streams: streams.clone(),
            verbose: self.verbose,
            image: Some(image),
            backtraces: Printer::new(self.executable.with_symbols(), self.variables),
            pulse: dump.pulse.clone(),
        };
        let guest = Guest::start(qemu)?.with_dump(dump).until(move || streams.is_late());
        match guest.watch(self.timeout, |output, input| console.relay(output, input))? {
            Ending::Exited(qemu, report) => finish(qemu, &report),
            Ending::Stopped(stop) => Ok(Finish::Stopped(stop)),
        }
    }

    /// Runs with no input, and returns all that the guest wrote.
    pub fn capture(&self) -> Result<(Finish, String)> {
        let transcript = Arc::new(Mutex::new(Transcript::default()));
        let finish =
            self.run(&mut self.machine.command()?, Streams::Watched(transcript.clone()))?;
        Ok((finish, transcript.lock().expect("no holder panics").text()))
    }
}

/// The program's status counts only if the console and QEMU agree on it.
fn finish(qemu: ExitStatus, report: &Report) -> Result<Finish> {
    let exit_code =
        |status| 2 * i32::from(if status == 0 { EXIT_SUCCESS } else { EXIT_FAILURE }) + 1;
    Ok(Finish::Died(match (report.status, qemu.code()) {
        (Some(status), Some(code)) if code == exit_code(status) => {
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
pub fn side_by_side<'a, J: Sync, R: Send>(
    jobs: &'a [J],
    width: usize,
    work: impl Fn(&J) -> Result<R> + Sync,
    mut report: impl FnMut(&'a J, R) -> Result<()>,
) -> Result<()> {
    let deferral = Deferral::begin();
    let next = AtomicUsize::new(0);
    let worker = |results: mpsc::Sender<_>| loop {
        let index = next.fetch_add(1, Relaxed);
        let Some(job) = jobs.get(index) else { break };
        // A signal explains whatever else has happened.
        let result = deferral.check().and_then(|()| work(job));
        if results.send((index, deferral.check().and(result))).is_err() {
            break;
        }
    };
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, width.min(jobs.len())) {
            scope.spawn(|| worker(sender));
        }
        let mut early = BTreeMap::new();
        for (index, job) in jobs.iter().enumerate() {
            let result = loop {
                if let Some(result) = early.remove(&index) {
                    break result;
                }
                let (index, result) = results.recv()?;
                early.insert(index, result?);
            };
            report(job, result)?;
        }
        Ok(())
    })
}
