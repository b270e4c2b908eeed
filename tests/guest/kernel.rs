//! Tests of the scheduler and of memory. Each module needs a certain machine, which
//! `tests/host/kernel/main.rs` gives it.
#![no_std]
#![no_main]
extern crate alloc;

mod kernel {
    mod calls;
    mod fairness;
    mod handoff;
    mod heap;
    mod order;
    mod progress;
    mod registers;
    mod scavenger;
    mod stacks;
    mod support;
    mod tight;
    mod two_cores;
}
