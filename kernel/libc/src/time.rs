//! Clocks and sleep.

use crate::errno::{Errno, Result, c};
use burrow::time::{self, Duration, Instant, SystemTime, UNIX_EPOCH};
use burrow::{for_libc, runtime};
use libc::{c_int, clockid_t, timespec};

fn read(clock: clockid_t) -> Result<Duration> {
    match clock {
        libc::CLOCK_MONOTONIC
        | libc::CLOCK_MONOTONIC_RAW
        | libc::CLOCK_MONOTONIC_COARSE
        | libc::CLOCK_BOOTTIME => Ok(for_libc::uptime()),
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => {
            Ok(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
        }
        libc::CLOCK_THREAD_CPUTIME_ID => Ok(runtime::cpu_time()),
        _ => Err(Errno(libc::EINVAL)),
    }
}

pub fn duration(time: &timespec) -> Result<Duration> {
    let parts = u64::try_from(time.tv_sec).ok().zip(u32::try_from(time.tv_nsec).ok());
    let valid = parts.filter(|&(_, nanos)| nanos < 1_000_000_000);
    valid.map(|(seconds, nanos)| Duration::new(seconds, nanos)).ok_or(Errno(libc::EINVAL))
}

/// The moment at which `clock` will show `time`.
pub fn moment(clock: clockid_t, time: &timespec) -> Result<Instant> {
    Ok(match clock {
        libc::CLOCK_MONOTONIC => for_libc::boot() + duration(time)?,
        _ => Instant::now() + duration(time)?.saturating_sub(read(clock)?),
    })
}

export! {
    fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
        c(read(clock).map(|now| {
            time.write(timespec { tv_sec: now.as_secs() as _, tv_nsec: now.subsec_nanos().into() });
            0
        }))
    }

    /// No signal ever ends a sleep early.
    fn clock_nanosleep(clock: clockid_t, flags: c_int, time: *const timespec, _: *mut timespec) -> c_int {
        let span = match flags & libc::TIMER_ABSTIME {
            0 => duration(&*time),
            _ => moment(clock, &*time).map(|end| end - Instant::now()),
        };
        span.map(time::sleep).map_or_else(|Errno(number)| number, |()| 0)
    }

    fn nanosleep(time: *const timespec, _: *mut timespec) -> c_int {
        c(duration(&*time).map(time::sleep).map(|()| 0))
    }
}
