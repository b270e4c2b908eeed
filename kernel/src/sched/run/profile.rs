//! `--profile`: each busy core's timer notes what it finds running.
#![deny(unsafe_code)]

use crate::machine::clock::{self, NEVER, Nanos};
use crate::machine::{PerCore, PreemptGuard, alarm, backtrace::Callers, cpu::per_core};
use crate::sched::model::{settings, site, thread, trace};
use burrow_abi::trace::{Event, SAMPLE_PERIOD};
use core::cell::Cell;

const DEPTH: usize = 128;

static DUE: PerCore<Cell<Nanos>> = per_core!(Cell::new(0));

/// Call this when a core begins to work. Samples keep to fixed times, so short bursts get their share.
pub fn resume(guard: &PreemptGuard) {
    if settings::get().takes_samples {
        let due = (clock::now() + 1).next_multiple_of(SAMPLE_PERIOD);
        DUE.get(guard).set(due);
        alarm::no_later_than(guard, due);
    }
}

/// sysmon's part. Returns when the next sample is due.
pub fn sample_if_due(guard: &PreemptGuard, now: Nanos) -> Nanos {
    let m = thread::try_current(guard).filter(|_| settings::get().takes_samples);
    let (Some(m), due) = (m, DUE.get(guard)) else { return NEVER };
    if let Some(late) = now.checked_sub(due.get()) {
        let periods = 1 + late / SAMPLE_PERIOD;
        let callers: Callers<DEPTH> =
            m.goroutine().into_iter().flat_map(site::saved_frames).collect();
        trace::record(&Event::Sample { periods: periods as u32, stack: callers.stack() });
        due.set(due.get() + periods * SAMPLE_PERIOD);
    }
    due.get()
}
