//! Stopping the world: no core works while another has stopped it, each has flushed before it goes
//! on, and none is left halted.

use super::Payload;
use crate::machine::world::World;
use crate::machine::{PreemptGuard, x86};
use loom::thread;
use std::rc::Rc;

models! {
    a_stop_races_a_core_that_wakes: 3 preemptions, catches NoFences and Relaxed;
    two_cores_stop_at_once: 3 preemptions, catches Relaxed;
}

/// Runs each function on a core of its own. They share a number that no lock guards.
fn on_two_cores(cores: [fn(&World, &Payload); 2]) -> usize {
    x86::set_count(2);
    let shared = Rc::new((World::new(), Payload::new(0)));
    let other = shared.clone();
    let other = thread::spawn(move || {
        x86::become_core(1);
        cores[1](&other.0, &other.1);
    });
    cores[0](&shared.0, &shared.1);
    other.join().unwrap();
    x86::set_count(0);
    shared.1.get()
}

/// A core that has nothing more to do halts at a safepoint, until the number shows that all is over.
fn idle(world: &World, number: &Payload, last: usize) {
    while number.get() < last {
        world.safepoint_during(&PreemptGuard, x86::wait_for_ipi);
    }
}

fn stop(world: &World, number: &Payload) {
    world.stop(&PreemptGuard, |stopped| {
        let other = 1 - x86::cpu::index();
        let before = x86::flushes(other);
        // An idle core need not have woken so far, and this makes it.
        stopped.flush_every_core();
        assert_ne!(x86::flushes(other), before);
        number.increment();
    });
}

fn a_stop_races_a_core_that_wakes() {
    let total = on_two_cores([stop, |world, number| {
        world.safepoint_during(&PreemptGuard, || {});
        idle(world, number, 1);
        // One flush was asked for during the stop, and one is owed after it.
        assert_eq!(x86::flushes(1), 2);
    }]);
    assert_eq!(total, 1);
}

fn two_cores_stop_at_once() {
    let core = |world: &World, number: &Payload| {
        stop(world, number);
        idle(world, number, 2);
    };
    assert_eq!(on_two_cores([core; 2]), 2);
}
