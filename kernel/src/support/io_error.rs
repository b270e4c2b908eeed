//! What can go wrong with the console, a disk or a socket. Programs know it as `io::Error`.
#![deny(unsafe_code)]

use alloc::borrow::Cow;
use alloc::format;
use core::fmt;
use embedded_io::{ReadExactError, WriteFmtError};

/// The result of input or output.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// A failure of input or output: a kind for the program, and a message for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Cow<'static, str>,
}

/// Defines [`ErrorKind`], and gives each kind its nearest in `embedded-io`.
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident => $embedded:ident $std:ident,)*) => {
        /// The kinds of [`Error`]. Those that std has too mean what they do there.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])* $kind,)*
        }

        #[cfg(not(target_os = "none"))]
        impl From<Error> for std::io::Error {
            fn from(error: Error) -> Self {
                Self::new(match error.kind { $(ErrorKind::$kind => std::io::ErrorKind::$std,)* }, error)
            }
        }

        impl embedded_io::Error for Error {
            fn kind(&self) -> embedded_io::ErrorKind {
                match self.kind {
                    $(ErrorKind::$kind => embedded_io::ErrorKind::$embedded,)*
                }
            }
        }
    };
}

// Each kind, and the nearest in `embedded_io` and in `std`.
kinds! {
    /// There is no such device or name.
    NotFound => NotFound NotFound,
    /// The disk is read-only.
    PermissionDenied => PermissionDenied PermissionDenied,
    /// Nothing listens at that address.
    ConnectionRefused => ConnectionRefused ConnectionRefused,
    /// The peer broke off the connection.
    ConnectionReset => ConnectionReset ConnectionReset,
    /// That machine is not there, or cannot be reached.
    HostUnreachable => Other HostUnreachable,
    /// There is no route to that address.
    NetworkUnreachable => Other NetworkUnreachable,
    /// The program has closed the listener or the socket. Go: `net.ErrClosed`.
    Closed => Other NotConnected,
    /// The socket has no peer.
    NotConnected => NotConnected NotConnected,
    /// Another socket has that port.
    AddrInUse => AddrInUse AddrInUse,
    /// The address is not this machine's, or no port is free.
    AddrNotAvailable => AddrNotAvailable AddrNotAvailable,
    /// The stream was shut down for writing.
    BrokenPipe => BrokenPipe BrokenPipe,
    /// An argument is out of range or malformed.
    InvalidInput => InvalidInput InvalidInput,
    /// What was read is malformed.
    InvalidData => InvalidData InvalidData,
    /// The time ran out.
    TimedOut => TimedOut TimedOut,
    /// The input ended too soon.
    UnexpectedEof => Other UnexpectedEof,
    /// Burrow or the device cannot do that.
    Unsupported => Unsupported Unsupported,
    /// There is no memory for a buffer.
    OutOfMemory => OutOfMemory OutOfMemory,
    /// Anything else, such as a device's own error.
    Other => Other Other,
}

impl Error {
    /// An error of `kind` that shows as `message`.
    pub fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, message: message.into() }
    }

    /// An error of kind [`ErrorKind::Other`].
    pub fn other(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    /// Which kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn context(self, what: fmt::Arguments) -> Self {
        Self::new(self.kind, format!("{what}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.message)
    }
}

impl core::error::Error for Error {}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::new(kind, format!("{kind:?}"))
    }
}

impl From<ReadExactError<Self>> for Error {
    fn from(error: ReadExactError<Self>) -> Self {
        match error {
            ReadExactError::UnexpectedEof => {
                Self::new(ErrorKind::UnexpectedEof, "the input ended before the buffer was full")
            }
            ReadExactError::Other(error) => error,
        }
    }
}

impl From<WriteFmtError<Self>> for Error {
    fn from(error: WriteFmtError<Self>) -> Self {
        match error {
            WriteFmtError::FmtError => Self::other("a formatting trait returned an error"),
            WriteFmtError::Other(error) => error,
        }
    }
}
