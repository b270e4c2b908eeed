//! How a panic begins in a program with `std`, which has the panic handler. We have only its hook, and
//! cannot see a `catch_unwind`. So a panic is known to be fatal only once it has unwound the whole stack.

use super::{Panic, backtrace_of, note_fatal_panic};
use crate::machine::{backtrace::Backtrace, console::CONSOLE, cpu, crash};
use crate::sched::clients::observe;
use crate::sched::model::{custom, goroutine, panic::Catcher};
use alloc::{boxed::Box, string::String, string::ToString};
use core::{any::Any, panic::Location};

/// A goroutine's panic says nothing until it proves fatal, as in Go. A thread's is printed by `std`.
pub fn install_hook(shows_backtraces: bool) {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        let (message, location) =
            (message_of(info.payload()), info.location().unwrap_or(Location::caller()));
        let Some(g) = goroutine::try_current().filter(|_| cpu::guards() == 0) else {
            crash::fatal!("panic in {}: {message} at {location}", custom::culprit())
        };
        observe::panic(message);
        let backtrace = backtrace_of(&g);
        let follows_rust =
            g.unwinding.is_thread.get() && g.unwinding.catcher.get() != Catcher::Recover;
        if follows_rust || !info.can_unwind() {
            print(info);
            if shows_backtraces {
                let mut console = CONSOLE.lock();
                backtrace.write(&mut console);
                console.line(format_args!(""));
            }
        }
        let panic = Panic::new(message.into(), location.to_string(), None);
        g.unwinding.noted.set(Some(Box::new((panic, backtrace))));
    }));
}

fn message_of(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<&str>().copied();
    text.or(payload.downcast_ref::<String>().map(|text| &**text)).unwrap_or("Box<dyn Any>")
}

/// What the hook has noted of this panic. It has not seen one if the program has a hook of its own, or
/// if `resume_unwind` began it.
fn noted(payload: Box<dyn Any + Send>) -> (Panic, Backtrace) {
    let message = message_of(&*payload);
    match goroutine::current().unwinding.noted.take() {
        Some(noted) if noted.0.message() == message => *noted,
        _ => (Panic::new(message.into(), "?".into(), None), Backtrace::from_iter([])),
    }
}

pub(super) fn unwind(payload: Box<dyn Any + Send>) -> ! {
    std::panic::resume_unwind(payload)
}

pub(super) fn caught(payload: Box<dyn Any + Send>) -> Panic {
    noted(payload).0
}

pub(super) fn uncaught(payload: Box<dyn Any + Send>) {
    let (panic, backtrace) = noted(payload);
    note_fatal_panic(&goroutine::current(), panic, backtrace);
}
