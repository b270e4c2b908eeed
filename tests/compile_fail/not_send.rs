#![no_std]
#![no_main]
extern crate alloc;

use alloc::rc::Rc;
use burrow::sync::{Mutex, RwLock, WaitGroup};
use burrow::time::{self, Duration};
use burrow::{Builder, chan, go, scope};
use core::cell::Cell;

fn capture(rc: Rc<u8>) {
    go(move || drop(rc)); //~ `Rc<u8>` cannot be sent
}

fn result() {
    go(|| Rc::new(0_u8)); //~ `Rc<u8>` cannot be sent
}

fn builder(rc: Rc<u8>) {
    Builder::new().go(move || drop(rc)); //~ `Rc<u8>` cannot be sent
}

fn wait_group(rc: Rc<u8>) {
    WaitGroup::new().go(move || drop(rc)); //~ `Rc<u8>` cannot be sent
}

fn timer(rc: Rc<u8>) {
    time::after_func(Duration::ZERO, move || drop(rc)); //~ `Rc<u8>` cannot be sent
}

fn sender(tx: chan::Sender<Rc<u8>>) {
    go(move || drop(tx)); //~ `Rc<u8>` cannot be sent
}

fn shared_receiver(rx: &'static chan::Receiver<Rc<u8>>) {
    go(move || drop(rx.recv())); //~ `Rc<u8>` cannot be sent
}

fn scoped(cell: &Cell<u8>) {
    scope(|s| _ = s.go(|| cell.set(1))); //~ `Cell<u8>` cannot be shared
}

fn mutex(mutex: &'static Mutex<Rc<u8>>) {
    go(|| drop(mutex.lock())); //~ `Rc<u8>` cannot be sent
}

fn shared_guard(guard: &'static burrow::sync::MutexGuard<Cell<u8>>) {
    go(|| guard.set(1)); //~ `Cell<u8>` cannot be shared
}

fn rwlock(lock: &'static RwLock<Cell<u8>>) {
    go(|| lock.read().set(1)); //~ `Cell<u8>` cannot be shared
}

#[burrow::main]
fn main() {}
