//! The tests of the lab on channels.
#![no_std]
#![no_main]
extern crate alloc;

mod support;

use alloc::vec::Vec;
use burrow::chan::{self, RecvTimeoutError, SendError, TryRecvError, TrySendError};
use burrow::time::{after, sleep};
use burrow::{JoinHandle, go, recover, scope, select};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use support::*;

cases![
    the_buffer_is_first_in_first_out,
    an_unbuffered_send_waits_for_a_receiver,
    waiting_receivers_are_served_in_order,
    waiting_senders_go_behind_the_buffer,
    close_wakes_everyone,
    dropping_the_last_receiver_frees_everything,
    select_and_timers_work,
    each_value_arrives_once,
    a_closed_channel_takes_no_waiting_value,
    a_wait_has_its_reason,
];

#[burrow::main]
fn main() {
    report_passed(run_case());
}

/// Starts a goroutine, and lets it run until it blocks.
fn blocked<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let goroutine = go(f);
    sleep(ms(1));
    assert!(!goroutine.is_finished(), "an operation that must wait did not");
    goroutine
}

fn the_buffer_is_first_in_first_out() {
    let (tx, rx) = chan::bounded(3);
    (1..=3).for_each(|number| tx.send(number).unwrap());
    assert_eq!(tx.try_send(4), Err(TrySendError::Full(4)), "a full buffer takes no more");
    assert_eq!([(); 3].map(|()| rx.recv()), [1, 2, 3].map(Ok));
    assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
}

fn an_unbuffered_send_waits_for_a_receiver() {
    let (tx, rx) = chan::bounded(0);
    assert_eq!(tx.try_send(1), Err(TrySendError::Full(1)), "nobody is receiving");
    let sender = blocked(move || tx.send(2));
    assert_eq!(rx.recv(), Ok(2));
    assert_eq!(sender.join(), Ok(()), "the sender's slot must be emptied");
}

fn waiting_receivers_are_served_in_order() {
    for capacity in [0, 2] {
        let (tx, rx) = chan::bounded(capacity);
        let receivers = [(); 3].map(|()| rx.clone()).map(|rx| blocked(move || rx.recv()));
        for number in 1..=3 {
            assert_eq!(tx.try_send(number), Ok(()), "a receiver is waiting");
            assert_eq!(rx.try_recv(), Err(TryRecvError::Empty), "the value is the waiter's");
        }
        assert_eq!(receivers.map(JoinHandle::join), [1, 2, 3].map(Ok));
    }
}

fn waiting_senders_go_behind_the_buffer() {
    let (tx, rx) = chan::bounded(2);
    (1..=2).for_each(|number| tx.send(number).unwrap());
    let senders = [3, 4].map(|number| (tx.clone(), number));
    let senders = senders.map(|(tx, number)| blocked(move || tx.send(number)));
    assert_eq!(rx.recv(), Ok(1), "the oldest value comes first");
    assert_eq!(tx.try_send(5), Err(TrySendError::Full(5)), "the free place is the first waiter's");
    assert_eq!([(); 3].map(|()| rx.recv()), [2, 3, 4].map(Ok));
    assert_eq!(senders.map(JoinHandle::join), [Ok(()), Ok(())]);
}

fn close_wakes_everyone() {
    let (tx, rx) = chan::bounded::<u8>(0);
    let receivers = [(); 3].map(|()| rx.clone()).map(|rx| blocked(move || rx.recv()));
    assert!(recover(|| tx.close()).is_ok(), "the first close must return true");
    assert!(recover(|| tx.close()).is_err(), "the second close must return false");
    assert!(receivers.into_iter().all(|receiver| receiver.join().is_err()));

    let (tx, rx) = chan::bounded(1);
    tx.send(1).unwrap();
    let senders = [2, 3].map(|number| (tx.clone(), number));
    let senders = senders.map(|(tx, number)| blocked(move || tx.send(number)));
    tx.close();
    assert_eq!(rx.recv(), Ok(1), "what was in the buffer can still be received");
    assert_eq!(rx.try_recv(), Err(TryRecvError::Disconnected));
    assert_eq!(senders.map(JoinHandle::join), [2, 3].map(|number| Err(SendError(number))));
    assert_eq!(tx.send(4), Err(SendError(4)));
}

fn dropping_the_last_receiver_frees_everything() {
    /// Dropping it locks the very channel that it is in.
    struct Value(chan::Sender<Value>);
    static DROPPED: AtomicUsize = AtomicUsize::new(0);
    impl Drop for Value {
        fn drop(&mut self) {
            self.0.len();
            DROPPED.fetch_add(1, SeqCst);
        }
    }
    let (tx, rx) = chan::bounded(1);
    let send = move || tx.send(Value(tx.clone())).is_ok();
    assert!(send());
    let sender = blocked(send.clone());
    drop(rx);
    assert!(DROPPED.load(SeqCst) == 1, "a value that nobody can receive is still there");
    assert!(!sender.join(), "a waiting sender must get an error");
    assert!(!send(), "a later sender must get an error");
}

fn select_and_timers_work() {
    let (tx, rx) = chan::bounded::<u8>(0);
    assert_eq!(rx.recv_timeout(ms(2)), Err(RecvTimeoutError::Timeout));
    let waited = timed(|| _ = after(ms(3)).recv().expect("a timer's channel gives a value"));
    assert!((ms(3)..ms(4)).contains(&waited), "a timer of 3 ms took {waited:?}");

    let timer = after(ms(1));
    sleep(ms(2));
    assert!(timer.try_recv().is_ok(), "a timer that is due must be ready without a wait");
    let waited = timed(|| assert!(chan::never::<u8>().recv_timeout(ms(1)).is_err()));
    assert!(waited >= ms(1), "a wait of 1 ms on a nil channel took {waited:?}");

    let (always_ready, _open) = chan::bounded(200);
    let (other_tx, other_rx) = chan::bounded(0);
    let (full_tx, _never_read) = chan::bounded(0);
    let pick = || {
        select! {
            recv(rx) -> _ => "a closed channel",
            send(other_tx, ()) -> _ => "a channel with no receiver",
            send(full_tx, ()) -> _ => "a send on a closed channel",
            send(always_ready, ()) -> _ => "",
        }
    };
    // The first three cases are tried, and found not to be ready.
    assert!((0..50).all(|_| pick().is_empty()));
    tx.close();
    full_tx.close();
    drop(other_rx);
    for case in ["a closed channel", "a send on a closed channel", "a channel with no receiver"] {
        assert!((0..50).any(|_| pick() == case), "beside a ready case, select! misses {case}");
    }
}

fn each_value_arrives_once() {
    const EACH: usize = 500;
    for capacity in [0, 1, 8] {
        let log = &Log::with_room(4 * EACH);
        let (tx, rx) = chan::bounded(capacity);
        scope(move |s| {
            for sender in 0..4 {
                let (tx, rx) = (tx.clone(), rx.clone());
                s.go(move || {
                    (sender * EACH..).take(EACH).for_each(|value| tx.send(value).unwrap())
                });
                s.go(move || {
                    let values: Vec<_> = rx.iter().inspect(|&value| log.note(value)).collect();
                    let of_first = values.into_iter().filter(|&value| value < EACH);
                    assert!(of_first.is_sorted(), "one sender's values arrived out of order");
                });
            }
        });
        log.has_each_once();
    }
}

fn a_closed_channel_takes_no_waiting_value() {
    // With priorities, the first sender that is woken runs while the other is still in line.
    burrow::runtime::set_policy(burrow::policy::Priority::default());
    let (tx, rx) = chan::bounded(0);
    let senders = [1, 2].map(|number| (tx.clone(), rx.clone(), number));
    let senders = senders.map(|(tx, rx, number)| at(1, move || (tx.send(number), rx.try_recv())));
    tx.close();
    let expected = [1, 2].map(|number| (Err(SendError(number)), Err(TryRecvError::Disconnected)));
    assert_eq!(senders.map(JoinHandle::join), expected);
}

fn a_wait_has_its_reason() {
    let (tx, rx) = chan::bounded(0);
    let events = events_of(|| _ = (tx.send_timeout((), ms(1)), rx.recv_timeout(ms(1))));
    let park = |reason| Event::Park { g: 1, reason, on: 0, stack: Stack(&[]) };
    expect(&events, [park(WaitReason::ChanSend), park(WaitReason::ChanReceive)]);
}
