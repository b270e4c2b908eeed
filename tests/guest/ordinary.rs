//! An ordinary Rust program, with `std`. Its first argument names what the host is to judge.

#[cfg(test)]
#[path = "std"]
mod tests {
    mod allocator;
    mod sockets;
    mod threads;
}

#[path = "std/files.rs"]
mod files;

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::{Mutex, RwLock, mpsc};
use std::{env, thread};

fn take(lock: &Mutex<()>) {
    drop(lock.lock());
}

fn main() {
    match &*env::args().nth(1).unwrap() {
        "cat" => {
            _ = io::copy(&mut io::stdin(), &mut io::stdout()).and_then(|_| io::stdout().flush())
        }
        "files" => {
            files::exercise(env::args().nth(2).unwrap().as_ref()).unwrap();
            println!("{:?}", std::time::Instant::now());
        }
        "probe" => {
            for path in env::args().skip(2) {
                let (read, written) =
                    (std::fs::read_to_string(&path), std::fs::write(&path, "new"));
                println!(
                    "{:?} {:?}",
                    read.map_err(|it| it.kind()),
                    written.map_err(|it| it.kind())
                );
            }
        }
        "main-panics" => panic!("in main"),
        "goroutine-panics" => burrow::go(|| panic!("in a goroutine")).join(),
        "deadlock" => {
            static LOCK: Mutex<()> = Mutex::new(());
            let _held = LOCK.lock();
            let second = thread::Builder::new().name("second".into());
            _ = second.spawn(|| take(&LOCK)).unwrap().join();
        }
        "random" => println!("{:?}", HashSet::<u8>::from_iter(0..20)),
        // SAFETY: it does not return.
        "syscall" => unsafe { std::arch::asm!("syscall") },
        "crowd" => {
            let (gate, (arrived, arrivals)) = (RwLock::new(()), mpsc::channel());
            thread::scope(|scope| {
                let _closed = gate.write().unwrap();
                for _ in 0..100_000 {
                    scope.spawn(|| arrived.send(()).map(|()| drop(gate.read())));
                }
                arrivals.iter().take(100_000).for_each(drop);
                println!("{} goroutines", burrow::runtime::num_goroutine());
            });
        }
        other => panic!("no case is called {other}"),
    }
}
