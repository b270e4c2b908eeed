//! The boot record: the kernel's command line, which travels in its [image](crate::image).
//!
//! It is UTF-8 text. Each entry is one letter for its kind, a value, and a NUL.

use core::fmt;
use core::net::Ipv4Addr;

/// The most bytes of arguments and environment.
pub const MAX_BYTES: usize = 128 * 1024;

/// The most [`Entry::NameServer`]s that the kernel uses.
pub const MAX_NAME_SERVERS: usize = 3;

/// An [`Entry::Traceback`].
pub const ALL_GOROUTINES: u8 = b'a';

/// One entry of the boot record. No text in it may hold a NUL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    /// The next argument. The first is the program's name.
    Arg(&'a str),
    /// `KEY=VALUE`. A later entry overrides an earlier one.
    Env(&'a str),
    /// The run must be repeatable, and takes all its randomness from this number.
    Seed(u64),
    /// The seed also holds goroutines back, to search for bugs.
    Chaos,
    /// Goroutines that outlive `main`, or a test, are a failure.
    Leaks,
    /// Record the scheduler's [events](crate::trace).
    Trace,
    /// Record samples of what the cores run.
    Profile,
    /// Which goroutines a crash shows: [`ALL_GOROUTINES`], or else its own. It is
    /// one letter, so that the choice cannot change the timing of a seeded run.
    Traceback(u8),
    /// The path of the next test to run: see [`crate::harness`].
    Test(&'a str),
    /// The `burrow` command is listening, so the console speaks [`crate::wire`], not plain text.
    Hosted,
    /// The network is QEMU's own, which acknowledges bytes before a peer has them, and passes on a
    /// reset as a clean end of stream. The `burrow` command makes up for both. So the kernel halts
    /// once it has reported its status, and leaves it to the command to end QEMU.
    Held,
    /// What tells this image's code from any other's, so that a report can say whose it is.
    Image(&'a str),
    /// Where the next [folder of the host](crate::files) appears. The first is the current folder.
    Folder(&'a str),
    /// Print the boot log.
    Verbose,
    /// This machine's address and the length of its network's prefix. DHCP is then not used.
    Address(Ipv4Addr, u8),
    /// The router that goes with that address.
    Router(Ipv4Addr),
    /// A name server that goes with that address.
    NameServer(Ipv4Addr),
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arg(text) => write!(f, "a{text}\0"),
            Self::Env(text) => write!(f, "e{text}\0"),
            Self::Seed(seed) => write!(f, "s{seed}\0"),
            Self::Test(path) => write!(f, "t{path}\0"),
            Self::Chaos => f.write_str("c\0"),
            Self::Leaks => f.write_str("l\0"),
            Self::Trace => f.write_str("T\0"),
            Self::Profile => f.write_str("p\0"),
            Self::Traceback(level) => write!(f, "b{}\0", char::from(*level)),
            Self::Hosted => f.write_str("h\0"),
            Self::Held => f.write_str("H\0"),
            Self::Image(id) => write!(f, "I{id}\0"),
            Self::Folder(path) => write!(f, "f{path}\0"),
            Self::Verbose => f.write_str("v\0"),
            Self::Address(address, prefix) => write!(f, "i{address}/{prefix}\0"),
            Self::Router(address) => write!(f, "r{address}\0"),
            Self::NameServer(address) => write!(f, "n{address}\0"),
        }
    }
}

/// Reads back what [`Entry`]'s `Display` wrote.
pub fn entries(record: &str) -> impl Iterator<Item = Entry<'_>> {
    record.split_terminator('\0').filter_map(|entry| {
        Some(match entry.split_at_checked(1)? {
            ("a", text) => Entry::Arg(text),
            ("e", text) => Entry::Env(text),
            ("s", seed) => Entry::Seed(seed.parse().ok()?),
            ("t", path) => Entry::Test(path),
            ("c", _) => Entry::Chaos,
            ("l", _) => Entry::Leaks,
            ("T", _) => Entry::Trace,
            ("p", _) => Entry::Profile,
            ("b", level) => Entry::Traceback(*level.as_bytes().first()?),
            ("h", _) => Entry::Hosted,
            ("H", _) => Entry::Held,
            ("I", id) => Entry::Image(id),
            ("f", path) => Entry::Folder(path),
            ("v", _) => Entry::Verbose,
            ("i", text) => {
                let (address, prefix) = text.split_once('/')?;
                Entry::Address(address.parse().ok()?, prefix.parse().ok()?)
            }
            ("r", address) => Entry::Router(address.parse().ok()?),
            ("n", address) => Entry::NameServer(address.parse().ok()?),
            _ => return None,
        })
    })
}
