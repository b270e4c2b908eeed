//! How a panic begins in a `no_std` program.

use super::{
    Panic, backtrace_of, has_fatal_panic, note_fatal_panic, report_first_cause, report_messages,
};
use crate::machine::{cpu, crash};
use crate::sched::clients::{dump, observe};
use crate::sched::model::{custom, goroutine, panic::Catcher};
use alloc::{boxed::Box, string::ToString};
use core::{any::Any, panic::Location, panic::PanicInfo};

#[cfg_attr(target_os = "none", panic_handler)]
fn panic(info: &PanicInfo) -> ! {
    let g = goroutine::try_current().filter(|_| cpu::guards() == 0);
    let location = info.location().unwrap_or(Location::caller());
    let Some(g) = g else {
        crash::fatal!("panic in {}: {} at {location}", custom::culprit(), info.message())
    };

    g.unwinding.is_panicking.set(true);
    // This runs the program's `Display`s, so it comes first, while another panic is harmless.
    let panic = Panic::new(info.message().to_string(), location.to_string(), g.unwinding.panic());
    observe::panic(panic.message());
    let catcher = g.unwinding.catcher.replace(Catcher::Nothing);
    g.unwinding.panic.set(Some(panic.clone()));
    if catcher == Catcher::Nothing || !info.can_unwind() {
        crash::report_only(&|report| {
            if !has_fatal_panic() {
                report_first_cause(report);
            }
            report_messages(report, &panic);
            dump::culprit(report, g.id(), |report| dump::live_goroutine(report, &g));
        });
    }
    if catcher == Catcher::Bottom {
        note_fatal_panic(&g, panic.clone(), backtrace_of(&g));
    }
    unwind(Box::new(panic))
}

pub(super) fn unwind(payload: Box<dyn Any + Send>) -> ! {
    let reason = unwinding::panic::begin_panic(payload);
    crash::fatal!("cannot unwind the stack (reason {})", reason.0)
}

pub(super) fn caught(payload: Box<dyn Any + Send>) -> Panic {
    *payload.downcast().expect("only `panic` and `goexit` unwind")
}

/// Such a panic was known to be fatal when it began.
pub(super) fn uncaught(_: Box<dyn Any + Send>) {}
