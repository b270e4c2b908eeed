//! Changing the policy. With the world stopped, every runnable goroutine moves from the old to the new.

use super::driver::{self, DRIVER, Driver};
use super::{Policy, Reason, call::Caller, donations::Wait, task, waiting::WAITING};
use crate::machine::world::{WORLD, WorldStopped};
use crate::memory::stack::Peeker;
use crate::sched::{WaitReason, census, custom, global, holders::Obstacle, preempt, proc, wake};
use alloc::boxed::Box;

/// `None` is Go's policy.
#[track_caller]
pub fn to(policy: Option<Box<dyn Policy>>) {
    if custom::is_caller() {
        custom::report_blocking();
    }
    let mut driver = policy.map(Driver::new);
    let mut locked = DRIVER.lock();
    if locked.0.is_none() {
        locked.0 = Some(Caller::new());
    }
    preempt::step_aside(&mut locked.unlock(), |guard, _| {
        WORLD.stop(guard, |stopped| {
            move_goroutines(stopped, driver.is_some());
            core::mem::swap(&mut DRIVER.lock().1, &mut driver);
        });
        wake::work_added(guard);
    });
    // The old policy's destructor is the program's code, so it runs here.
    drop(driver);
}

fn move_goroutines(stopped: &WorldStopped, is_custom: bool) {
    let from_policy = WAITING.lock().drain();
    task::void_all();
    super::lookout::IS_NEEDED.store(false, core::sync::atomic::Ordering::Relaxed);
    custom::set(stopped, is_custom.then_some(&driver::HOOKS));
    proc::all().for_each(|p| p.end_slice(stopped));
    // The count of goroutines needs each to be in some queue.
    global::push_batch(from_policy);

    let peeker = Peeker::while_stopped(stopped);
    // SAFETY: the world is stopped.
    for g in unsafe { census::all() } {
        g.picked.set((0, g.cpu_time.get()));
        custom::note_priority(g.id(), g.priority.get());
        // Those that wait for a mutex already must lend their priorities too.
        if let Some(it) =
            Obstacle::of(g, &peeker).filter(|it| is_custom && it.reason == WaitReason::Mutex)
        {
            let wait = Wait { id: g.id(), priority: g.priority.get(), since: 0, mutex: it.address };
            WAITING.lock().donations.wait(wait, it.holder(0).unwrap_or(0));
        }
    }
    if is_custom {
        let from_go =
            proc::all().flat_map(|p| p.drain(stopped)).chain(core::iter::from_fn(global::pop));
        from_go.for_each(|g| WAITING.lock().add(g, Reason::Moved));
    }
}
