//! What several groups of tests need.
#![allow(dead_code, reason = "the tests use one part, and the cases another")]

#[path = "../../../labs/support.rs"]
mod shared;

use alloc::vec::Vec;
use burrow::chan::{Receiver, Sender};
use burrow::sync::Arc;
use burrow::{JoinHandle, go, recover, runtime, select, time};
use core::fmt;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
#[allow(unused_imports, reason = "only the cases use the second")]
pub use shared::{ms, run_one_of};

/// Lets the other goroutines get as far as they can. That is certain only on the virtual clock.
pub fn settle() {
    time::sleep(ms(1));
}

/// Starts a goroutine, and checks that it blocks.
#[track_caller]
pub fn blocked<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let handle = go(f);
    settle();
    assert!(!handle.is_finished(), "it did not block");
    handle
}

/// Runs `f(0)` to `f(count - 1)`, each in a goroutine, and returns their results.
pub fn together<T: Send>(count: usize, f: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let f = &f;
    burrow::scope(|s| {
        let handles: Vec<_> = (0..count).map(|index| s.go(move || f(index))).collect();
        handles.into_iter().map(|handle| handle.join()).collect()
    })
}

pub fn with_procs(count: usize, f: impl FnOnce()) {
    let before = runtime::gomaxprocs(count);
    f();
    runtime::gomaxprocs(before);
}

#[track_caller]
pub fn assert_panics<T>(message: &str, f: impl FnOnce() -> T) {
    assert_eq!(recover(f).err().as_ref().map(|panic| panic.message()), Some(message));
}

/// The heap's size once its caches are empty.
pub fn heap_bytes() -> usize {
    runtime::gc();
    runtime::mem_stats().heap
}

/// Counts the [`Tracked`] values that have been made and not dropped.
#[derive(Clone, Default)]
pub struct Census(Arc<AtomicUsize>);

pub struct Tracked(Census);

impl Census {
    pub fn track(&self) -> Tracked {
        self.0.fetch_add(1, SeqCst);
        Tracked(self.clone())
    }

    pub fn alive(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        assert_ne!(self.0.0.fetch_sub(1, SeqCst), 0, "a value was dropped twice");
    }
}

pub fn exchange(tx: &Sender<u8>, rx: &Receiver<u8>, idle: &Receiver<u8>, rounds: usize) {
    for _ in 0..rounds {
        select! {
            send(tx, 1) -> sent => sent.unwrap(),
            recv(rx) -> received => assert_eq!(received, Ok(1)),
            recv(idle) -> _ => unreachable!(),
        }
    }
}

pub struct Unprintable;

impl fmt::Display for Unprintable {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        panic!("in Display")
    }
}
