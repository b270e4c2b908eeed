//! The exit statuses that are the command's own, not the program's.

use std::{error::Error, fmt, io};

use signal_hook::{consts::SIGPIPE, low_level::emulate_default_handler};

/// A test, or a workload of the benchmark, failed.
pub const CHECK_FAILED: u8 = 1;
/// The command line asked for something impossible.
pub const USAGE: u8 = 2;
/// Ctrl-\ stopped the guest. Go exits with the same.
pub const QUIT: u8 = 2;
/// Under `--leaks`, goroutines have outlived a test. A program that leaks exits with the same.
pub const LEAKED: u8 = 2;
/// `--timeout` ran out.
pub const TIMED_OUT: u8 = 124;
/// The build or QEMU failed, or the guest died without reporting a status.
pub const FAILED: u8 = 125;

/// An error that ends the command with [`USAGE`].
#[derive(Debug)]
pub struct UsageError(pub String);

impl fmt::Display for UsageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for UsageError {}

/// Like `anyhow::bail!`, with a [`UsageError`].
macro_rules! bail_usage {
    ($($message:tt)*) => {
        return Err($crate::status::UsageError(format!($($message)*)).into())
    };
}
pub(crate) use bail_usage;

/// The error that carries a signal up to `main`, so that everything is cleaned up on the way.
#[derive(Debug)]
pub struct Signalled(pub i32);

impl fmt::Display for Signalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stopped by signal {}", self.0)
    }
}

/// Reports `error` and returns the status for it. After a signal or a closed pipe, the process dies
/// of the signal without a word, which is what a shell looks for.
pub fn report(error: &anyhow::Error) -> u8 {
    let is_closed_pipe = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    let signal = error.downcast_ref().map(|&Signalled(signal)| signal);
    if let Some(signal) = signal.or(is_closed_pipe.then_some(SIGPIPE)) {
        let _ = emulate_default_handler(signal);
    }
    eprintln!("burrow: {error:#}");
    if error.is::<UsageError>() { USAGE } else { FAILED }
}
