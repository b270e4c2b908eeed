//! One goroutine recovers from an index out of range, while its sibling carries on.

use burrow::{chan, defer, go, recover};

const PRIMES: [u32; 3] = [2, 3, 5];

fn look_up(index: usize) -> u32 {
    defer! { println!("deferred: looked up index {index}") }
    PRIMES[index]
}

fn main() {
    let (tx, rx) = chan::bounded(0);
    let sibling = go(move || rx.iter().sum::<u32>());
    go(move || {
        for index in [0, 7, 2] {
            match recover(|| look_up(index)) {
                Ok(prime) => tx.send(prime).unwrap(),
                Err(panic) => println!("recovered: {panic}"),
            }
        }
    });
    println!("the sibling's sum is {}", sibling.join());
}
