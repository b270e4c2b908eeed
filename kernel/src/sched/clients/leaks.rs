//! Goroutines that outlive `main`, or a test.

use super::{census, dump};
use crate::machine::clock::{self, MICROSECOND, Nanos, SECOND};
use crate::machine::{PreemptGuard, console::CONSOLE, crash, world::WORLD};
use crate::sched::model::goroutine::{self, Goroutine, State};
use crate::sched::model::{counters, settings};
use crate::sched::run::{explore, park, preempt};
use burrow_abi::{trace::WaitReason, wire};

/// How long goroutines get to finish.
const GRACE: Nanos = 2 * SECOND;

/// Under `--leaks`, ends the program unless all but `expected` goroutines soon end. A search without that
/// option only tells the command, and lets them go no further, since a real run would not.
pub fn check(expected: usize) {
    explore::point();
    let surplus = || counters::goroutines().saturating_sub(expected);
    if settings::get().forbids_leaks {
        let (end, mut nap) = (clock::now() + GRACE, 50 * MICROSECOND);
        while surplus() > 0 && clock::now() < end {
            park::sleep_until(end.min(clock::now() + nap));
            nap += nap / 2;
        }
        if let count @ 1.. = surplus() {
            fail(count);
        }
    } else if settings::get().chaos.is_some() && surplus() > 0 && blocked() >= expected {
        CONSOLE.lock().tell_host(&[wire::LEAK]);
    }
}

fn fail(count: usize) -> ! {
    let me = goroutine::current().id();
    crash::report(&|report| {
        report.tell_host(&[wire::LEAK]);
        let verb = if count == 1 { "goroutine has" } else { "goroutines have" };
        report.headline(format_args!("fatal error: {count} {verb} leaked"));
        dump::all(report, Some(me));
    })
}

/// How many goroutines are parked. One that is only on its way out does not count.
fn blocked() -> usize {
    let is_blocked =
        |g: &&Goroutine| g.state() == State::Waiting && g.reason.get() != WaitReason::Chaos;
    let mut count = 0;
    preempt::step_aside(&mut PreemptGuard::new(), |guard, _| {
        // SAFETY: the world is stopped.
        count = WORLD.stop(guard, |_| unsafe { census::all() }.filter(is_blocked).count());
    });
    count
}
