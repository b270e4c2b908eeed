//! What the host judges of the scheduler and of memory. The first argument names a case.
#![no_std]
#![no_main]
extern crate alloc;

mod kernel {
    pub mod endings;
    pub mod reports;
    pub mod support;
}

use kernel::{endings, reports, support};

cases![
    endings::overflow,
    endings::overflow_by_one_large_frame,
    endings::overflow_of_a_reused_stack,
    endings::overflow_in_the_runtime,
    endings::overflow_in_main,
    endings::overflow_on_every_core,
    endings::panic_on_every_core,
    endings::heap_runs_out,
    endings::stacks_run_out,
    endings::spawning_runs_out,
    endings::threads_run_out,
    endings::thread_limit,
    endings::main_returns,
    endings::sleep_with_interrupts_off,
    reports::machine,
    reports::environment,
    reports::lines,
    reports::busy,
    reports::idle,
    reports::clock,
    reports::lagging_counter,
    reports::crowds_leave,
    reports::million,
    reports::date,
    reports::random,
    reports::working_machine
];

#[burrow::main]
fn main() {
    run_case();
}
