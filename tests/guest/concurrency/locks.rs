use super::support::{assert_panics, blocked, ms, settle, together, with_procs};
use super::timers::takes;
use alloc::vec::Vec;
use alloc::{format, vec};
use burrow::runtime::{goexit, gosched};
use burrow::sync::{Arc, Condvar, LazyLock, Mutex, Once, OnceLock, RwLock, WaitGroup};
use burrow::time::{self, Duration, Instant};
use burrow::{chan, go, scope};
use core::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::SeqCst};

/// Go: `TestMutex`.
#[burrow::test]
fn mutex_excludes() {
    static COUNT: Mutex<usize> = Mutex::new(0);
    let held = COUNT.lock();
    assert!(COUNT.try_lock().is_none());
    assert_eq!(format!("{COUNT:?}"), "Mutex(<locked>)");
    drop(held);
    assert!(COUNT.try_lock().is_some());
    together(10, |_| {
        for round in 0..1000 {
            let mut count = COUNT.try_lock().unwrap_or_else(|| COUNT.lock());
            let before = *count;
            if round % 7 == 0 {
                gosched();
            }
            *count = before + 1;
        }
    });
    assert_eq!(*COUNT.lock(), 10_000);
}

#[burrow::test]
fn any_goroutine_may_unlock() {
    let mutex = Mutex::new(1);
    scope(|s| {
        let mut guard = mutex.lock();
        s.go(move || *guard += 1);
        assert_eq!(*mutex.lock(), 2);
    });
}

#[burrow::test]
fn a_panic_unlocks() {
    let (mutex, rwlock) = (Mutex::new(()), RwLock::new(()));
    assert_panics("held", || {
        let _guards = (mutex.lock(), rwlock.write());
        panic!("held")
    });
    assert!(mutex.try_lock().is_some() && rwlock.try_write().is_some());
}

/// Go: `TestMutexFairness`.
#[burrow::test]
#[ignore = "needs --seed"]
fn mutex_fairness() {
    let (mutex, stop) = (Mutex::new(()), AtomicBool::new(false));
    scope(|s| {
        s.go(|| {
            while !stop.load(SeqCst) {
                let _held = mutex.lock();
                time::sleep(Duration::from_micros(100));
            }
        });
        for _ in 0..10 {
            time::sleep(Duration::from_micros(150));
            let start = Instant::now();
            drop(mutex.lock());
            assert!(start.elapsed() < ms(3), "it waited {:?}", start.elapsed());
        }
        stop.store(true, SeqCst);
    });
}

#[burrow::test]
#[ignore = "needs --seed"]
fn starving_mutex_hands_over() {
    static ORDER: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    with_procs(1, || {
        let held = ORDER.lock();
        for number in 0..3 {
            blocked(move || ORDER.lock().push(number));
        }
        drop(held);
        let held = ORDER.try_lock().expect("a newcomer may barge");
        // The first waiter wakes, finds that it has lost after 3 ms, and goes back to the front.
        settle();
        drop(held);
        assert_eq!(*ORDER.lock(), [0, 1, 2]);
        assert!(ORDER.try_lock().is_some(), "starvation ends with the line");
    });
}

/// Go: `TestParallelReaders`.
#[burrow::test]
fn parallel_readers() {
    static LOCK: RwLock<()> = RwLock::new(());
    static INSIDE: WaitGroup = WaitGroup::new();
    for readers in 1..=4 {
        INSIDE.add(readers);
        together(readers, |_| {
            let _reading = LOCK.read();
            INSIDE.done();
            INSIDE.wait();
        });
    }
}

/// Go: `TestRWMutex`.
#[burrow::test]
fn rwlock_excludes() {
    const WRITER: isize = 10_000;
    let (lock, activity) = (RwLock::new(0), AtomicIsize::new(0));
    let writing = lock.write();
    assert!(lock.try_read().is_none() && lock.try_write().is_none());
    drop(writing);
    let reading = lock.try_read().unwrap();
    assert!(lock.try_read().is_some() && lock.try_write().is_none());
    drop(reading);

    let visit = |weight: isize, allowed: isize| {
        assert!(activity.fetch_add(weight, SeqCst) < allowed);
        gosched();
        activity.fetch_sub(weight, SeqCst);
    };
    let turn = |role: usize| {
        if role < 2 {
            let mut writes = lock.write();
            visit(WRITER, 1);
            *writes += 1;
        } else {
            let _reading = lock.read();
            visit(1, WRITER);
        }
    };
    for procs in [1, 4, 10] {
        with_procs(procs, || {
            for readers in [1, 3, 10] {
                together(2 + readers, |role| (0..50).for_each(|_| turn(role)));
            }
        });
    }
    assert_eq!(lock.into_inner(), 9 * 2 * 50);
}

#[burrow::test]
#[ignore = "needs --seed"]
fn readers_and_writers_take_turns() {
    static LOCK: RwLock<u32> = RwLock::new(0);
    let reading = LOCK.read();
    blocked(|| *LOCK.write() = 1);
    assert!(LOCK.try_read().is_none(), "a waiting writer keeps readers out");
    let early = blocked(|| *LOCK.read());
    let second_writer = blocked(|| *LOCK.write() = 2);
    let late = blocked(|| *LOCK.read());
    drop(reading);
    assert_eq!((early.join(), late.join()), (1, 1));
    second_writer.join();
    assert_eq!(*LOCK.read(), 2);
}

/// Starts `count` goroutines, each of which is waiting before the next starts. They send their
/// numbers as they wake.
fn waiters(condvar: &'static Condvar, count: usize) -> chan::Receiver<usize> {
    static MUTEX: Mutex<()> = Mutex::new(());
    let (awake, woken) = chan::bounded(count);
    for (number, awake) in vec![awake; count].into_iter().enumerate() {
        let held = MUTEX.lock();
        go(move || {
            drop(condvar.wait(held));
            awake.send(number).unwrap();
        });
    }
    drop(MUTEX.lock());
    woken
}

/// Go: `TestCondSignal`.
#[burrow::test]
fn signal_wakes_one() {
    static CONDVAR: Condvar = Condvar::new();
    CONDVAR.notify_one();
    CONDVAR.notify_all();
    let woken = waiters(&CONDVAR, 2);
    for number in 0..2 {
        settle();
        assert!(woken.is_empty());
        CONDVAR.notify_one();
        assert_eq!(woken.recv(), Ok(number));
    }
}

/// Go: `TestCondSignalGenerations`.
#[burrow::test]
fn signal_generations() {
    static CONDVAR: Condvar = Condvar::new();
    let woken = waiters(&CONDVAR, 100);
    for number in 0..100 {
        CONDVAR.notify_one();
        assert_eq!(woken.recv(), Ok(number));
    }
}

/// Go: `TestCondBroadcast`.
#[burrow::test]
fn broadcast_rounds() {
    const WAITERS: usize = 200;
    const ROUNDS: usize = 100;
    let (round, condvar) = (Mutex::new(0), Condvar::new());
    let (running, all_running) = chan::bounded(WAITERS);
    together(WAITERS + 1, |role| {
        for expected in 1..=ROUNDS {
            if role == 0 {
                assert_eq!(all_running.iter().take(WAITERS).count(), WAITERS);
                *round.lock() = expected;
                condvar.notify_all();
            } else {
                let held = round.lock();
                running.send(()).unwrap();
                assert_eq!(*condvar.wait(held), expected);
            }
        }
    });
}

/// Notifications and timeouts race for the same waiters.
#[burrow::test]
fn condvar_queue() {
    let (items, condvar) = (Mutex::new(0_u32), Condvar::new());
    together(6, |role| {
        for round in 0..500 {
            if role < 3 {
                *items.lock() += 1;
                if round % 5 == 0 {
                    condvar.notify_all()
                } else {
                    condvar.notify_one()
                }
                gosched();
            } else {
                let timeout = Duration::from_micros(round % 40);
                let held = condvar.wait_timeout_while(items.lock(), timeout, |n| *n == 0).0;
                *condvar.wait_while(held, |items| *items == 0) -= 1;
            }
        }
    });
    assert_eq!(items.into_inner(), 0);
}

#[burrow::test]
#[ignore = "needs --seed"]
fn condvar_timeouts() {
    let (mutex, condvar) = (Mutex::new(0), Condvar::new());
    assert!(takes(10, || condvar.wait_timeout(mutex.lock(), ms(10))).1.timed_out());
    scope(|s| {
        s.go(|| {
            for _ in 0..3 {
                time::sleep(ms(4));
                *mutex.lock() += 1;
                condvar.notify_one();
            }
        });
        let until_three = |timeout| condvar.wait_timeout_while(mutex.lock(), timeout, |n| *n < 3).1;
        assert!(takes(10, || until_three(ms(10))).timed_out());
        assert!(!until_three(Duration::MAX).timed_out());
    });
}

/// Go: `TestWaitGroup`.
#[burrow::test]
fn wait_group_barriers() {
    let (first, second) = (WaitGroup::new(), WaitGroup::new());
    for _ in 0..8 {
        first.add(16);
        second.add(16);
        let (exited, exits) = chan::bounded(16);
        for (first, second, exited) in vec![(first.clone(), second.clone(), exited); 16] {
            go(move || {
                first.done();
                second.wait();
                exited.send(()).unwrap();
            });
        }
        first.wait();
        for _ in 0..16 {
            gosched();
            assert!(exits.is_empty());
            second.done();
        }
        assert_eq!(exits.iter().count(), 16);
    }
}

/// Go: `TestWaitGroupRace`.
#[burrow::test]
fn wait_group_race() {
    for _ in 0..1000 {
        let (group, count) = (WaitGroup::new(), Arc::new(AtomicUsize::new(0)));
        for count in [count.clone(), count.clone()] {
            group.go(move || _ = count.fetch_add(1, SeqCst));
        }
        group.wait();
        assert_eq!(count.load(SeqCst), 2);
    }
}

/// Go: `TestWaitGroupMisuse`.
#[burrow::test]
fn wait_group_misuse() {
    let group = WaitGroup::new();
    group.add(1);
    group.done();
    assert_panics("sync: negative WaitGroup counter", || group.done());
    group.go(|| goexit());
    group.wait();
}

/// Go: `TestOnce`.
#[burrow::test]
fn once_runs_once() {
    static ONCE: Once = Once::new();
    let runs = AtomicUsize::new(0);
    together(10, |_| {
        ONCE.call_once(|| {
            settle();
            runs.fetch_add(1, SeqCst);
        });
        assert_eq!((runs.load(SeqCst), ONCE.is_completed()), (1, true));
    });
}

/// Go: `TestOncePanic`.
#[burrow::test]
fn once_panic() {
    let once = Once::new();
    assert_panics("failed", || once.call_once(|| panic!("failed")));
    once.call_once(|| unreachable!());
}

/// With no preemption, a waiter that spun would keep the sleeper from ever finishing.
#[burrow::test]
fn once_lock_parks_its_waiters() {
    let (cell, runs) = (OnceLock::new(), AtomicUsize::new(0));
    assert_panics("first", || cell.get_or_init(|| panic!("first")));
    let make = || {
        time::sleep(ms(2));
        runs.fetch_add(1, SeqCst) + 7
    };
    let seen = together(20, |me| if me % 2 == 0 { *cell.wait() } else { *cell.get_or_init(make) });
    assert_eq!((seen, cell.set(1), cell.into_inner()), (vec![7; 20], Err(1), Some(7)));
}

/// Go: `TestOnceValue` and `TestOnceValuePanic`.
#[burrow::test]
fn lazy_lock_is_made_once() {
    let runs = AtomicUsize::new(0);
    let lazy = LazyLock::new(|| {
        time::sleep(ms(2));
        runs.fetch_add(1, SeqCst)
    });
    assert_eq!(LazyLock::get(&lazy), None);
    assert_eq!(together(20, |_| *lazy), [0; 20]);
    let broken = LazyLock::<u8>::new(|| panic!("first"));
    assert_panics("first", || *broken);
    assert_panics("an earlier attempt to make this LazyLock's value panicked", || *broken);
}
