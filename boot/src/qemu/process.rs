//! Runs QEMU and makes sure that it ends.

use std::{
    io::{self, BufRead, BufReader, Write},
    process::{Child, ChildStderr, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGKILL, SIGQUIT};

use super::{
    control::{Control, Dump},
    output::{Output, read_ahead},
};
use crate::{
    host,
    signals::{Deferral, WATCH_INTERVAL},
    status::Signalled,
};

/// Signals this close together are one. `timeout` sends its own to a command and then to its group.
const ECHO: Duration = Duration::from_millis(10);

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
    /// Nobody needs the result any more, nor a dump.
    Moot,
}

/// A running QEMU. It is killed when this value is dropped, or this process dies.
pub struct Guest {
    pub(super) child: Child,
    /// For a Burrow kernel. It shows its goroutines when it is stopped, and may take a signal.
    pub(super) control: Option<Arc<Control>>,
    stop: Option<Stop>,
    signals: Deferral,
    complaints: Option<JoinHandle<io::Result<()>>>,
}

impl Guest {
    /// Call this on a thread that outlives the guest: Linux ties a child to its parent's thread.
    pub fn start(mut qemu: Command) -> Result<Self> {
        qemu.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        host::tie_to_parent(&mut qemu, SIGKILL);
        let mut child = qemu.spawn().context("cannot start QEMU")?;
        let signals = Deferral::begin();
        // QEMU cannot share our standard error, because it makes its files non-blocking.
        let stderr = child.stderr.take().expect("it is piped");
        let complaints = Some(thread::spawn(move || relay_complaints(stderr)));
        Ok(Self { child, control: None, stop: None, signals, complaints })
    }

    /// Has `console` read the guest's output until QEMU ends, or there is a `reason_to_stop`. If
    /// `console` fails, QEMU is killed.
    pub fn watch<T: Send + 'static>(
        mut self,
        reason_to_stop: impl Fn() -> Option<Stop>,
        console: impl FnOnce(Output) -> Result<T> + Send + 'static,
    ) -> Result<Ending<T>> {
        let value = self.supervise(reason_to_stop, console)?;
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
        self.supervise(|| None, client)
    }

    /// Runs `job` on a thread, while this one looks out for signals and the timeout.
    fn supervise<T: Send + 'static>(
        &mut self,
        reason_to_stop: impl Fn() -> Option<Stop>,
        job: impl FnOnce(Output) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let output =
            read_ahead(self.child.stdout.take().expect("it is piped"), self.control.clone());
        let (done, result) = mpsc::channel();
        thread::spawn(move || done.send(job(output)));
        let mut has_passed_one_on = false;
        loop {
            let result = result.recv_timeout(WATCH_INTERVAL);
            if !has_passed_one_on {
                has_passed_one_on = self.pass_on_signal();
            }
            // A signal explains whatever else has happened.
            let signal = self.signals.received();
            if let Some(signal) = signal.filter(|&it| it != SIGQUIT || self.control.is_none()) {
                bail!(Signalled(signal));
            }
            match result {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => bail!("the console's reader panicked"),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(stop) = signal.map(|_| Stop::Quit).or_else(&reason_to_stop) {
                // The job goes on, to deliver what the guest wrote before it was stopped.
                self.wind_up(stop)?;
            }
        }
    }

    /// Returns true if a signal has come, and the program has taken it in place of this process.
    fn pass_on_signal(&self) -> bool {
        let Some((control, signal)) = self.control.as_ref().zip(self.signals.received()) else {
            return false;
        };
        let Some(tag) = control.tag_for(signal) else { return false };
        thread::sleep(ECHO);
        self.signals.forget();
        // This fails only if QEMU has ended.
        let _ = control.send(&[], tag);
        true
    }

    /// Takes the next step towards the guest's end: a dump if it gives one, or else a kill.
    fn wind_up(&mut self, stop: Stop) -> Result<()> {
        if self.child.try_wait()?.is_some() {
            return Ok(());
        }
        self.stop.get_or_insert(stop);
        let dump = match (&self.control, stop) {
            (Some(control), Stop::TimedOut | Stop::Quit) => control.pursue_dump(),
            _ => Dump::Over,
        };
        if dump != Dump::Coming {
            self.kill()?;
        }
        if dump == Dump::Unanswered {
            eprintln!("burrow: cannot show the goroutines: the kernel does not answer");
        }
        Ok(())
    }

    fn kill(&mut self) -> io::Result<()> {
        if self.child.try_wait()?.is_none() {
            self.control.iter().for_each(|control| control.reset_peers());
            self.child.kill()?;
        }
        self.child.wait().map(drop)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// Passes on what QEMU says, but for a warning that KVM gives whenever a guest has more cores than
/// the host. Burrow runs well so, and its default of 4 would bring it to every small laptop.
fn relay_complaints(stderr: ChildStderr) -> io::Result<()> {
    for line in BufReader::new(stderr).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        if !line.contains("exceeds the recommended cpus supported by KVM") {
            writeln!(io::stderr(), "{line}")?;
        }
    }
    Ok(())
}
