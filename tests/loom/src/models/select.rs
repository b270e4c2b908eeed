//! A select does exactly one of its cases, and misses none.

use super::channel::{SOON, drain, sender};
use super::{Payload, explore, sorted};
use crate::chan::{self, Receiver, Select, Sender};
use loom::thread;

models! {
    two_senders_race_for_one_select: 3 preemptions, catches Torn;
    selects_meet_in_opposite_orders: 3 preemptions, catches Torn;
    a_timeout_races_a_sender: 4 preemptions, catches Torn;
}

/// A select locks in the order of addresses, which must be the same in each execution.
fn two_channels(capacity: usize) -> [(Sender<Payload>, Receiver<Payload>); 2] {
    let mut channels = [capacity; 2].map(chan::bounded);
    // SAFETY: a receiver is one pointer.
    channels.sort_by_key(|(_, rx)| unsafe { std::mem::transmute_copy::<_, usize>(rx) });
    channels
}

fn either<'a>(a: &'a Receiver<Payload>, b: &'a Receiver<Payload>) -> Select<'a, usize> {
    let mut select = Select::new();
    select.recv(a, |value| value.unwrap().get()).recv(b, |value| value.unwrap().get());
    select
}

fn two_senders_race_for_one_select() {
    let [a, b] = two_channels(0);
    let senders = [sender(&a.0, &[0]), sender(&b.0, &[1])];
    assert_eq!(sorted([(); 2].map(|()| either(&a.1, &b.1).wait())), [0, 1]);
    assert_eq!(senders.map(|sender| sender.join().unwrap()), [[]; 2]);
}

/// One of them may also time out.
fn selects_meet_in_opposite_orders() {
    let [a, b] = two_channels(0);
    let (a_tx, b_tx) = (a.0.clone(), b.0.clone());
    let sender = thread::spawn(move || {
        Select::new().send(&b_tx, Payload::new(1), |_| 1).send(&a_tx, Payload::new(0), |_| 0).wait()
    });
    let mut select = either(&a.1, &b.1);
    let received = select.wait_timeout(SOON).unwrap_or_else(|| select.wait());
    assert_eq!(received, sender.join().unwrap());
}

fn a_timeout_races_a_sender() {
    let (tx, rx) = chan::bounded(1);
    let sender = sender(&tx, &[0]);
    let early = either(&rx, &rx).wait_timeout(SOON);
    drop(tx);
    assert_eq!([Vec::from_iter(early), drain(&rx)].concat(), [0]);
    sender.join().unwrap();
}

/// Go: `TestNonblockSelectRace`. One of the channels is ready at every moment.
#[test]
fn default_is_not_taken() {
    let model = || {
        let [a, b] = two_channels(1);
        b.0.send(Payload::new(1)).unwrap();
        let receivers = (a.1.clone(), b.1.clone());
        let select = thread::spawn(move || either(&receivers.0, &receivers.1).try_wait());
        a.0.send(Payload::new(0)).unwrap();
        _ = b.1.try_recv();
        assert!(select.join().unwrap().is_some());
    };
    explore(model, 4, None);
}
