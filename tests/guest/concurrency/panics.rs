use super::support::{Census, Unprintable, assert_panics, settle, together};
use alloc::vec::Vec;
use burrow::chan::{self, Sender};
use burrow::runtime::{self, goexit};
use burrow::sync::Mutex;
use burrow::{Builder, defer, go, recover, scope};
use core::hint::black_box;
use core::mem;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[burrow::test]
fn defers_run_newest_first() {
    for panics in [false, true] {
        let log = Mutex::new(Vec::new());
        let result = recover(|| {
            defer! { log.lock().push(3) }
            {
                defer!(log.lock().push(1));
            }
            defer! {
                settle();
                log.lock().push(2);
            }
            assert!(!panics);
        });
        assert_eq!((result.is_err(), &log.into_inner()[..]), (panics, &[1, 2, 3][..]));
    }
}

#[burrow::test]
fn recover_returns_the_panic() {
    assert_eq!(recover(|| 7), Ok(7));
    let (panic, line) = (recover(|| panic!("number {}", black_box(7))).unwrap_err(), line!());
    assert_eq!(panic.message(), "number 7");
    assert!(panic.location().starts_with(&alloc::format!("{}:{line}:", file!())));
    assert_panics("outer", || {
        assert_panics("inner", || panic!("inner"));
        panic!("outer")
    });
}

/// Go: `TestCrashHandler`.
#[burrow::test]
fn recover_on_any_thread() {
    let census = Census::default();
    let divide = || {
        assert_panics("attempt to divide by zero", || {
            let _held = census.track();
            defer!(runtime::gosched());
            1 / black_box(0)
        })
    };
    divide();
    together(4, |_| (0..20).for_each(|_| divide()));
    together(2, |_| runtime::syscall(|| (settle(), divide())));
    assert_eq!(census.alive(), 0);
}

#[burrow::test]
fn recover_inside_a_defer() {
    assert_panics("first", || {
        defer!(assert_panics("second", || panic!("second")));
        panic!("first")
    });
}

#[burrow::test]
fn panic_inside_a_display() {
    assert_panics("in Display", || burrow::println!("{Unprintable}"));
    assert_panics("in Display", || panic!("{Unprintable}"));
}

/// Go: `TestGoexitDefer`.
#[burrow::test]
fn goexit_passes_recover() {
    static DEFERRED: AtomicUsize = AtomicUsize::new(0);
    let exits = go(|| {
        defer!(DEFERRED.fetch_add(1, SeqCst));
        let _ = recover(|| {
            defer! {
                assert_eq!(recover(|| DEFERRED.fetch_add(1, SeqCst)), Ok(0));
            }
            goexit()
        });
        unreachable!("recover stopped goexit");
    });
    let message = alloc::format!("joined goroutine {}, which called goexit", exits.id());
    assert_panics(&message, || exits.join());
    assert_eq!(DEFERRED.load(SeqCst), 2);
}

#[burrow::test]
fn scope_lends_and_waits() {
    let mut numbers = [0; 8];
    scope(|s| {
        for (index, number) in numbers.iter_mut().enumerate() {
            s.go(move || {
                s.go(move || {
                    settle();
                    *number = index;
                });
            });
        }
        s.go(|| goexit());
    });
    assert_eq!(numbers, [0, 1, 2, 3, 4, 5, 6, 7]);
}

fn late_increment(count: &AtomicUsize) {
    settle();
    count.fetch_add(1, SeqCst);
}

#[burrow::test]
fn scope_waits_after_a_panic() {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    assert_panics("early", || {
        scope(|s| {
            s.go(|| late_increment(&COUNT));
            panic!("early")
        })
    });
    assert_eq!(COUNT.load(SeqCst), 1);
    go(|| {
        defer!(assert_eq!(COUNT.load(SeqCst), 2));
        scope(|s| {
            s.go(|| late_increment(&COUNT));
            goexit()
        })
    });
}

#[burrow::test]
fn scope_waits_for_forgotten_handles() {
    struct Borrower<'a>(&'a AtomicUsize);
    impl Drop for Borrower<'_> {
        fn drop(&mut self) {
            late_increment(self.0);
        }
    }
    let count = AtomicUsize::new(0);
    scope(|s| {
        mem::forget(s.go(|| late_increment(&count)));
        drop(s.go(|| Borrower(&count)));
    });
    assert_eq!(count.load(SeqCst), 2);
}

#[burrow::test]
fn join_returns_the_result() {
    assert!((0..1000).map(|value| go(move || value * 2).join()).eq((0..2000).step_by(2)));
    let named = Builder::new().name("worker").go(runtime::goroutine_name).unwrap();
    assert_eq!(named.join().as_deref(), Some("worker"));
}

/// The handle goes before the goroutine ends, about then, or after it.
#[burrow::test]
fn a_result_is_dropped_by_a_goroutine_that_counts() {
    struct Witness(Sender<(u64, usize)>);
    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.send((runtime::goroutine_id(), runtime::num_goroutine())).unwrap();
        }
    }
    let (sender, seen) = chan::bounded(1);
    for round in 0..300 {
        let witness = Witness(sender.clone());
        let handle = go(move || witness);
        let id = handle.id();
        (0..round % 3).for_each(|_| runtime::gosched());
        drop(handle);
        let (dropper, count) = seen.recv().unwrap();
        assert_eq!(count, if dropper == id { 3 } else { 2 });
        while runtime::num_goroutine() > 2 {
            runtime::gosched();
        }
    }
}
