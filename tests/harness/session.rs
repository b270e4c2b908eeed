use std::{
    fs,
    io::{BufRead, BufReader, Read},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::Outcome;

/// A command that a test talks to while it runs. Dropping it stops the command.
pub struct Session {
    command: Command,
    child: Option<Child>,
    stdout: BufReader<ChildStdout>,
}

impl Session {
    /// Starts `command`, with whatever standard input it has been given.
    pub fn start(mut command: Command) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { command, stdout: BufReader::new(child.stdout.take().unwrap()), child: Some(child) }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    /// The process id of the QEMU that the command has started.
    pub fn qemu(&self) -> libc::pid_t {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().flatten();
        let children: String = threads
            .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        children.trim().parse().expect("QEMU is the only child")
    }

    /// Sends a signal to the command.
    pub fn signal(&self, signal: libc::c_int) {
        // SAFETY: it is our child, and has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
    }

    /// Sends a signal to [`Self::qemu`].
    pub fn signal_qemu(&self, signal: libc::c_int) {
        // SAFETY: the call takes no pointer.
        assert_eq!(unsafe { libc::kill(self.qemu(), signal) }, 0);
    }

    /// Standard input, if it was piped.
    pub fn stdin(&mut self) -> ChildStdin {
        self.child.as_mut().unwrap().stdin.take().unwrap()
    }

    /// The next line of standard output, without its ending.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut line = Vec::new();
        if self.stdout.read_until(b'\n', &mut line).unwrap() == 0 {
            panic!("expected another line\n{}", self.finish());
        }
        String::from_utf8_lossy(&line).trim_end().into()
    }

    /// Skips standard output up to a line that ends in `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        while !self.line().ends_with(text) {}
    }

    /// Skips standard error up to a line that ends in `text`, and perhaps a little further.
    /// Returns that line.
    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) -> String {
        let stderr = BufReader::new(self.child.as_mut().unwrap().stderr.as_mut().unwrap());
        let line = stderr.lines().map(Result::unwrap).find(|line| line.ends_with(text));
        line.unwrap_or_else(|| panic!("expected {text:?}"))
    }

    /// Waits for the end. The outcome has the output that has not been read yet.
    pub fn finish(&mut self) -> Outcome {
        let mut stdout = Vec::new();
        self.stdout.read_to_end(&mut stdout).unwrap();
        let mut output = self.child.take().unwrap().wait_with_output().unwrap();
        output.stdout = stdout;
        Outcome::new(&self.command, output)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.child.is_some() {
            // No program can put this one off.
            self.signal(libc::SIGHUP);
            let outcome = self.finish();
            if thread::panicking() {
                eprintln!("{outcome}");
            }
        }
    }
}

/// Waits for the end of a process that is not the test's own child.
pub fn wait_until_gone(process: libc::pid_t) {
    let start = Instant::now();
    while fs::read_to_string(format!("/proc/{process}/status"))
        .is_ok_and(|it| !it.contains("(zombie)"))
    {
        assert!(start.elapsed() < Duration::from_secs(60), "process {process} is still running");
        thread::sleep(Duration::from_millis(10));
    }
}
