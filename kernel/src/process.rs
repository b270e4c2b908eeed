//! Ending the program.
#![deny(unsafe_code)]

use crate::drivers::drain::{Drained, drain};
use crate::machine::crash;
use crate::sched::unwind;
use core::fmt::Debug;

/// Ends the program, and runs no destructors. As on Unix, the exit status is the low eight bits of
/// `code`.
///
/// What has been written to TCP streams is sent first. If some of it cannot be, status 0 becomes 1.
pub fn exit(code: i32) -> ! {
    let mut status = code as u8;
    if drain() == Drained::WithLoss {
        status = status.max(1);
    }
    // As in Go, deferred code may choose the status of its own panic.
    if !unwind::has_fatal_panic() {
        unwind::wait_for_fatal_panic();
    }
    let _whole_lines = crate::io::print::wait_for_long_writes();
    crash::exit(status)
}

/// What `main` may return.
pub trait Termination {
    /// The exit status.
    fn report(self) -> i32;
}

impl Termination for () {
    fn report(self) -> i32 {
        0
    }
}

impl Termination for ! {
    fn report(self) -> i32 {
        self
    }
}

/// An error is printed, and gives status 1.
impl<T: Termination, E: Debug> Termination for Result<T, E> {
    fn report(self) -> i32 {
        self.map(T::report).inspect_err(|error| crate::eprintln!("Error: {error:?}")).unwrap_or(1)
    }
}

#[doc(hidden)]
pub fn run_main<T: Termination>(main: fn() -> T) -> i32 {
    // Kept opaque, so that `main` stays a function that a debugger can stop in.
    core::hint::black_box(main)().report()
}
