//! Each value arrives once, in order, or goes back to its sender.

use super::{Payload, sorted};
use crate::chan::{self, Receiver, Sender};
use crate::time::Duration;
use loom::thread::{self, JoinHandle};

models! {
    unbuffered_senders_finish: 3 preemptions, catches Torn;
    buffered_senders_finish: 3 preemptions, catches Torn;
    close_races_a_receiver_that_gives_up: 2 preemptions, catches Torn;
    both_sides_time_out: 4 preemptions, catches Torn;
    receivers_leave: 3 preemptions, catches Torn;
}

pub const SOON: Duration = Duration::from_secs(1);

/// Sends `numbers` from another thread, which returns those that came back.
pub fn sender(tx: &Sender<Payload>, numbers: &'static [usize]) -> JoinHandle<Vec<usize>> {
    let tx = tx.clone();
    let refused = move |&number: &usize| Some(tx.send(Payload::new(number)).err()?.0.get());
    thread::spawn(move || numbers.iter().filter_map(refused).collect())
}

pub fn drain(rx: &Receiver<Payload>) -> Vec<usize> {
    rx.iter().map(|value| value.get()).collect()
}

fn senders_finish(capacity: usize) {
    let (tx, rx) = chan::bounded(capacity);
    let senders = [sender(&tx, &[0, 1]), sender(&tx, &[2])];
    drop(tx);
    let received = drain(&rx);
    assert!(received.iter().filter(|&&number| number < 2).is_sorted());
    assert_eq!(sorted(received), [0, 1, 2]);
    assert_eq!(senders.map(|sender| sender.join().unwrap()), [[]; 2]);
}

fn unbuffered_senders_finish() {
    senders_finish(0);
}

fn buffered_senders_finish() {
    senders_finish(1);
}

fn close_races_a_receiver_that_gives_up() {
    let (tx, rx) = chan::bounded(1);
    let sender = sender(&tx, &[0, 1, 2]);
    let closer = thread::spawn(move || tx.close());
    let first = rx.recv_timeout(SOON).map(|value| value.get());
    let all = [Vec::from_iter(first), drain(&rx), sender.join().unwrap()].concat();
    closer.join().unwrap();
    assert_eq!(all, [0, 1, 2]);
}

fn both_sides_time_out() {
    let (tx, rx) = chan::bounded(0);
    let sender = thread::spawn(move || tx.send_timeout(Payload::new(7), SOON).is_ok());
    let received = rx.recv_timeout(SOON).ok().map(|value| value.get());
    assert_eq!(received, sender.join().unwrap().then_some(7));
}

fn receivers_leave() {
    let (tx, rx) = chan::bounded(0);
    let receivers = [rx.clone(), rx].map(|rx| thread::spawn(move || rx.try_recv().ok()));
    let refused = tx.send(Payload::new(7)).err().map(|error| error.0);
    let places = receivers.map(|receiver| receiver.join().unwrap()).into_iter().chain([refused]);
    assert_eq!(sorted(places.flatten().map(|value| value.get())), [7]);
}
