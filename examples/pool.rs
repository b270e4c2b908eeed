//! A pool of workers searches an endless stream of jobs. The first answer cancels them all.

use burrow::chan::{self, Receiver, Sender};
use burrow::context::Context;
use burrow::time::Duration;
use burrow::{scope, select};

const WORKERS: usize = 4;
const SQUARE: u64 = 1_522_756;

fn produce(context: &Context, jobs: &Sender<u64>) {
    for job in 1.. {
        select! {
            send(jobs, job) -> _ => {}
            recv(context.done()) -> _ => return,
        }
    }
}

fn work(context: &Context, jobs: &Receiver<u64>, answers: &Sender<u64>) {
    loop {
        select! {
            recv(jobs) -> job => {
                let job = job.unwrap();
                if job * job == SQUARE {
                    answers.send(job).unwrap();
                }
            }
            recv(context.done()) -> _ => return,
        }
    }
}

fn main() {
    let (context, cancel) = Context::background().with_timeout(Duration::from_secs(60));
    let (job_tx, job_rx) = chan::bounded(WORKERS);
    let (answer_tx, answer_rx) = chan::bounded(1);
    scope(|s| {
        s.go(|| produce(&context, &job_tx));
        for _ in 0..WORKERS {
            s.go(|| work(&context, &job_rx, &answer_tx));
        }
        select! {
            recv(answer_rx) -> root => println!("the root of {SQUARE} is {}", root.unwrap()),
            recv(context.done()) -> _ => println!("no answer in time"),
        }
        cancel.cancel();
    });
    println!("all {WORKERS} workers have stopped: {}", context.err().unwrap());
}
