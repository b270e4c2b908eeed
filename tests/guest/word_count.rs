//! Counts the words of a file on four threads, and writes a summary beside it.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::sync::{Mutex, mpsc};
use std::{env, fs, thread};

fn main() -> io::Result<()> {
    let file = BufReader::new(fs::File::open(env::args().nth(1).expect("a file"))?);
    let (lines, inbox) = mpsc::channel::<String>();
    let (inbox, counts) = (Mutex::new(inbox), Mutex::new(HashMap::<String, u32>::new()));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Ok(line) = { inbox.lock().unwrap().recv() } {
                    for word in line.split_whitespace() {
                        *counts.lock().unwrap().entry(word.into()).or_default() += 1;
                    }
                }
            });
        }
        file.lines().try_for_each(move |line| lines.send(line?).map_err(io::Error::other))
    })?;
    let mut counts = Vec::from_iter(counts.into_inner().unwrap());
    counts.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    let total = f64::from(counts.iter().map(|it| it.1).sum::<u32>());
    let shares = counts.iter().map(|it| f64::from(it.1) / total);
    let entropy: f64 = shares.map(|share| -share * share.log2()).sum();
    fs::write("summary.txt", format!("{:?} {entropy:.6}\n", &counts[..10]))
}
