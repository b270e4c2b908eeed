use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Condvar, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use burrow::{chan, go, recover, runtime};

#[test]
fn a_thread_is_a_goroutine_with_its_whole_name() {
    let name = "a name of over fifteen bytes";
    let ask = || (runtime::goroutine_id(), runtime::goroutine_name());
    let (id, given) = thread::Builder::new().name(name.into()).spawn(ask).unwrap().join().unwrap();
    assert_ne!(id, runtime::goroutine_id());
    assert_eq!(given.as_deref(), Some(name));
}

#[test]
#[expect(clippy::missing_const_for_thread_local, reason = "it misfires where locals use keys")]
fn thread_locals_belong_to_each_goroutine_and_are_dropped() {
    static DROPPED: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            DROPPED.fetch_add(1, SeqCst);
        }
    }
    thread_local! {
        static NUMBER: Cell<usize> = const { Cell::new(0) };
        static HELD: RefCell<Option<Counted>> = const { RefCell::new(None) };
    }
    let work = |number| {
        move || {
            NUMBER.set(number);
            HELD.set(Some(Counted));
            (0..100).for_each(|_| thread::yield_now());
            assert_eq!(NUMBER.get(), number);
        }
    };
    let goroutines: Vec<_> = (0..20).map(work).map(go).collect();
    let threads: Vec<_> = (20..40).map(work).map(thread::spawn).collect();
    goroutines.into_iter().for_each(|it| it.join());
    threads.into_iter().for_each(|it| it.join().unwrap());
    assert_eq!(DROPPED.load(SeqCst), 40);
}

#[test]
fn locks_and_channels_lose_nothing() {
    let (total, barrier, (tx, rx)) = (Mutex::new(0), Barrier::new(8), mpsc::sync_channel(1));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for round in 0..200 {
                    barrier.wait();
                    *total.lock().unwrap() += 1;
                    tx.send(round).unwrap();
                }
            });
        }
        assert_eq!(rx.iter().take(1600).sum::<u32>(), 8 * 199 * 100);
    });
    assert_eq!(total.into_inner().unwrap(), 1600);
}

#[test]
fn waits_end_at_their_time() {
    let (start, span, lock) = (Instant::now(), Duration::from_millis(20), Mutex::new(()));
    assert!(Condvar::new().wait_timeout(lock.lock().unwrap(), span).unwrap().1.timed_out());
    thread::sleep(span);
    assert!(start.elapsed() >= 2 * span);
}

#[test]
fn a_stack_has_the_size_that_was_asked_for() {
    let deep = || std::hint::black_box(&mut [1_u8; 6 << 20])[0];
    assert_eq!(thread::Builder::new().stack_size(32 << 20).spawn(deep).unwrap().join().unwrap(), 1);
}

#[test]
fn panics_are_caught_in_each_way() {
    let payload = thread::spawn(|| panic::panic_any(7)).join().unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7));
    assert!(go(|| panic::catch_unwind(|| panic!("inside")).is_err()).join());
    let (line, panic) = (line!(), go(|| recover(|| panic!("number {}", 1))).join().unwrap_err());
    assert_eq!(panic.message(), "number 1");
    assert!(panic.location().contains(&format!("threads.rs:{line}:")), "{}", panic.location());

    let held = Arc::new(());
    let kept = held.clone();
    let (tx, rx) = chan::bounded::<()>(0);
    go(move || {
        let _dropped = (kept, tx);
        runtime::goexit()
    });
    assert!(rx.recv().is_err() && Arc::strong_count(&held) == 1);
}

/// An interrupt must not land in the middle of the unwinder's jump.
#[test]
fn unwinding_survives_preemption() {
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for round in 0..1000_u32 {
                    let caught = panic::catch_unwind(|| {
                        let _cleaned_up = Box::new(round);
                        panic::resume_unwind(Box::new(round))
                    });
                    assert_eq!(caught.unwrap_err().downcast_ref(), Some(&round));
                }
            });
        }
    });
}

#[test]
fn interrupts_keep_the_red_zone() {
    let sum: u64;
    // SAFETY: it uses only the 128 bytes below the stack pointer, as assembly for Linux may.
    unsafe {
        std::arch::asm!(
            "mov qword ptr [rsp - 8], 1", "mov qword ptr [rsp - 128], 2",
            "2: dec {count}", "jnz 2b",
            "mov {sum}, [rsp - 8]", "add {sum}, [rsp - 128]",
            count = inout(reg) 50_000_000_u64 => _, sum = out(reg) sum,
        );
    }
    assert_eq!(sum, 3);
}

#[test]
fn floats_maps_and_the_environment_work() {
    let x = std::hint::black_box(0.5_f64);
    assert!((x.sin().powi(2) + x.cos().powi(2) - 1.0).abs() < 1e-15);
    assert_eq!(
        (x.log2(), x.powf(3.0), (x as f32).hypot(0.0), (x / 2.0).sqrt()),
        (-1.0, 0.125, 0.5, 0.5)
    );
    assert_eq!((0..1000).map(|n| (n % 10, n)).collect::<HashMap<_, _>>()[&3], 993);
    // SAFETY: only `std` reads the environment here.
    unsafe { std::env::set_var("MADE_HERE", "a=b") };
    assert!(std::env::vars().any(|(name, value)| name == "MADE_HERE" && value == "a=b"));
}

#[test]
fn what_cannot_work_says_so() {
    let unsupported = std::io::ErrorKind::Unsupported;
    assert_eq!(std::process::Command::new("true").status().unwrap_err().kind(), unsupported);
    let lost = std::fs::write("/lost.txt", "text").unwrap_err();
    assert_eq!(lost.kind(), std::io::ErrorKind::ReadOnlyFilesystem);
}
