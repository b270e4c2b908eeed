//! What channels and locks tell the scheduler's tools. Each call is a `nop` unless one is in use.
#![deny(unsafe_code)]

use crate::sched::model::trace;
use burrow_abi::trace::Event;

pub use crate::sched::run::explore::point;
pub use burrow_abi::trace::Operation;

/// How much of a message a trace keeps.
const MAX_TEXT: usize = 200;

/// Records an operation of the calling goroutine.
#[inline(always)]
pub fn record<T>(operation: Operation, on: *const T) {
    trace::here((operation, on.addr() as u64), |g, &(operation, on), stack| Event::Use {
        g,
        operation,
        on,
        stack,
    });
}

/// A [`point`], and the operation that follows it.
#[inline(always)]
pub fn before<T>(operation: Operation, on: *const T) {
    point();
    record(operation, on);
}

#[inline(always)]
pub fn before_print(text: &[u8]) {
    point();
    trace::here(text, |g, text, stack| Event::Print {
        g,
        text: &text[..text.len().min(MAX_TEXT)],
        stack,
    });
}

pub fn panic(message: &str) {
    let message = &message[..message.floor_char_boundary(MAX_TEXT)];
    trace::here(message, |g, message, stack| Event::Panic { g, message, stack });
}
