//! No wake-up is lost: once every M has settled, no goroutine is queued while a P is idle.
//! A goroutine here never ends, so only another P can run the next.

use super::runq::Proc;
use crate::sched::model::idle::{Idle, Spinner};
use loom::thread;
use std::rc::Rc;

models! {
    work_races_a_spinner_that_gives_up: 4 preemptions, catches NoFences;
    work_races_an_m_that_never_spun: 4 preemptions, catches NoFences;
    a_spinner_wakes_the_next: 2 preemptions, catches NoFences;
}

/// An M that has `p` and nothing to run. It also plays each M that it wakes.
fn search(idle: &Idle, busy: &Proc, p: u16, is_spinning: bool) {
    let woken = if is_spinning && !busy.rob().is_empty() {
        idle.found_work()
    } else {
        idle.give_up(Some(p), is_spinning, || !busy.queue.is_empty())
    };
    if let Some(Spinner(p)) = woken {
        search(idle, busy, p, true);
    }
}

/// P0 makes a goroutine for each other P. P1 has just run out of work, and the rest are idle.
fn run(procs: u16, may_spin: bool) {
    let (idle, busy) = (Rc::new(Idle::new()), Proc::new());
    (2..procs).for_each(|p| idle.put(p));
    let start = |p, is_spinning| {
        let (idle, busy) = (idle.clone(), busy.clone());
        thread::spawn(move || search(&idle, &busy, p, is_spinning))
    };
    let mut threads = vec![start(1, may_spin && idle.start_spinning(procs.into()))];
    for number in 1..procs {
        busy.owner().push(busy.item(number.into()));
        threads.extend(idle.work_added().map(|Spinner(p)| start(p, true)));
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    assert_eq!((busy.queue.len(), idle.count(), idle.spinners()), (0, 0, 0));
}

fn work_races_a_spinner_that_gives_up() {
    run(2, true);
}

fn work_races_an_m_that_never_spun() {
    run(2, false);
}

fn a_spinner_wakes_the_next() {
    run(3, true);
}
