//! Runs QEMU and makes sure that it ends.

use std::{
    io::{self, Read},
    process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGKILL, SIGQUIT};

use super::Dump;
use crate::{
    signals::{self, Deferral, WATCH_INTERVAL},
    status::Signalled,
};

/// QEMU writes a byte at a time. Waking up for each one would take a core from the guest.
const READ_INTERVAL: Duration = Duration::from_millis(1);
/// How many reads may wait for a slow consumer before the guest has to wait too.
const BACKLOG: usize = 16 * 1024;

/// What the guest writes, in pieces of any size.
pub type Output = Receiver<Vec<u8>>;

/// Why a guest is no longer running.
pub enum Ending<T> {
    /// QEMU ended. This is its status, and what the console's reader returned.
    Exited(ExitStatus, T),
    Stopped(Stop),
}

/// Why we stopped a guest.
#[derive(Clone, Copy)]
pub enum Stop {
    TimedOut,
    /// Ctrl-\.
    Quit,
}

/// A running QEMU. It is killed when this value is dropped, or this process dies.
pub struct Guest {
    child: Child,
    started: Instant,
    stop: Option<Stop>,
    dump: Option<Dump>,
    is_late: Box<dyn Fn() -> bool>,
    signals: Deferral,
    complaints: Option<JoinHandle<io::Result<u64>>>,
}

impl Guest {
    /// Call this on a thread that outlives the guest: Linux ties a child to its parent's thread.
    pub fn start(qemu: &mut Command) -> Result<Self> {
        qemu.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        signals::tie_to_parent(qemu, SIGKILL);
        let started = Instant::now();
        let mut child = qemu.spawn().context("cannot start QEMU")?;
        let signals = Deferral::begin();
        // QEMU cannot share our standard error, because it makes its files non-blocking.
        let mut stderr = child.stderr.take().expect("it is piped");
        let complaints = Some(thread::spawn(move || io::copy(&mut stderr, &mut io::stderr())));
        Ok(Self {
            child,
            started,
            stop: None,
            dump: None,
            is_late: Box::new(|| false),
            signals,
            complaints,
        })
    }

    /// Makes a timeout and Ctrl-\ show the guest's goroutines.
    pub fn with_dump(mut self, dump: Dump) -> Self {
        self.dump = Some(dump);
        self
    }

    /// Also times the guest out once `is_late` says so.
    pub fn until(mut self, is_late: impl Fn() -> bool + 'static) -> Self {
        self.is_late = Box::new(is_late);
        self
    }

    /// Has `console` read the guest's output until QEMU ends. If `console` fails, QEMU is killed.
    pub fn watch<T: Send + 'static>(
        mut self,
        timeout: Option<Duration>,
        console: impl FnOnce(Output, ChildStdin) -> Result<T> + Send + 'static,
    ) -> Result<Ending<T>> {
        let value = self.supervise(timeout, console)?;
        let status = self.child.wait()?;
        if let Some(complaints) = self.complaints.take() {
            let _ = complaints.join();
        }
        Ok(self.stop.map_or(Ending::Exited(status, value), Ending::Stopped))
    }

    /// Runs `client` beside the guest, and then kills the guest.
    pub fn serve<T: Send + 'static>(
        mut self,
        client: impl FnOnce(Output) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.supervise(None, |output, _input| client(output))
    }

    /// Runs `job` on a thread, while this one looks out for signals and the timeout.
    fn supervise<T: Send + 'static>(
        &mut self,
        timeout: Option<Duration>,
        job: impl FnOnce(Output, ChildStdin) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let input = self.child.stdin.take().expect("it is piped");
        let output = read_ahead(self.child.stdout.take().expect("it is piped"));
        let (done, result) = mpsc::channel();
        thread::spawn(move || done.send(job(output, input)));
        loop {
            let result = result.recv_timeout(WATCH_INTERVAL);
            // Ctrl-C reaches QEMU too, so the signal explains whatever else has happened.
            let signal = self.signals.received();
            if let Some(signal) = signal.filter(|&signal| signal != SIGQUIT || self.dump.is_none())
            {
                bail!(Signalled(signal));
            }
            match result {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => bail!("the console's reader panicked"),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let is_late =
                timeout.is_some_and(|limit| self.started.elapsed() >= limit) || (self.is_late)();
            if let Some(stop) = signal.map(|_| Stop::Quit).or(is_late.then_some(Stop::TimedOut)) {
                // The job goes on, to deliver what the guest wrote before it was stopped.
                self.wind_up(stop)?;
            }
        }
    }

    /// Takes the next step towards the guest's end: a dump if it gives one, or else a kill.
    fn wind_up(&mut self, stop: Stop) -> Result<()> {
        if self.child.try_wait()?.is_some() {
            return Ok(());
        }
        self.stop.get_or_insert(stop);
        if !self.dump.as_mut().is_some_and(Dump::pursue) {
            self.child.kill()?;
            self.child.wait()?;
            if self.dump.is_some() {
                eprintln!("burrow: cannot show the goroutines: the kernel does not answer");
            }
        }
        Ok(())
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Keeps the pipe empty, so that how fast the output is consumed does not steer a seeded run.
fn read_ahead(mut pipe: ChildStdout) -> Output {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            if sender.send(buffer[..count].to_vec()).is_err() {
                break;
            }
            thread::sleep(READ_INTERVAL);
        }
    });
    receiver
}
