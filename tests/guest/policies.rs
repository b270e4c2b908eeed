//! Policies that a program sets. The labs on priorities and on policies have more. The first argument
//! names a case.
#![no_std]
#![no_main]
extern crate alloc;

#[path = "../../labs/support.rs"]
mod support;

use alloc::{collections::VecDeque, vec::Vec};
use burrow::policy::{Fair, Policy, Priority, Reason, Task};
use burrow::runtime::{self, cpu_time, gomaxprocs, gosched, reset_policy, set_policy, stats};
use burrow::sync::{Mutex, WaitGroup};
use burrow::time::{Duration, Instant, sleep};
use burrow::{chan, go, println};
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use support::*;

cases![
    reasons_and_notes,
    the_top_priority_never_waits_long,
    a_sleeper_need_not_wait_for_its_core,
    a_call_that_returns_waits_its_turn,
    fair_follows_weights,
    fair_starves_nobody,
    a_switch_loses_nothing,
    a_switch_ends_an_inversion,
    a_policy_may_wake_others,
    any_slice_makes_progress,
    times,
    three_jobs,
    drops,
    forgets,
    panics,
    sleeps,
    locks,
    sets_another,
    recurses,
    loops,
    returns_an_old_task,
    priority_without_a_policy,
    priority_after_a_reset,
    priority_in_a_blind_policy,
    holds_new_goroutines,
];

#[burrow::main]
fn main() {
    run_case();
}

/// Takes turns, and passes each task through a function first.
struct Turns<F>(VecDeque<Task>, Duration, F);

fn take_turns(slice: Duration, on_ready: impl FnMut(Task) -> Option<Task> + Send + 'static) {
    set_policy(Turns(VecDeque::new(), slice, on_ready));
}

impl<F: FnMut(Task) -> Option<Task> + Send + 'static> Policy for Turns<F> {
    fn ready(&mut self, task: Task) {
        self.0.extend((self.2)(task));
    }

    fn pick(&mut self) -> Option<(Task, Duration)> {
        Some((self.0.pop_front()?, self.1))
    }
}

fn reasons_and_notes() {
    let (log, seen) = chan::bounded(100);
    take_turns(ms(3), move |mut task| {
        if task.id() != 1 {
            log.try_send(*task).unwrap();
        }
        task.set_note(task.note() + 1);
        Some(task)
    });
    go(|| (gosched(), sleep(ms(1)), spin_for(ms(4)))).join();
    let seen: Vec<_> = seen.try_iter().collect();
    let reasons: Vec<_> = seen.iter().map(|status| (status.reason(), status.note())).collect();
    use Reason::*;
    assert_eq!(reasons, [(New, 0), (Yielded, 1), (Woken, 2), (Preempted, 3)]);
    assert!((ms(3)..us(3100)).contains(&seen[3].last_run()), "{seen:?}");
    assert_eq!(seen[3].cpu_time(), seen.iter().map(|status| status.last_run()).sum());
}

fn the_top_priority_never_waits_long() {
    set_policy(Priority::default());
    let _loops: Vec<_> = (0..2 * gomaxprocs(0)).map(|_| Background::spinner()).collect();
    let (wake, woken) = chan::bounded::<Instant>(1);
    let receiver = at(9, move || woken.iter().map(|sent| sent.elapsed()).max().unwrap());
    let sleeper = at(9, || (1..30).map(|nap| timed(|| sleep(us(nap * 97))) - us(nap * 97)).max());
    let late = sleeper.join().unwrap();
    runtime::set_priority(5);
    for _ in 0..30 {
        spin_for(us(700));
        wake.send(Instant::now()).unwrap();
    }
    drop(wake);
    let waited = receiver.join();
    println!("{late:?} {waited:?}");
    assert!(late < ms(1) && waited < ms(1), "after a timer {late:?}, after a send {waited:?}");
}

/// With no `pause`, a core on the virtual clock keeps the others waiting for its whole slice.
fn a_sleeper_need_not_wait_for_its_core() {
    set_policy(Priority::default());
    let busy = || Background::repeat(|| (0..100).for_each(|step| _ = core::hint::black_box(step)));
    let _loops = [(); 8].map(|()| busy());
    let late = at(9, || median((0..20).map(|_| timed(|| sleep(ms(1))) - ms(1)).collect())).join();
    assert!(late < us(100), "{late:?}");
}

fn a_call_that_returns_waits_its_turn() {
    set_policy(Priority::default());
    // Its P is idle when it comes back, so it needs nobody's leave to go on.
    let low = at(-1, || (runtime::syscall(|| sleep(ms(1))), spin_for(ms(20))));
    let late = timed(|| sleep(ms(3))) - ms(3);
    assert!(late < us(300) && !low.is_finished(), "{late:?}");
}

fn fair_follows_weights() {
    set_policy(Fair::default());
    let deadline = Instant::now() + ms(260);
    let share = move || (spin_until(|| Instant::now() >= deadline), cpu_time()).1;
    let shares = [-1, 0, 1, 2].map(|priority| at(priority, share)).map(|it| it.join());
    for (share, due) in shares.into_iter().zip([20, 40, 80, 120]) {
        assert!(share.abs_diff(ms(due)) < ms(5), "{shares:?}");
    }
}

fn fair_starves_nobody() {
    fn chain(deadline: Instant) {
        spin_for(ms(1));
        if Instant::now() < deadline {
            go(move || chain(deadline));
        }
    }
    // Neither the time before the policy nor a long sleep counts for much.
    spin_for(ms(30));
    set_policy(Fair::default());
    let deadline = Instant::now() + ms(90);
    go(move || chain(deadline));
    go(move || (sleep(ms(45)), spin_until(|| Instant::now() >= deadline)));
    let (mut last, mut longest) = (Instant::now(), ms(0));
    while last < deadline {
        longest = longest.max(last.elapsed());
        last = Instant::now();
        spin_for(us(20));
    }
    assert!(longest < ms(8), "{longest:?}");
}

fn a_switch_loses_nothing() {
    const COUNT: usize = 1000;
    let log = &Log::with_room(COUNT);
    burrow::scope(|s| {
        for number in 0..COUNT {
            s.go(move || (gosched(), sleep(us(number as u64)), log.note(number)));
            match number % 300 {
                0 | 50 => set_policy(Priority::default()),
                20 => set_policy(Fair::default()),
                70 => take_turns(Duration::MAX, Some),
                90 => reset_policy(),
                _ => {}
            }
        }
    });
    log.has_each_once();
}

fn a_switch_ends_an_inversion() {
    static MUTEX: Mutex<()> = Mutex::new(());
    at(-2, || (MUTEX.lock(), sleep(ms(2))).1);
    sleep(us(100));
    let high = at(2, || drop(MUTEX.lock()));
    sleep(us(100));
    runtime::gc();
    set_policy(Priority::default());
    assert!(spin_within(ms(4), || high.is_finished()));
}

fn a_policy_may_wake_others() {
    static STARTED: WaitGroup = WaitGroup::new();
    STARTED.add(1);
    let mut is_first = true;
    take_turns(ms(1), move |task| {
        if core::mem::take(&mut is_first) {
            println!("the policy prints");
            go(|| STARTED.done());
        }
        Some(task)
    });
    STARTED.wait();
}

fn any_slice_makes_progress() {
    struct Restless(VecDeque<Task>);
    impl Policy for Restless {
        fn ready(&mut self, task: Task) {
            self.0.push_back(task);
        }

        fn pick(&mut self) -> Option<(Task, Duration)> {
            Some((self.0.pop_front()?, Duration::ZERO))
        }

        fn preempts(&mut self, _: &burrow::policy::Status) -> bool {
            true
        }
    }
    set_policy(Restless(VecDeque::new()));
    in_parallel(8, |_| spin_until(|| cpu_time() > ms(1)));
}

fn three_jobs() {
    take_turns(SLICE, Some);
    in_parallel(3, |_| spin_for(ms(2)));
    sleep(ms(1));
}

fn times() {
    // Under Go's policy these run as 2, 0, 1.
    in_parallel(3, |_| spin_for(ms(2)));
    let runtime::Stats { waiting, response, turnaround, .. } = stats();
    let is_about = |time: Duration, expected| time.abs_diff(ms(expected)) < us(500);
    assert!(response.count == 4 && is_about(response.total, 2 + 4), "{response:?}");
    assert!(turnaround.count == 3 && is_about(turnaround.mean(), 4), "{turnaround:?}");
    assert!(is_about(turnaround.longest, 6), "{turnaround:?}");

    // A yield is a wait, and a sleep is none.
    go(|| spin_for(ms(3)));
    gosched();
    sleep(ms(20));
    let after = stats().waiting;
    assert!(
        after.count == waiting.count + 3 && is_about(after.total - waiting.total, 3),
        "{after:?}"
    );
}

/// Does something wrong with the first goroutine that is new.
fn misbehave(mut mistake: impl FnMut(Task) -> Option<Task> + Send + 'static) {
    take_turns(ms(1), move |task| match task.reason() {
        Reason::New => mistake(task),
        _ => Some(task),
    });
    let victim = go(|| sleep(ms(1)));
    println!("{}", victim.id());
    victim.join();
}

fn drops() {
    misbehave(|_| None);
}

fn forgets() {
    misbehave(|task| (core::mem::forget(task), None).1);
}

fn panics() {
    misbehave(|_| panic!("on purpose"));
}

fn sleeps() {
    misbehave(|task| (sleep(ms(1)), Some(task)).1);
}

fn locks() {
    static MUTEX: Mutex<()> = Mutex::new(());
    let _held = MUTEX.lock();
    misbehave(|task| (MUTEX.lock(), Some(task)).1);
}

fn sets_another() {
    misbehave(|task| (reset_policy(), Some(task)).1);
}

fn recurses() {
    fn descend(depth: u64) -> u64 {
        core::hint::black_box(&[depth; 64]);
        if depth == u64::MAX { 0 } else { descend(depth + 1) ^ core::hint::black_box(depth) }
    }
    misbehave(|task| (descend(0) > 0).then_some(task));
}

fn loops() {
    static NEVER: AtomicU64 = AtomicU64::new(0);
    misbehave(|task| (spin_until(|| NEVER.load(SeqCst) > 0), Some(task)).1);
}

fn returns_an_old_task() {
    let (keep, kept) = chan::bounded(1);
    take_turns(Duration::MAX, move |task| match task.reason() {
        Reason::New => keep.try_send(task).err().map(|_| unreachable!()),
        _ => Some(task),
    });
    let victim = go(|| ());
    take_turns(ms(1), move |task| match kept.try_recv() {
        Ok(old) => (core::mem::forget(task), Some(old)).1,
        Err(_) => Some(task),
    });
    victim.join();
}

fn priority_without_a_policy() {
    at(0, || ()).join();
    _ = [3, 4].map(|priority| at(priority, || ()).join());
}

fn priority_after_a_reset() {
    set_policy(Priority::default());
    at(3, || sleep(ms(100)));
    burrow::eprintln!("before");
    reset_policy();
}

fn priority_in_a_blind_policy() {
    take_turns(ms(1), Some);
    _ = [3, 3].map(|priority| at(priority, || ())).map(|it| it.join());
}

fn holds_new_goroutines() {
    set_policy(Priority::default());
    burrow::Builder::new().name("unborn").priority(-1).go(|| ()).unwrap();
    go(|| ());
    runtime::dump();
}
