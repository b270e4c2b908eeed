use std::{
    fmt,
    os::unix::process::ExitStatusExt,
    process::{Command, Output},
};

/// How a command ended. Each check returns `self`, and prints everything if it fails.
pub struct Outcome {
    /// The exit status, or 128 plus the signal, as in a shell.
    pub status: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    command: String,
}

impl Outcome {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output();
        Self::new(command, output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")))
    }

    /// The outcome of a `command` that the test spawned and waited for.
    pub fn new(command: &Command, output: Output) -> Self {
        Self {
            status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            command: format!("{command:?}"),
        }
    }

    /// Checks anything. `expected` completes the sentence "expected ...".
    #[track_caller]
    pub fn check(&self, holds: bool, expected: impl fmt::Display) -> &Self {
        assert!(holds, "expected {expected}\n{self}");
        self
    }

    /// Checks that some tests ran, and that all passed.
    #[track_caller]
    pub fn passes(&self) -> &Self {
        self.succeeds().stdout_has("test result: ok.").never_says("ok. 0 passed")
    }

    /// Checks that the status is 0.
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.has_status(0)
    }

    /// Checks the status.
    #[track_caller]
    pub fn has_status(&self, status: i32) -> &Self {
        self.check(self.status == status, format_args!("status {status}"))
    }

    /// Checks the whole of standard output.
    #[track_caller]
    pub fn stdout_is(&self, text: &str) -> &Self {
        self.check(self.stdout == text, format_args!("stdout to be {text:?}"))
    }

    /// Checks the whole of standard error.
    #[track_caller]
    pub fn stderr_is(&self, text: &str) -> &Self {
        self.check(self.stderr == text, format_args!("stderr to be {text:?}"))
    }

    /// Checks that standard output holds `text`.
    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> &Self {
        self.check(self.stdout.contains(text), format_args!("{text:?} in stdout"))
    }

    /// Checks that standard error holds `text`.
    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> &Self {
        self.check(self.stderr.contains(text), format_args!("{text:?} in stderr"))
    }

    /// Checks that neither stream holds `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        let says = self.stdout.contains(text) || self.stderr.contains(text);
        self.check(!says, format_args!("no {text:?}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, stdout, stderr, command } = self;
        write!(
            f,
            "--- command: {command}\n--- status: {status}\n--- stdout:\n{stdout}\n--- stderr:\n{stderr}"
        )
    }
}
