//! Unusual machines, and a host that stops the guest.

use std::{
    fs,
    io::{BufRead, BufReader, Lines},
    process::{Child, ChildStderr, ChildStdout, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use burrow_tests::Run;
use tempfile::NamedTempFile;

use crate::checks;

fn probe() -> Run {
    checks(["shows::machine", "progress::every_core_runs_a_goroutine"])
}

#[track_caller]
fn has_cores(run: Run, cores: usize) {
    let expected = format!("{cores} cores, {cores} procs\n");
    run.run().succeeds().stdout_has(&expected);
}

#[test]
fn apic_ids_with_gaps() {
    has_cores(probe().qemu_args(["-smp", "6,sockets=2,cores=3"]), 6);
}

#[test]
fn disabled_cores() {
    has_cores(probe().qemu_args(["-smp", "2,maxcpus=8"]), 2);
}

#[test]
fn uefi() {
    has_cores(probe().uefi().cpus(2), 2);
}

#[test]
fn an_older_board() {
    has_cores(probe().qemu_args(["-M", "pc"]).cpus(2), 2);
}

#[test]
fn the_most_cores_and_one_more() {
    has_cores(probe().cpus(64), 64);
    let too_many = probe().qemu_args(["-smp", "65"]).run();
    too_many
        .has_status(2)
        .stderr_has("fatal error: the machine has 65 cores, and the limit is 64\n");
}

#[test]
fn little_memory_and_much() {
    for mebibytes in [64, 16 << 10] {
        // The guest touches little of it, so the host need not have it all.
        let backend = format!("memory-backend-ram,id=ram,size={mebibytes}M,reserve=off");
        let outcome = probe()
            .cpus(2)
            .memory(&format!("{mebibytes}M"))
            .qemu_args(["-object", &backend, "-M", "memory-backend=ram"])
            .run();
        let seen = (mebibytes - 2..=mebibytes)
            .any(|size| outcome.stdout.ends_with(&format!("\n{size} MiB\n")));
        outcome.succeeds().check(seen, "the guest to find all RAM");
    }
}

/// A guest that runs until this is dropped.
struct Running {
    burrow: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: Lines<BufReader<ChildStderr>>,
    pid_file: NamedTempFile,
}

impl Running {
    fn start(run: Run) -> Self {
        let pid_file = NamedTempFile::new().unwrap();
        let run = run.qemu_args(["-pidfile", pid_file.path().to_str().unwrap()]);
        let mut command = run.command();
        let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut burrow = command.spawn().unwrap();
        Self {
            stdout: BufReader::new(burrow.stdout.take().unwrap()).lines(),
            stderr: BufReader::new(burrow.stderr.take().unwrap()).lines(),
            burrow,
            pid_file,
        }
    }

    fn line(&mut self) -> String {
        self.stdout.next().map(Result::unwrap).unwrap_or_else(|| {
            let report: Vec<_> = self.stderr.by_ref().map(Result::unwrap).collect();
            panic!("the guest ended:\n{}", report.join("\n"))
        })
    }

    fn qemu(&self) -> libc::pid_t {
        let text = fs::read_to_string(&self.pid_file).unwrap();
        text.trim().parse().unwrap()
    }

    fn pause(&self, duration: Duration) {
        // SAFETY: the call takes no pointer.
        let signal = |signal| assert_eq!(unsafe { libc::kill(self.qemu(), signal) }, 0);
        signal(libc::SIGSTOP);
        sleep(duration);
        signal(libc::SIGCONT);
    }

    fn cpu_time(&self) -> Duration {
        let mut clock = 0;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: each call gets a place for its result.
        unsafe {
            assert_eq!(libc::clock_getcpuclockid(self.qemu(), &mut clock), 0);
            assert_eq!(libc::clock_gettime(clock, &mut time), 0);
        }
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// How far the host's clock is ahead of the times that the guest prints. A busy host only
    /// delays a line, so the least of many is the truth.
    fn clock_offset(&mut self, start: Instant) -> f64 {
        let offset = |_| {
            let guest: f64 = self.line().parse().unwrap();
            start.elapsed().as_secs_f64() - guest
        };
        (0..50).map(offset).fold(f64::MAX, f64::min)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.burrow.kill().unwrap();
        self.burrow.wait().unwrap();
    }
}

#[test]
fn an_idle_guest_uses_under_2_percent_of_a_core() {
    let mut guest = Running::start(checks(["shows::idle"]));
    assert_eq!(guest.line(), "idle");
    let (start, before) = (Instant::now(), guest.cpu_time());
    // Long enough to hold the scavenger's passes too.
    sleep(Duration::from_secs(3));
    let share = (guest.cpu_time() - before).div_duration_f64(start.elapsed());
    assert!(share < 0.02, "QEMU used {share} of a core");
}

#[test]
fn pauses_neither_bend_the_clock_nor_look_like_deadlock() {
    let mut guest = Running::start(checks(["shows::clock"]).cpus(2).flag("-v"));
    // The calibration comes next. The ACPI timer that it reads wraps after 4.7 s.
    let mut log = guest.stderr.by_ref().map(Result::unwrap);
    assert!(log.any(|line| line.ends_with("MiB of memory")));
    guest.pause(Duration::from_secs(5));

    let start = Instant::now();
    let before = guest.clock_offset(start);
    guest.pause(Duration::from_secs(2));
    let drift = (guest.clock_offset(start) - before) / start.elapsed().as_secs_f64();
    assert!(drift.abs() < 0.01, "the guest's clock is off by {drift}");
}
