//! Unusual machines, and a host that stops the guest.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use burrow_tests::{Run, Session};

use crate::case;

fn probe() -> Run {
    case("reports::working_machine")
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
fn through_the_bootloader() {
    has_cores(probe().flag("--bios").cpus(2), 2);
    has_cores(probe().flag("--bios").cpus(2).seed(1), 2);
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

fn pause(guest: &Session, duration: Duration) {
    guest.signal_qemu(libc::SIGSTOP);
    sleep(duration);
    guest.signal_qemu(libc::SIGCONT);
}

fn cpu_time(guest: &Session) -> Duration {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: each call gets a place for its result.
    unsafe {
        assert_eq!(libc::clock_getcpuclockid(guest.qemu(), &mut clock), 0);
        assert_eq!(libc::clock_gettime(clock, &mut time), 0);
    }
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How far the host's clock is ahead of the times that the guest prints. A busy host only delays
/// a line, so the least of many is the truth.
fn clock_offset(guest: &mut Session, start: Instant) -> f64 {
    let offset = |_| {
        let printed: f64 = guest.line().parse().unwrap();
        start.elapsed().as_secs_f64() - printed
    };
    (0..50).map(offset).fold(f64::MAX, f64::min)
}

#[test]
fn an_idle_guest_uses_under_2_percent_of_a_core() {
    let mut guest = Session::start(case("reports::idle").command());
    assert_eq!(guest.line(), "idle");
    let (start, before) = (Instant::now(), cpu_time(&guest));
    // Long enough to hold the scavenger's passes too.
    sleep(Duration::from_secs(3));
    let share = (cpu_time(&guest) - before).div_duration_f64(start.elapsed());
    assert!(share < 0.02, "QEMU used {share} of a core");
}

#[test]
fn pauses_neither_bend_the_clock_nor_look_like_deadlock() {
    let mut guest = Session::start(case("reports::clock").cpus(2).flag("-v").command());
    // The calibration comes next. The ACPI timer that it reads wraps after 4.7 s.
    guest.wait_for_stderr("MiB of memory");
    pause(&guest, Duration::from_secs(5));

    let start = Instant::now();
    let before = clock_offset(&mut guest, start);
    pause(&guest, Duration::from_secs(2));
    let drift = (clock_offset(&mut guest, start) - before) / start.elapsed().as_secs_f64();
    assert!(drift.abs() < 0.01, "the guest's clock is off by {drift}");
}
