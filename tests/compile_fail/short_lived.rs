#![no_std]
#![no_main]

use burrow::sync::{Mutex, WaitGroup};
use burrow::time::{self, Duration};
use burrow::{chan, go, scope};

fn capture(local: u8) {
    go(|| local + 1); //~ closure may outlive the current function
}

fn wait_group(local: u8) {
    WaitGroup::new().go(|| assert_eq!(local, 0)); //~ closure may outlive the current function
}

fn timer(local: u8) {
    time::after_func(Duration::ZERO, || assert_eq!(local, 0)); //~ closure may outlive
}

fn local_of_the_scope() {
    scope(|s| {
        let local = 0;
        s.go(|| local + 1); //~ closure may outlive the current function
    });
}

fn handle_leaves_the_scope() {
    scope(|s| s.go(|| ())); //~ lifetime may not live long enough
}

fn two_writers(mut local: u8) {
    scope(|s| {
        s.go(|| local += 1);
        s.go(|| local += 1); //~ cannot borrow `local` as mutable more than once
    });
}

fn sender_is_invariant(tx: chan::Sender<&'static u8>, local: u8) {
    tx.send(&local); //~ `local` does not live long enough
}

fn guard_is_invariant(mutex: &Mutex<&'static u8>, local: u8) {
    *mutex.lock() = &local; //~ `local` does not live long enough
}

#[burrow::main]
fn main() {}
