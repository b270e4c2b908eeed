//! Runs of the torture program, for the soak command and for its slice in the tests.

use std::fmt;

use tempfile::NamedTempFile;

use crate::{Outcome, guest};

const CORES: [usize; 6] = [1, 2, 3, 4, 8, 32];
const PREEMPTION: [&str; 3] = ["slice=50", "asyncpreemptoff=1", ""];
/// Their number shares no factor with [`MIXES`], so each comes to meet every mix.
const POLICIES: [&str; 5] = ["go", "all", "priority", "fair", "go"];
const MIXES: u64 = 2 * (CORES.len() * PREEMPTION.len()) as u64;
const DISK_BYTES: u64 = 1 << 20;

/// One boot. Its number is its seed, and picks all else: any 36 in a row have every mix of cores,
/// preemption and clock.
#[derive(Clone, Copy)]
pub struct Trial(pub u64);

impl Trial {
    /// Whether it runs on the virtual clock, and not on real threads.
    pub fn is_repeatable(self) -> bool {
        self.0.is_multiple_of(2)
    }

    /// The checked build has the assertions, and the other has the inlining that users get.
    fn is_checked(self) -> bool {
        (self.0 / MIXES).is_multiple_of(2)
    }

    /// One in seven runs the torture for the threads of `std`.
    fn program(self) -> &'static str {
        if self.0 % 7 == 6 { "std/torture" } else { "torture" }
    }

    fn cores(self) -> usize {
        CORES[self.0 as usize / 2 % CORES.len()]
    }

    fn godebug(self) -> &'static str {
        // The shift by the count of cores lets a short run of numbers see all three.
        let step = self.0 as usize / 2;
        PREEMPTION[(step + step / CORES.len()) % PREEMPTION.len()]
    }

    fn policy(self) -> &'static str {
        POLICIES[self.0 as usize % POLICIES.len()]
    }

    /// Tells the user how to run it again.
    pub fn replay(self, rounds: u64) -> String {
        let caveat = if self.is_repeatable() { "" } else { " (real threads may need many tries)" };
        format!(
            "To replay it{caveat}:\n    cargo soak --first {} --boots 1 --rounds {rounds}",
            self.0
        )
    }

    /// Boots it for `rounds` rounds, and with `extra` arguments for QEMU.
    pub fn run(self, rounds: u64, extra: &[String]) -> Outcome {
        let run = guest(self.program())
            .args([self.0, rounds])
            .arg(self.policy())
            .cpus(self.cores())
            .memory("256M")
            .env("GODEBUG", self.godebug())
            .qemu_args(extra.iter().map(String::as_str));
        let run = if self.is_checked() { run.checked() } else { run };
        if self.is_repeatable() {
            // A disk answers in the host's own time, which no seed fixes.
            return run.seed(self.0).run();
        }
        let disk = NamedTempFile::new().unwrap();
        disk.as_file().set_len(DISK_BYTES).unwrap();
        run.disk(&disk).run()
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clock = if self.is_repeatable() { "virtual clock" } else { "real threads" };
        let (program, build) = (self.program(), if self.is_checked() { " --checked" } else { "" });
        let (cores, godebug) = (self.cores(), self.godebug());
        write!(
            f,
            "trial {} ({program} --cpus {cores}{build}, GODEBUG={godebug}, policy {}, {clock})",
            self.0,
            self.policy()
        )
    }
}
