//! Checks of the scheduler and of memory. Each argument is a group, such as `stacks`, or one check,
//! such as `stacks::frozen_stacks_can_be_borrowed_from`.
#![no_std]
#![no_main]
extern crate alloc;

/// Lists a group's checks.
macro_rules! checks {
    ($($check:ident),* $(,)?) => {
        pub const CHECKS: &[crate::Check] =
            &[$((concat!(module_path!(), "::", stringify!($check)), $check)),*];
    };
}

mod kernel {
    pub mod calls;
    pub mod endings;
    pub mod fairness;
    pub mod heap;
    pub mod order;
    pub mod progress;
    pub mod registers;
    pub mod scavenger;
    pub mod shows;
    pub mod stacks;
    pub mod support;
    pub mod tight;
    pub mod timed_calls;
    pub mod two_cores;
}

use burrow::runtime::{gomaxprocs, num_goroutine};
use burrow::{env, eprintln};
use kernel::*;

type Check = (&'static str, fn());

const GROUPS: &[&[Check]] = &[
    calls::CHECKS,
    endings::CHECKS,
    fairness::CHECKS,
    heap::CHECKS,
    order::CHECKS,
    progress::CHECKS,
    registers::CHECKS,
    scavenger::CHECKS,
    shows::CHECKS,
    stacks::CHECKS,
    tight::CHECKS,
    timed_calls::CHECKS,
    two_cores::CHECKS,
];

#[burrow::main]
fn main() {
    let procs = gomaxprocs(0);
    for wanted in env::args().skip(1).take_while(|arg| arg != "--") {
        let mut found = false;
        for &(path, check) in GROUPS.iter().copied().flatten() {
            let name = path.trim_start_matches("main::kernel::");
            if name == wanted || name.split("::").next() == Some(&wanted) {
                found = true;
                // The last of these lines names the check that failed or hung.
                eprintln!("check {name}");
                check();
                if !name.starts_with("endings") {
                    support::sleep_until(|| num_goroutine() == 1);
                    gomaxprocs(procs);
                }
            }
        }
        assert!(found, "there is no check {wanted}");
    }
}
