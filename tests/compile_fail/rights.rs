//! Mistakes in the scheduler. The test adds this file to a copy of the kernel, in `sched/run`.
#![deny(unsafe_code)]

use super::{park, schedule};
use crate::machine::PreemptGuard;
use crate::sched::model::rights::{Claim, Waker};
use crate::sched::model::{Held, Runnable, Stopped, global, goroutine};

fn queue_twice(p: Held, g: Runnable) {
    p.push_next(g);
    global::push(g); //~ use of moved value
}

fn read_after_another_core_may_have_freed_it(g: Runnable) -> u64 {
    global::push(g);
    g.id() //~ borrow of moved value
}

fn keep_a_reference(g: Runnable) -> u64 {
    let identity = &g.identity;
    global::push(g); //~ because it is borrowed
    identity.id
}

fn queue_and_resume(guard: &PreemptGuard, g: Stopped) {
    global::push(g.into_runnable());
    _ = g.resume(guard); //~ use of moved value
}

fn queue_one_that_is_running() {
    global::push(goroutine::current()); //~ mismatched types
}

fn remember_one_that_has_left(guard: &mut PreemptGuard) {
    let me = goroutine::current();
    schedule::leave(guard, move |_, g| _ = (g.park(), me.id())); //~ cannot be sent between threads
}

fn claim_twice(waker: Waker) {
    _ = waker.claim();
    _ = waker.claim(); //~ use of moved value
}

fn wake_twice(claim: Claim) {
    park::ready(claim);
    park::ready(claim); //~ use of moved value
}

fn make_a_second_waker() {
    _ = Waker::sole(); //~ unsafe function
}
