//! The concurrent prime sieve: a pipeline that gains one goroutine for each prime.

use burrow::chan::{self, Receiver};
use burrow::go;

/// Starts a goroutine that sends `numbers`. Its end closes the channel, which ends the next stage.
fn stage(mut numbers: impl Iterator<Item = u32> + Send + 'static) -> Receiver<u32> {
    let (tx, rx) = chan::bounded(0);
    go(move || numbers.try_for_each(|number| tx.send(number)));
    rx
}

fn main() {
    let mut candidates = stage(2..100);
    while let Ok(prime) = candidates.recv() {
        println!("{prime}");
        candidates = stage(candidates.into_iter().filter(move |number| number % prime != 0));
    }
}
