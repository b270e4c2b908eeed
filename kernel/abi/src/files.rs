//! Calls on a file system. The guest answers them itself for files in memory, and the `burrow` command
//! answers those for a folder of the host.
//!
//! A path starts at the file system's root, and has no `.`, `..` or symbolic link before its last name.
//! The guest has resolved those, and the host refuses them. Errors and modes have Linux's numbers.
//!
//! A call to the host lies in [shared memory](crate::shared_console), and the guest rings [`DOORBELL`].
//! The host's answer ends with [`CALL_DONE`](crate::wire::CALL_DONE) on the serial line.
//!
//! In a seeded run no virtual time may pass meanwhile. So there the guest rings [`SEEDED_RINGS`] times,
//! which is more than the doorbell's socket holds. QEMU stands still until the host reads them, and the
//! host does that only once it has answered.
#![expect(missing_docs, reason = "each is the Linux call of about that name")]

use serde::{Deserialize, Serialize};

/// The port of an `isa-debugcon` device.
pub const DOORBELL: u16 = 0xe9;
pub const SEEDED_RINGS: usize = 16;
/// The longest path that a request may hold.
pub const MAX_PATH: usize = 4096;
pub const MAX_REQUEST: usize = 3 * MAX_PATH;
/// The most bytes that one call reads or writes.
pub const MAX_DATA: usize = 256 << 10;

pub type Path<'a> = &'a [u8];
/// An open file.
pub type Handle = u32;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Request<'a> {
    Stat(Path<'a>),
    /// Gives a handle. The flags are those of `open`.
    Open {
        path: Path<'a>,
        flags: i32,
        mode: u32,
    },
    /// Gives names in their order, from number `skip` on, each with a NUL. At the end it gives none.
    List {
        path: Path<'a>,
        skip: usize,
    },
    ReadLink(Path<'a>),
    MakeFolder(Path<'a>, u32),
    MakeLink {
        path: Path<'a>,
        target: &'a [u8],
    },
    HardLink {
        from: Path<'a>,
        to: Path<'a>,
    },
    Rename {
        from: Path<'a>,
        to: Path<'a>,
    },
    Remove {
        path: Path<'a>,
        is_folder: bool,
    },
    SetMode(Path<'a>, u32),

    Close(Handle),
    StatOpen(Handle),
    Read {
        file: Handle,
        offset: u64,
        len: usize,
    },
    /// A file that was opened to append takes no notice of `offset`.
    Write {
        file: Handle,
        offset: u64,
        len: usize,
    },
    SetLen(Handle, u64),
    SetOpenMode(Handle, u32),
    Sync(Handle),
}

impl Request<'_> {
    /// Whether a file system that is read-only must refuse it.
    pub fn changes_something(&self) -> bool {
        /// `O_WRONLY`, `O_RDWR`, `O_CREAT` and `O_TRUNC`.
        const CHANGING: i32 = 0o1 | 0o2 | 0o100 | 0o1000;
        match self {
            Self::Open { flags, .. } => flags & CHANGING != 0,
            Self::Stat(_) | Self::List { .. } | Self::ReadLink(_) => false,
            Self::Close(_) | Self::StatOpen(_) | Self::Read { .. } | Self::Sync(_) => false,
            _ => true,
        }
    }
}

/// It has a fixed size, so that to read it takes the same instructions whatever it says.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Reply {
    /// 0, or the number of an error.
    pub error: i32,
    pub mode: u32,
    /// A handle, a count of bytes, or a file's size.
    pub number: u64,
    pub inode: u64,
    pub links: u64,
    /// In nanoseconds since 1970.
    pub modified: u64,
}

impl Reply {
    pub fn of(number: usize) -> Self {
        Self { number: number as u64, ..Self::default() }
    }
}

/// Writes as many of `names` as fit in `data`, as the answer to [`Request::List`].
pub fn list<'a>(names: impl Iterator<Item = &'a [u8]>, data: &mut [u8]) -> Reply {
    let mut len = 0;
    for name in names {
        let Some(place) = data.get_mut(len..=len + name.len()) else { break };
        place[..name.len()].copy_from_slice(name);
        place[name.len()] = 0;
        len += place.len();
    }
    Reply::of(len)
}

/// Writes a request for folder number `folder`.
pub fn encode(folder: usize, request: Request, buffer: &mut [u8; MAX_REQUEST]) {
    postcard::to_slice(&(folder, request), buffer).expect("no path is too long");
}

pub fn decode(buffer: &[u8]) -> Option<(usize, Request<'_>)> {
    postcard::from_bytes(buffer).ok()
}
