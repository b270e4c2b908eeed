//! Running the `#[burrow::test]` functions. [`burrow_abi::harness`] has the protocol.

use crate::machine::console::{CONSOLE, Stream};
use crate::machine::entry::section;
use crate::process::{Termination, run_main};
use crate::sched::{leaks, timer, unwind};
use crate::time::{self, Duration};
use crate::{Builder, env, eprintln, recover, runtime};
use burrow_abi::harness::{BEGIN, END, FAILED};

/// What Linux gives a main thread. Runaway recursion would take seconds to fill `main`'s limit.
const STACK_LIMIT: usize = 8 << 20;
/// Goroutines that a test has waited for may still be on their way out. They get this many naps.
const NAPS: usize = 20;
const NAP: Duration = Duration::from_micros(500);

/// What the attribute leaves in the `burrow_tests` section.
#[doc(hidden)]
pub struct Test {
    pub path: &'static str,
    pub function: &'static (dyn Function + Sync),
    /// The text that the panic's message must hold, which may be empty.
    pub should_panic: Option<&'static str>,
}

/// A test's function, whatever it returns.
#[doc(hidden)]
pub trait Function {
    /// Returns an exit status, as `main` does.
    fn run(&self) -> i32;
}

impl<T: Termination> Function for fn() -> T {
    fn run(&self) -> i32 {
        run_main(*self)
    }
}

/// Makes sure that the section exists.
#[used]
#[unsafe(link_section = "burrow_tests")]
static NONE: [Test; 0] = [];

/// Stands in for `main` in a build for tests. The linker drops it from any other.
#[unsafe(no_mangle)]
fn __burrow_test_main() -> i32 {
    // SAFETY: only the attribute puts anything in the section.
    let tests = unsafe { section!(burrow_tests, Test) };
    let fresh = (runtime::num_goroutine(), runtime::gomaxprocs(0));
    let is_fresh = || (runtime::num_goroutine(), runtime::gomaxprocs(0)) == fresh && !timer::any();

    for path in env::tests() {
        let test = tests.iter().find(|test| test.path == path).expect("the host listed the test");
        mark(BEGIN);
        let goroutine = Builder::new().name(path).stack_limit(STACK_LIMIT).go(|| passes(test));
        let goroutine = goroutine.expect("cannot start the test");
        let verdict = recover(|| goroutine.join());
        // Another goroutine's panic may be what let the test return.
        unwind::wait_for_fatal_panic();
        if !verdict.inspect_err(|_| eprintln!("note: the test called goexit")).unwrap_or(false) {
            mark(FAILED);
            return 1;
        }
        leaks::check(fresh.0);
        // What a test leaves behind could disturb the next, which then gets a boot of its own.
        if !settles(is_fresh) {
            break;
        }
    }
    mark(END);
    // To return would check for leaks again, and count what the init functions have started.
    crate::process::exit(0)
}

/// An unexpected panic is left to end the program, with its backtrace.
fn passes(test: &Test) -> bool {
    let Some(expected) = test.should_panic else { return test.function.run() == 0 };
    match recover(|| test.function.run()) {
        Err(panic) if panic.message().contains(expected) => return true,
        Err(panic) => eprintln!(
            "note: the panic at {} did not contain the expected string\n      \
             panic message: {:?}\n expected substring: {expected:?}",
            panic.location(),
            panic.message(),
        ),
        Ok(_) => eprintln!("note: test did not panic as expected"),
    }
    false
}

fn settles(is_fresh: impl Fn() -> bool) -> bool {
    is_fresh()
        || (0..NAPS).any(|_| {
            time::sleep(NAP);
            is_fresh()
        })
}

fn mark(byte: u8) {
    CONSOLE.lock().select(Stream::Stdout).write(&[byte]);
}

// `rustc --test` writes a `main` that would take these two from `std` and `test`. It never runs.

#[doc(hidden)]
pub fn unused_runner(_: &[&Test]) {}

#[cfg_attr(target_os = "none", lang = "start")]
fn unused_start<T>(_: fn() -> T, _: isize, _: *const *const u8, _: u8) -> isize {
    unreachable!("a program starts in `machine::boot`")
}
