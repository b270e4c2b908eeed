//! A goroutine that would tick for ever. The program ends when `main` returns, as in Go.

use burrow::go;
use burrow::time::{self, Duration};

fn main() {
    go(|| {
        for tick in 1_u64.. {
            println!("tick {tick}");
            time::sleep(Duration::from_millis(100));
        }
    });
    time::sleep(Duration::from_millis(250));
    println!("main is done");
}
