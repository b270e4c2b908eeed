//! What the host judges of channels, locks and panics. The first argument names a case.
#![no_std]
#![no_main]
extern crate alloc;

mod concurrency {
    pub mod endings;
    pub mod support;
}

use concurrency::{endings::*, support};

cases![
    every_wait_reason,
    deadlock_behind_dead_timers,
    mutex_cycle,
    no_false_alarm,
    main_goexit,
    main_panics,
    goroutine_panics,
    panic_while_unwinding,
    panic_in_a_printed_display,
    panics_on_every_core,
    cpu_exception,
    destructor_wakes_main,
    destructor_blocks,
    panic_in_a_scope,
    destructor_overflows,
    another_dies_first,
    destructor_blocks_beside_main,
    recoverable_destructor_overflows,
    select_needs_no_heap,
    reset_of_a_spent_function
];

#[burrow::main]
fn main() {
    burrow::println!("{} passed", run_case());
}
