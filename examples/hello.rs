//! Says hello from a goroutine, and asks how many may run at once.

use burrow::{chan, go, runtime};

fn main() {
    let (tx, rx) = chan::bounded(0);
    go(move || tx.send("Hello from a goroutine").unwrap());
    println!("{}", rx.recv().unwrap());
    println!("{} cores, GOMAXPROCS {}", runtime::num_cpu(), runtime::gomaxprocs(0));
}
