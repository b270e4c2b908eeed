//! Programs whose reports show one thing each, chosen by the first argument.

use burrow::sync::{Mutex, RwLock, WaitGroup};
use burrow::time::{Duration, sleep};
use burrow::{Builder, chan, go, runtime};
use std::alloc::{GlobalAlloc, Layout, System};
use std::{env, io, thread};

fn main() {
    match &*env::args().nth(1).unwrap() {
        "twice" => {
            let lock = Mutex::new(());
            drop((lock.lock(), lock.lock()));
        }
        "readers" => readers(),
        "join" => {
            static LOCK: Mutex<()> = Mutex::new(());
            let _held = LOCK.lock();
            _ = thread::spawn(|| drop(LOCK.lock())).join();
        }
        "crowd" => ring(2, 20_000),
        "ring" => ring(20_000, 0),
        "dump" => {
            let (tx, rx) = chan::bounded(0);
            let receiver = go(move || rx.recv().unwrap()); // receives
            go(|| (0..u64::MAX).for_each(|step| _ = std::hint::black_box(step))); // spins
            sleep(Duration::from_millis(5));
            runtime::dump(); // dumps
            tx.send("on it goes").unwrap();
            println!("{}", receiver.join());
        }
        "panic" => {
            go(|| sleep(Duration::from_secs(600))); // sleeps
            sleep(Duration::from_millis(1));
            go(|| panic!("planted")).join()
        }
        "linger" => {
            let seconds = env::args().nth(2).unwrap().parse().unwrap();
            go(move || sleep(Duration::from_secs(seconds))); // lingers
            sleep(Duration::from_millis(10));
        }
        "keys" => {
            println!("busy");
            sleep(Duration::from_secs(env::args().nth(2).unwrap().parse().unwrap()));
            println!("asks");
            println!("got {:?}", io::stdin().lines().next().unwrap().unwrap());
        }
        // The scheduler frees a goroutine's name, on g0.
        "scheduler" => {
            Builder::new().name("x".repeat(TRAP - 16)).go(|| ()).unwrap().join();
            sleep(Duration::MAX);
        }
        "order" => {
            let crew = WaitGroup::new();
            (0..5).for_each(|number| crew.go(move || print!("{number}")));
            crew.wait();
        }
        other => panic!("no case is called {other}"),
    }
}

/// Of several readers, the last is in a cycle, and one has come and gone.
fn readers() {
    static TABLE: RwLock<()> = RwLock::new(());
    static ENTRY: Mutex<()> = Mutex::new(());
    let _entry = ENTRY.lock();
    for name in ["idle", "brief", "also idle", "culprit"] {
        _ = Builder::new().name(name).go(move || {
            let _reading = TABLE.read();
            match name {
                "brief" => sleep(Duration::from_micros(1500)),
                "culprit" => drop(ENTRY.lock()),
                _ => burrow::select! {},
            }
        });
        sleep(Duration::from_millis(1));
    }
    drop(TABLE.write());
}

/// Each of `members` holds a lock and wants the next, after so many `bystanders` have parked.
fn ring(members: usize, bystanders: usize) {
    (0..bystanders).for_each(|_| _ = go::<_, ()>(|| burrow::select! {}));
    let locks = &*Vec::from_iter((0..members).map(|_| Mutex::new(()))).leak();
    let ready = WaitGroup::new();
    ready.add(members);
    for (index, lock) in locks.iter().enumerate() {
        let ready = ready.clone();
        go(move || {
            let _held = lock.lock();
            ready.done();
            ready.wait();
            drop(locks[(index + 1) % members].lock());
        });
    }
    burrow::select! {}
}

/// To free a block of this size never ends.
const TRAP: usize = 123_456;

struct Trapped;

#[global_allocator]
static ALLOCATOR: Trapped = Trapped;

// SAFETY: it passes each call on, or never returns.
unsafe impl GlobalAlloc for Trapped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        while std::hint::black_box(layout.size()) == TRAP {} // hangs
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
