//! The exit statuses that are the command's own, not the program's.

use std::{error::Error, fmt};

/// The command line asked for something impossible.
pub const USAGE: u8 = 2;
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

/// The status for a command that ends in `error`.
pub fn of(error: &anyhow::Error) -> u8 {
    if error.is::<UsageError>() {
        USAGE
    } else {
        FAILED
    }
}
