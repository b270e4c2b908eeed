//! Cases that need the whole program. Most end it, and the host checks the report.

use super::support::{Unprintable, blocked, exchange, ms, settle, together};
use alloc::vec::Vec;
use burrow::chan::{self, Sender};
use burrow::context::Context;
use burrow::runtime::{self, goexit};
use burrow::sync::{Condvar, Mutex, Once, RwLock, WaitGroup};
use burrow::time::{self, Duration, Ticker};
use burrow::{Builder, defer, env, go, println, recover, scope, select};
use core::alloc::Layout;
use core::hint::black_box;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

fn forever() {
    select! {}
}

/// Go: `TestSimpleDeadlock`, and the cases of `test/chan/select3.go` that block.
pub fn every_wait_reason() {
    static MUTEX: Mutex<()> = Mutex::new(());
    static RWLOCK: RwLock<()> = RwLock::new(());
    static ONCE: Once = Once::new();
    let waits: [fn(); _] = [
        || _ = chan::bounded::<u8>(0).1.recv(),
        || _ = chan::bounded(0).0.send(1),
        || _ = chan::never::<u8>().recv(),
        || _ = Sender::never().send(1),
        || select! { recv(chan::bounded::<u8>(0).1) -> _ => {} recv(chan::never::<u8>()) -> _ => {} },
        || drop(MUTEX.lock()),
        || drop(RWLOCK.read()),
        || drop(RWLOCK.write()),
        || drop(Condvar::new().wait(Mutex::new(()).lock())),
        || ONCE.call_once(|| ONCE.call_once(|| ())),
        || go(forever).join(),
    ];
    let (_held, group) = ((MUTEX.lock(), RWLOCK.write()), WaitGroup::new());
    waits.into_iter().for_each(|wait| group.go(wait));
    group.wait();
}

/// None of these timers can wake anyone any more.
pub fn deadlock_behind_dead_timers() {
    let hour = Duration::from_secs(3600);
    let (ticker, _unread) = (Ticker::new(ms(1)), time::after(hour));
    ticker.recv().unwrap();
    let stopped = time::after_func(hour, || ());
    stopped.stop();
    let (_canceled, cancel) = Context::background().with_timeout(hour);
    cancel.cancel();
    drop(Context::background().with_timeout(hour));
    let (tx, rx) = chan::bounded::<()>(0);
    let long = time::after(hour);
    for (rx, long) in [(rx.clone(), long.clone()), (rx.clone(), long.clone())] {
        blocked(move || select! { recv(rx) -> _ => {} recv(long) -> _ => {} default(hour) => {} });
    }
    blocked(move || rx.recv_timeout(hour));
    drop(tx);
    forever();
}

pub fn mutex_cycle() {
    let (locks, holding) = ([Mutex::new(()), Mutex::new(())], WaitGroup::new());
    holding.add(2);
    together(2, |me| {
        let _mine = locks[me].lock();
        holding.done();
        holding.wait();
        drop(locks[1 - me].lock());
    });
}

/// Each time, all else is blocked.
pub fn no_false_alarm() {
    let wakers: [fn(Sender<()>); _] = [
        |_tx| time::sleep(ms(5)),
        |tx| drop(time::after_func(ms(5), || drop(tx))),
        |_tx| _ = Ticker::new(ms(2)).iter().nth(2),
        |_tx| _ = Context::background().with_timeout(ms(5)).0.done().recv(),
        |_tx| runtime::syscall(|| time::sleep(ms(5))),
        |_tx| select! { default(ms(5)) => {} },
    ];
    for wake in wakers.into_iter().cycle().take(60) {
        let (tx, rx) = chan::bounded(0);
        go(move || wake(tx));
        assert!(rx.recv().is_err());
    }
    let endless = blocked(|| time::sleep(Duration::MAX));
    time::sleep(ms(20));
    assert!(!endless.is_finished());
}

/// Go: `TestGoexitDeadlock` and `TestGoexitCrash`.
pub fn main_goexit() {
    let (tx, rx) = chan::bounded::<()>(0);
    go(move || {
        _ = rx.recv();
        settle();
        println!("the other carried on");
    });
    defer! {
        println!("deferred");
        drop(tx);
    }
    goexit()
}

/// Go: `TestMainGoroutineID` and `TestNoHelperGoroutines`.
pub fn main_panics() {
    defer!(println!("deferred"));
    panic!("test");
}

fn spin() {
    loop {
        runtime::gosched();
    }
}

pub fn goroutine_panics() {
    (0..4).for_each(|_| _ = go(spin));
    Builder::new().name("culprit").go(|| panic!("in a goroutine")).unwrap();
    _ = recover(spin);
}

/// Go: `TestPanicTraceback` and `TestRecursivePanic`.
pub fn panic_while_unwinding() {
    defer!(panic!("second"));
    panic!("first");
}

pub fn panic_in_a_printed_display() {
    println!("{Unprintable}");
}

pub fn panics_on_every_core() {
    let (cores, arrived) = (runtime::num_cpu(), AtomicUsize::new(0));
    together(cores, |_| {
        arrived.fetch_add(1, SeqCst);
        while arrived.load(SeqCst) < cores {
            core::hint::spin_loop();
        }
        panic!("all at once");
    });
}

pub fn cpu_exception() {
    defer!(println!("deferred"));
    // SAFETY: none. Nothing is mapped there, and the fault is what is being tested.
    _ = recover(|| unsafe { (0x7000_0000 as *const u8).read_volatile() });
}

pub fn destructor_wakes_main() {
    let (tx, rx) = chan::bounded::<()>(0);
    go(move || {
        defer!(time::sleep(ms(20)));
        let _closes = tx;
        panic!("not lost");
    });
    _ = rx.recv();
}

pub fn destructor_blocks() {
    go(|| {
        defer!(forever());
        panic!("not lost");
    });
    forever();
}

/// The scope's other goroutine never ends.
pub fn panic_in_a_scope() {
    scope(|s| {
        s.go(spin);
        panic!("not lost");
    })
}

#[expect(unconditional_recursion)]
fn overflow() {
    overflow();
    core::hint::black_box(());
}

pub fn destructor_overflows() {
    go(|| {
        defer!(overflow());
        panic!("not lost");
    })
    .join()
}

pub fn recoverable_destructor_overflows() {
    let doomed = || {
        defer!(overflow());
        panic!("not lost");
    };
    go(move || drop(recover(doomed))).join()
}

pub fn another_dies_first() {
    defer!(go(overflow).join());
    panic!("not lost");
}

/// Only a timeout ends this.
pub fn destructor_blocks_beside_main() {
    go(|| {
        defer!(forever());
        panic!("not lost");
    });
    time::sleep(Duration::from_secs(10));
    spin();
}

/// Selects that park and wake each other, while any allocation would end the program.
pub fn select_needs_no_heap() {
    let ((tx, rx), (_open, idle)) = (chan::bounded(0), chan::bounded(0));
    let partner = (tx.clone(), rx.clone(), idle.clone());
    go(move || exchange(&partner.0, &partner.1, &partner.2, usize::MAX));
    exchange(&tx, &rx, &idle, 100);
    for size in (1..=128).map(|grains| grains * 16).chain([3000, 4096, 1 << 20]).rev() {
        let layout = Layout::from_size_align(size, 1).unwrap();
        // SAFETY: the size is not zero.
        while !black_box(unsafe { alloc::alloc::alloc(layout) }).is_null() {}
    }
    assert!(black_box(Vec::<u8>::new()).try_reserve(1).is_err());
    exchange(&tx, &rx, &idle, 1000);
    // The partner would panic if its channels closed.
    core::mem::forget((tx, rx, _open));
}

pub fn reset_of_a_spent_function() {
    let (tx, rx) = chan::bounded::<()>(0);
    let once = time::after_func(ms(1), move || drop(tx));
    assert!(rx.recv().is_err() && !once.reset(ms(1)) && !once.stop());
}

/// Go: `TestInitDeadlock`.
#[burrow::init]
fn may_deadlock() {
    if env::args().any(|arg| arg == "init_deadlock") {
        select! {}
    }
}
