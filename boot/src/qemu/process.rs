//! Runs QEMU and makes sure that it ends.

use std::{
    io::{self, Read},
    os::unix::process::CommandExt,
    process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag,
};

use crate::status::Signalled;

/// How soon a signal or a timeout is noticed.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);
/// QEMU writes a byte at a time. Waking up for each one would take a core from the guest.
const READ_INTERVAL: Duration = Duration::from_millis(1);
/// How many reads may wait for a slow consumer before the guest has to wait too.
const BACKLOG: usize = 16 * 1024;

/// Signals end this process at once, except while a guest runs. Then they are noted, so that the
/// run can be wound up first.
struct Signals {
    are_fatal: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals {
        are_fatal: Arc::new(true.into()),
        received: Arc::default(),
    };
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, signals.are_fatal.clone())
            .and_then(|_| flag::register_usize(signal, signals.received.clone(), signal as usize))
            .expect("these signals can be caught");
    }
    signals
});

/// What the guest writes, in pieces of any size.
pub type Output = Receiver<Vec<u8>>;

/// Why a guest is no longer running.
pub enum Ending<T> {
    /// QEMU ended. This is its status, and what the console's reader returned.
    Exited(ExitStatus, T),
    TimedOut,
}

/// A running QEMU. It is killed when this value is dropped, or this process dies.
pub struct Guest {
    child: Child,
    started: Instant,
    timed_out: bool,
    complaints: Option<JoinHandle<io::Result<u64>>>,
}

impl Guest {
    /// Call this on a thread that outlives the guest: Linux ties a child to its parent's thread.
    pub fn start(qemu: &mut Command) -> Result<Self> {
        qemu.stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        die_with_parent(qemu);
        let started = Instant::now();
        let mut child = qemu.spawn().context("cannot start QEMU")?;
        SIGNALS.are_fatal.store(false, Ordering::SeqCst);
        // QEMU cannot share our standard error, because it makes its files non-blocking.
        let mut stderr = child.stderr.take().expect("it is piped");
        let complaints = Some(thread::spawn(move || {
            io::copy(&mut stderr, &mut io::stderr())
        }));
        Ok(Self {
            child,
            started,
            timed_out: false,
            complaints,
        })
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
        Ok(if self.timed_out {
            Ending::TimedOut
        } else {
            Ending::Exited(status, value)
        })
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
            if let signal @ 1.. = SIGNALS.received.load(Ordering::SeqCst) {
                bail!(Signalled(signal as i32));
            }
            match result {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => bail!("the console's reader panicked"),
                Err(RecvTimeoutError::Timeout) => {}
            }
            // The job goes on, to deliver what the guest wrote before it was stopped.
            if timeout.is_some_and(|limit| self.started.elapsed() >= limit)
                && self.child.try_wait()?.is_none()
            {
                self.child.kill()?;
                self.timed_out = true;
            }
        }
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        SIGNALS.are_fatal.store(true, Ordering::SeqCst);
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

fn die_with_parent(command: &mut Command) {
    let parent = std::process::id();
    let ask_for_signal = move || {
        // SAFETY: this request takes a signal number and touches no memory.
        let refused = unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) } != 0;
        // The parent may have died before the request.
        if refused || std::os::unix::process::parent_id() != parent {
            return Err(io::ErrorKind::Other.into());
        }
        Ok(())
    };
    // SAFETY: the closure makes two system calls and does not allocate, so it is safe after `fork`.
    unsafe { command.pre_exec(ask_for_signal) };
}
