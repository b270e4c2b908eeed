//! Where a policy's code runs: on a stack of its own, as a goroutine that has no M.
//!
//! As a goroutine, it can use what ordinary code does, such as thread-locals and `println!`. With no M, it
//! cannot reach a P or switch, so every way to block ends in a report.

use crate::machine::{PreemptGuard, context, crash::fatal};
use crate::memory::stack_pool;
use crate::sched::goroutine::{self, Goroutine, Identity};
use crate::sched::{site::Site, spawn, thread, unwind};
use alloc::boxed::Box;
use core::ptr;

const STACK_SIZE: usize = 128 << 10;

pub struct Caller(Box<Goroutine>);

// SAFETY: only the core that has the `&mut` for a call uses the goroutine, and only during the call.
unsafe impl Send for Caller {}

impl Caller {
    /// Its stack is never given back.
    #[track_caller]
    pub fn new() -> Self {
        let (id, parent) = (spawn::next_id(&PreemptGuard::new()), goroutine::current().id());
        let identity = Identity { id, parent, name: Some("policy".into()), site: Site::here() };
        Self(Box::new(Goroutine::stand_in(identity, stack_pool::take_fixed(STACK_SIZE))))
    }

    /// Call this on g0.
    pub fn run<R>(&mut self, guard: &PreemptGuard, f: impl FnOnce() -> R) -> R {
        let (m, stack) = (thread::current(guard), self.0.stack().expect("it was made with one"));
        thread::set_current(guard, None);
        guard.set_goroutine(ptr::from_mut(&mut *self.0).cast());
        // A panic gets this far only if the program has a panic hook of its own.
        let f =
            || unwind::catch_unwind(f).unwrap_or_else(|_| fatal!("panic in the scheduling policy"));
        // SAFETY: the stack is this caller's alone.
        let result = unsafe { context::call_on(stack.top() & !15, f) };
        guard.set_goroutine(ptr::null_mut());
        thread::set_current(guard, Some(m));
        result
    }
}
