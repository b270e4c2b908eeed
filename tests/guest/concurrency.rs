//! Tests of channels, `select!`, locks, timers, contexts and panics. Many restate one of Go's own,
//! whose name their comment gives.
//!
//! Most hold whatever the timing, and need no preemption. The ignored ones need the virtual clock.
#![no_std]
#![no_main]
extern crate alloc;

mod concurrency {
    mod channels;
    mod contexts;
    mod inits;
    mod locks;
    mod panics;
    mod selects;
    mod support;
    mod timers;
}
