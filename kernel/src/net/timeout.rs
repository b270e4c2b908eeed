//! A socket's timeouts.

use crate::io::{Error, ErrorKind, Result};
use crate::machine::SpinLock;
use crate::machine::clock::Nanos;
use crate::time::{self, Duration};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The deadline of a call that must not wait.
pub const AT_ONCE: Nanos = 0;

/// How long each call of one kind may wait.
pub struct Timeout {
    limit: SpinLock<Option<Duration>>,
    pub is_nonblocking: AtomicBool,
}

impl Timeout {
    pub const fn none() -> Self {
        Self { limit: SpinLock::new(None), is_nonblocking: AtomicBool::new(false) }
    }

    pub fn set(&self, timeout: Option<Duration>) -> Result<()> {
        if timeout == Some(Duration::ZERO) {
            return Err(Error::new(ErrorKind::InvalidInput, "a timeout must be above zero"));
        }
        *self.limit.lock() = timeout;
        Ok(())
    }

    pub fn get(&self) -> Option<Duration> {
        *self.limit.lock()
    }

    /// For a call that begins now.
    pub fn deadline(&self) -> Option<Nanos> {
        if self.is_nonblocking.load(Relaxed) {
            Some(AT_ONCE)
        } else {
            self.get().map(time::deadline_in)
        }
    }
}

/// std's four methods, for a handle whose contents have a `read_timeout` and a `write_timeout`.
macro_rules! timeout_methods {
    () => {
        /// How long each later read may wait before it fails with
        /// [`TimedOut`](crate::io::ErrorKind::TimedOut). The socket stays usable. Zero is refused.
        pub fn set_read_timeout(&self, timeout: Option<Duration>) -> Result<()> {
            self.0.read_timeout.set(timeout)
        }

        /// The same for writes.
        pub fn set_write_timeout(&self, timeout: Option<Duration>) -> Result<()> {
            self.0.write_timeout.set(timeout)
        }

        /// What [`Self::set_read_timeout`] set.
        pub fn read_timeout(&self) -> Result<Option<Duration>> {
            Ok(self.0.read_timeout.get())
        }

        /// What [`Self::set_write_timeout`] set.
        pub fn write_timeout(&self) -> Result<Option<Duration>> {
            Ok(self.0.write_timeout.get())
        }
    };
}
pub(super) use timeout_methods;
