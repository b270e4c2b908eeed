//! Three workers share a counter under a `Mutex`, and a `WaitGroup` waits for them.

use burrow::sync::{Arc, Mutex, WaitGroup};

fn main() {
    let counter = Arc::new(Mutex::new(0));
    let workers = WaitGroup::new();
    for worker in 1..=3 {
        let counter = counter.clone();
        workers.go(move || {
            for _ in 0..1000 {
                *counter.lock() += 1;
            }
            println!("worker {worker} is done");
        });
    }
    workers.wait();
    println!("the counter is {}", counter.lock());
}
