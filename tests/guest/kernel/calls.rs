//! Blocking calls, on any number of cores.

use super::support::*;
use burrow::runtime::{gc, goexit, gomaxprocs, gosched, stats, syscall};
use burrow::sync::Mutex;
use burrow::time::sleep;
use burrow::{chan, defer, go, recover};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// A goroutine that was left marked as in a call would not count this one.
fn assert_outside_any_call() {
    let before = stats().syscalls;
    syscall(|| {});
    assert_eq!(stats().syscalls, before + 1);
}

#[burrow::test]
fn calls_that_spin_for_each_other_end() {
    gomaxprocs(1);
    let arrived = AtomicUsize::new(0);
    in_parallel(10, |_| {
        syscall(|| {
            arrived.fetch_add(1, SeqCst);
            spin_until(|| arrived.load(SeqCst) == 10);
        })
    });
}

#[burrow::test]
fn a_panic_leaves_the_call() {
    // With the P, and without.
    for nap in [ms(0), ms(1)] {
        let panic = recover(|| {
            syscall(|| {
                sleep(nap);
                panic!("inside")
            })
        });
        assert_eq!(panic.unwrap_err().message(), "inside");
        assert_outside_any_call();
    }
}

#[burrow::test]
fn goexit_leaves_the_call() {
    let left = AtomicBool::new(false);
    burrow::scope(|s| {
        s.go(|| {
            defer! {
                assert_outside_any_call();
                left.store(true, SeqCst);
            }
            syscall(|| {
                sleep(ms(1));
                goexit()
            })
        });
    });
    assert!(left.into_inner());
}

#[burrow::test]
fn a_nested_call_is_part_of_the_outer() {
    let before = stats().syscalls;
    let value = syscall(|| {
        let inner = syscall(|| {
            sleep(ms(1));
            20
        });
        inner + syscall(|| 22)
    });
    assert_eq!((value, stats().syscalls), (42, before + 1));
    assert_outside_any_call();
}

#[burrow::test]
fn channels_work_inside() {
    for procs in [1, 3] {
        gomaxprocs(procs);
        let (sender, receiver) = chan::bounded(0);
        let send = move |value: u64| {
            sleep(us(value % 3 * 50));
            sender.send(value).unwrap();
        };
        go(move || syscall(|| (0..100).for_each(send)));
        assert!(syscall(|| receiver.iter().eq(0..100)));
        assert_outside_any_call();
    }
}

#[burrow::test]
fn locks_work_inside() {
    gomaxprocs(2);
    let total = Mutex::new(0);
    let add = || {
        let mut total = total.lock();
        let seen = *total;
        sleep(us(50));
        *total = seen + 1;
    };
    in_parallel(8, |me| (0..20).for_each(|_| if me % 2 == 0 { syscall(add) } else { add() }));
    assert_eq!(total.into_inner(), 160);
}

#[burrow::test]
fn the_runtime_works_inside() {
    let operations: [fn(); 5] = [
        gosched,
        gc,
        || _ = gomaxprocs(gomaxprocs(0) % 3 + 1),
        || assert_eq!(go(|| 7).join(), 7),
        || descend(100 * KIB, &mut || {}),
    ];
    for operation in operations {
        syscall(operation);
        syscall(|| {
            sleep(us(100));
            operation();
        });
        assert_outside_any_call();
    }
}

/// Go: `TestPreemptionAfterSyscall`.
#[burrow::test]
fn callers_of_every_length_start_and_stop() {
    gomaxprocs(2);
    for length in [10, 100, 1000].map(us) {
        for wait in [sleep, spin_for] {
            let callers = [(); 8].map(|()| Background::repeat(move || syscall(|| wait(length))));
            sleep_until(|| callers.iter().all(|caller| caller.steps() > 0));
        }
    }
}
