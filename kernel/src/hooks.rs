//! Gives the lower layers the functions of higher ones that they must call.
#![deny(unsafe_code)]

use crate::machine;
use crate::memory::stack;
use crate::sched::{self, dump, preempt, scavenge, schedtrace, trace, unwind};

pub fn install() {
    machine::hooks::set(machine::hooks::Hooks {
        interrupted: preempt::interrupted,
        page_fault: stack::handle_fault,
        first_cause: unwind::report_first_cause,
        describe: dump::describe,
        ending: trace::end,
    });
    sched::hooks::HOOKS.call_once(|| sched::hooks::Hooks {
        deadlock: dump::deadlock,
        low_memory: scavenge::relieve_pressure,
        periodic: |guard, now| {
            schedtrace::print_if_due(guard, now).min(scavenge::step_if_due(guard, now))
        },
        unwound: unwind::reached_bottom,
        #[cfg(feature = "std")]
        ending: crate::for_libc::drop_locals,
    });
}
