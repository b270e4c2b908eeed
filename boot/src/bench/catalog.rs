//! What can be measured, and on what.

use std::{fmt, time::Duration};

use clap::ValueEnum;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Burrow,
    Go,
    Tokio,
    /// The same ordinary Rust as on Burrow, built for Linux
    Linux,
    /// Burrow on one core and virtual time, which counts its instructions
    Icount,
}

impl Runtime {
    pub const PEERS: [Self; 3] = [Go, Tokio, Linux];

    pub fn runs(self, name: &str) -> bool {
        WORKLOADS.iter().any(|workload| workload.name == name && workload.runtimes.contains(&self))
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Burrow => "Burrow",
            Self::Go => "Go",
            Self::Tokio => "tokio",
            Self::Linux => "Linux",
            Self::Icount => "icount",
        })
    }
}

/// How much work the workloads do. They take only powers of ten, since skynet is a decimal tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Size {
    #[value(name = "0.1")]
    Tenth,
    #[value(name = "1")]
    Usual,
    #[value(name = "10")]
    Tenfold,
}

impl Size {
    pub fn factor(self) -> f64 {
        match self {
            Self::Tenth => 0.1,
            Self::Usual => 1.0,
            Self::Tenfold => 10.0,
        }
    }

    /// The first argument of the guest programs.
    pub fn argument(self) -> String {
        format!("{:.0}", 200_000.0 * self.factor())
    }
}

/// How a workload is run and timed.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// The guest times it, in one boot with the others of this kind.
    InGuest,
    /// Likewise, with a card whose frames come back. A round trip takes at least so long.
    Mirrored(Duration),
    /// Likewise, in the program that has the threads of `std`.
    Threads,
    /// The host times an empty program.
    Boot,
    /// The host times `burrow run` on a new file, up to its first output.
    Edit,
    /// Likewise, after an edit to that program with threads.
    EditThreads,
    /// `wrk` loads a server in the guest.
    Http,
    /// Likewise, with a server on axum and tokio.
    Axum,
    /// `park`, with a million goroutines and 2G of memory.
    Million,
}

impl Method {
    /// Whether the guest takes a size and workloads, and prints their figures.
    pub fn times_itself(self) -> bool {
        matches!(self, Self::InGuest | Self::Mirrored(_) | Self::Threads)
    }

    pub fn uses_wrk(self) -> bool {
        matches!(self, Self::Http | Self::Axum)
    }
}

pub struct Workload {
    pub name: &'static str,
    pub method: Method,
    pub runtimes: &'static [Runtime],
    /// Whether [`Size`] changes it.
    pub scales: bool,
}

use Runtime::{Burrow, Go, Icount, Linux, Tokio};

const fn scaling(name: &'static str, runtimes: &'static [Runtime]) -> Workload {
    Workload { name, method: Method::InGuest, runtimes, scales: true }
}

const fn fixed(name: &'static str, method: Method, runtimes: &'static [Runtime]) -> Workload {
    Workload { name, method, runtimes, scales: false }
}

const fn of_threads(name: &'static str) -> Workload {
    Workload { name, method: Method::Threads, runtimes: &[Burrow, Linux, Icount], scales: true }
}

const ALL: &[Runtime] = &[Burrow, Go, Tokio, Icount];
const WITH_GO: &[Runtime] = &[Burrow, Go, Icount];

/// In the order of running. `park` is first, so that it finds no stacks to reuse.
pub const WORKLOADS: &[Workload] = &[
    // A tokio task has no stack and is never preempted, so it has no twin of `park` or `sleep_*`.
    scaling("park", WITH_GO),
    scaling("spawn", ALL),
    scaling("yield", ALL),
    scaling("pingpong", ALL),
    scaling("mpmc", ALL),
    scaling("select", ALL),
    scaling("mutex", ALL),
    scaling("skynet", ALL),
    scaling("timers", ALL),
    scaling("alloc", ALL),
    // The peers have no call that is as empty as this one.
    scaling("syscall", &[Burrow, Icount]),
    scaling("cpu", ALL),
    scaling("disk", &[Burrow, Go, Tokio]),
    scaling("disk_stream", &[Burrow, Go]),
    scaling("rwlock", ALL),
    scaling("context", WITH_GO),
    scaling("recover", WITH_GO),
    scaling("strings", WITH_GO),
    scaling("mem_compare", WITH_GO),
    scaling("mem_copy", WITH_GO),
    scaling("mem_clear", WITH_GO),
    scaling("alloc_medium", ALL),
    scaling("alloc_large", ALL),
    scaling("tcp", ALL),
    fixed("tcp_idle", Method::InGuest, &[Burrow]),
    scaling("udp", ALL),
    Workload {
        method: Method::Mirrored(Duration::ZERO),
        ..scaling("tcp_card", &[Burrow, Go, Tokio])
    },
    fixed("tcp_far", Method::Mirrored(Duration::from_millis(50)), &[Burrow, Go]),
    scaling("policy_priority", &[Burrow, Icount]),
    scaling("policy_fair", &[Burrow, Icount]),
    of_threads("std_spawn"),
    of_threads("std_mpsc"),
    of_threads("std_condvar"),
    of_threads("std_barrier"),
    of_threads("std_panic"),
    of_threads("std_files"),
    fixed("std_axum", Method::Axum, &[Burrow, Linux]),
    fixed("std_edit", Method::EditThreads, &[Burrow]),
    fixed("sleep_idle", Method::InGuest, &[Burrow, Go]),
    fixed("sleep_busy", Method::InGuest, &[Burrow, Go]),
    fixed("http", Method::Http, &[Burrow, Go]),
    fixed("boot", Method::Boot, &[Burrow, Go]),
    fixed("edit", Method::Edit, &[Burrow]),
    fixed("million", Method::Million, &[Burrow]),
];

/// The workloads of the geometric means.
pub const CORE: [&str; 9] =
    ["spawn", "yield", "pingpong", "mpmc", "select", "mutex", "skynet", "timers", "park"];

/// Those whose instructions are also counted on a large machine.
pub const AT_MANY_CORES: [&str; 4] = ["spawn", "skynet", "timers", "alloc"];

/// A machine size and a work size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    pub cores: usize,
    pub size: Size,
}

impl Setting {
    /// The setting that the targets are stated for.
    pub const USUAL: Self = Self { cores: 2, size: Size::Usual };
    pub const ONE_CORE: Self = Self { cores: 1, ..Self::USUAL };
    pub const MANY_CORES: Self = Self { cores: 32, ..Self::USUAL };
    pub const TENFOLD: Self = Self { size: Size::Tenfold, ..Self::USUAL };
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.cores == 1 { "" } else { "s" };
        write!(f, "{} core{plural}, size {}", self.cores, self.size.factor())
    }
}
