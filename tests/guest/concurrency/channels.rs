use super::support::{Census, assert_panics, blocked, ms, settle, together, with_procs};
use alloc::vec::Vec;
use burrow::chan::{
    self, RecvError, RecvTimeoutError, SendError, SendTimeoutError, Sender, TryRecvError,
    TrySendError,
};
use burrow::sync::{Mutex, WaitGroup};
use burrow::time::{Duration, Instant};
use burrow::{go, runtime, scope};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Go: `TestChan`.
#[burrow::test]
fn empty_and_full_channels_block() {
    together(200, |capacity| {
        let (tx, rx) = chan::bounded(capacity);
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
        let clone = rx.clone();
        let receiver = blocked(move || clone.recv());
        tx.send(7).unwrap();
        assert_eq!(receiver.join(), Ok(7));

        for value in 0..capacity {
            assert_eq!((tx.len(), rx.is_full()), (value, false));
            tx.try_send(value).unwrap();
        }
        assert_eq!((rx.len(), rx.capacity(), tx.is_full()), (capacity, Some(capacity), true));
        assert_eq!(tx.try_send(0), Err(TrySendError::Full(0)));
        blocked(move || tx.send(capacity));
        assert!(rx.iter().eq(0..=capacity));
    });
}

/// Go: `TestChan`.
#[burrow::test]
fn close_drains_then_fails() {
    for capacity in 0..200 {
        let (tx, rx) = chan::bounded(capacity);
        (0..capacity).for_each(|value| tx.send(value).unwrap());
        tx.close();
        assert_eq!(tx.send(1), Err(SendError(1)));
        assert_eq!(tx.try_send(2), Err(TrySendError::Disconnected(2)));
        assert!(rx.try_iter().eq(0..capacity));
        assert_eq!(rx.recv(), Err(RecvError));
        assert_eq!(rx.try_recv(), Err(TryRecvError::Disconnected));
    }
}

#[burrow::test]
fn close_wakes_everyone() {
    let (tx, rx) = chan::bounded::<u8>(1);
    let receivers = [rx.clone(), rx].map(|rx| blocked(move || rx.recv()));
    tx.close();
    assert_eq!(receivers.map(|receiver| receiver.join()), [Err(RecvError); 2]);

    let (tx, rx) = chan::bounded(1);
    tx.send(0).unwrap();
    let senders = [(tx.clone(), 1), (tx.clone(), 2)].map(|(tx, n)| blocked(move || tx.send(n)));
    tx.close();
    assert!(rx.iter().eq([0]));
    assert_eq!(senders.map(|sender| sender.join()), [Err(SendError(1)), Err(SendError(2))]);
}

/// Go: `TestChan`.
#[burrow::test]
fn one_to_one_keeps_order() {
    for capacity in 0..200 {
        let (tx, rx) = chan::bounded(capacity);
        go(move || (0..100).for_each(|value| tx.send(value).unwrap()));
        assert!(rx.into_iter().eq(0..100));
    }
}

/// Go: `TestChan`.
#[burrow::test]
fn many_to_many_delivers_each_once() {
    for capacity in [0, 1, 2, 7, 199] {
        let (tx, rx) = chan::bounded(capacity);
        for (sender, tx) in alloc::vec![tx; 4].into_iter().enumerate() {
            go(move || (0..1000).for_each(|value| tx.send((sender, value)).unwrap()));
        }
        let received = together(4, |_| rx.iter().collect::<Vec<_>>());
        for sender in 0..4 {
            let from_sender = |got: &&(usize, i32)| got.0 == sender;
            assert!(received.iter().all(|got| got.iter().filter(from_sender).is_sorted()));
            let mut all: Vec<_> = received.iter().flatten().filter(from_sender).collect();
            all.sort();
            assert!(all.iter().map(|got| got.1).eq(0..1000));
        }
    }
}

/// Go: `TestNonblockRecvRace`.
#[burrow::test]
fn poll_races_close() {
    for _ in 0..1000 {
        let (tx, rx) = chan::bounded(1);
        tx.send(1).unwrap();
        scope(|s| {
            s.go(|| assert_ne!(rx.try_recv(), Err(TryRecvError::Empty)));
            tx.close();
            _ = rx.recv();
        });
    }
}

/// Go: `test/chan/fifo.go`.
#[burrow::test]
fn fifo_chain() {
    let (tx, rx) = chan::bounded(0);
    let (start, mut turn) = chan::bounded(0);
    for expected in 0..10 {
        let (next, next_turn) = chan::bounded(0);
        let (rx, my_turn) = (rx.clone(), core::mem::replace(&mut turn, next_turn));
        go(move || {
            my_turn.recv().unwrap();
            assert_eq!(rx.recv(), Ok(expected));
            next.send(()).unwrap();
        });
    }
    start.send(()).unwrap();
    (0..10).for_each(|value| tx.send(value).unwrap());
    turn.recv().unwrap();
}

/// Go: `test/chan/goroutines.go`.
#[burrow::test]
fn daisy_chain() {
    let (first, mut last) = chan::bounded(0);
    for _ in 0..10_000 {
        let (tx, next) = chan::bounded(0);
        let rx = core::mem::replace(&mut last, next);
        go(move || tx.send(rx.recv().unwrap() + 1).unwrap());
    }
    first.send(0).unwrap();
    assert_eq!(last.recv(), Ok(10_000));
}

/// Go: `test/chan/zerosize.go`.
#[burrow::test]
fn zero_sized_values() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Token;
    impl Drop for Token {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }
    for capacity in [0, 3, usize::MAX] {
        let (tx, rx) = chan::bounded(capacity);
        go(move || (0..100).for_each(|_| tx.send(Token).unwrap()));
        assert_eq!(rx.iter().count(), 100);
        assert_eq!(DROPS.swap(0, SeqCst), 100);
    }
    let (tx, _rx) = chan::bounded(1);
    assert_eq!([tx.try_send(()), tx.try_send(())], [Ok(()), Err(TrySendError::Full(()))]);
}

#[burrow::test]
fn large_values() {
    #[derive(PartialEq)]
    #[repr(align(256))]
    struct Large([u32; 4096]);
    let large = |seed: u32| Large(core::array::from_fn(|index| seed * 5000 + index as u32));
    for capacity in [0, 2] {
        let (tx, rx) = chan::bounded(capacity);
        go(move || (0..20).for_each(|seed| tx.send(large(seed)).unwrap()));
        assert!(rx.iter().eq((0..20).map(large)));
    }
}

#[burrow::test]
fn values_drop_once() {
    let census = Census::default();
    let (tx, rx) = chan::bounded(3);
    (0..3).for_each(|_| tx.send(census.track()).unwrap());
    let refused = (tx.try_send(census.track()), tx.send_timeout(census.track(), ms(1)));
    assert_eq!(census.alive(), 5);
    drop((refused, rx.recv()));
    assert_eq!(census.alive(), 2);

    tx.send(census.track()).unwrap();
    let value = census.track();
    let sender = blocked(move || tx.send(value));
    drop(rx);
    let returned = sender.join();
    assert!(returned.is_err());
    assert_eq!(census.alive(), 1, "the buffer goes with the last receiver");
    drop(returned);
    assert_eq!(census.alive(), 0);
}

/// Each value is either received or given back, never both or neither.
#[burrow::test]
fn timeouts_race_partners() {
    let timeout = |round: u64| Duration::from_micros(round % 50);
    let census = Census::default();
    let (tx, rx) = chan::bounded(0);
    let totals = together(4, |role| {
        let attempt = |&round: &u64| match role % 2 {
            0 => tx.send_timeout(census.track(), timeout(round)).is_ok(),
            _ => rx.recv_timeout(timeout(round * 7)).is_ok(),
        };
        (0..1000).filter(attempt).count()
    });
    assert_eq!(totals[0] + totals[2], totals[1] + totals[3]);
    assert_eq!(census.alive(), 0);
}

#[burrow::test]
fn close_races_senders() {
    for round in 0..200 {
        let (tx, rx) = chan::bounded(round % 3);
        let counts = together(5, |role| match role {
            0 => rx.iter().enumerate().inspect(|&(n, ())| _ = (n == 5).then(|| tx.close())).count(),
            _ => (0..).take_while(|_| tx.send(()).is_ok()).count(),
        });
        assert_eq!(counts[0], counts[1..].iter().sum());
    }
}

#[burrow::test]
fn last_handle_disconnects() {
    let (tx, rx) = chan::bounded::<u8>(0);
    assert!(tx.same_channel(&tx.clone()) && !rx.same_channel(&chan::never()));
    let receiver = blocked(move || rx.recv());
    drop(tx.clone());
    settle();
    assert!(!receiver.is_finished());
    drop(tx);
    assert_eq!(receiver.join(), Err(RecvError));
}

#[burrow::test]
fn channel_misuse_panics() {
    let (tx, _rx) = chan::bounded::<u8>(0);
    tx.close();
    assert_panics("close of closed channel", || tx.close());
    assert_panics("close of nil channel", || Sender::<u8>::never().close());
    assert_panics("makechan: size out of range", || chan::bounded::<u64>(usize::MAX / 4));
}

/// A destructor is the program's code, so the runtime must not run it under a lock of its own.
#[burrow::test]
fn destructors_may_block() {
    struct Sleepy(WaitGroup);
    impl Drop for Sleepy {
        fn drop(&mut self) {
            settle();
            self.0.done();
        }
    }
    let dropped = WaitGroup::new();
    dropped.add(4);
    let sleepy = || Sleepy(dropped.clone());
    let (tx, rx) = chan::bounded(1);
    tx.send(sleepy()).unwrap();
    burrow::select! { send(tx, sleepy()) -> _ => unreachable!(), default => {} }
    drop(rx);
    let result = sleepy();
    drop(go(move || result));
    let captured = sleepy();
    assert!(burrow::time::after_func(Duration::MAX, move || drop(captured)).stop());
    dropped.wait();
}

#[burrow::test]
#[ignore = "needs --seed"]
fn waiters_are_served_in_order() {
    let (tx, rx) = chan::bounded(2);
    let receivers = [(); 5].map(|()| rx.clone()).map(|rx| blocked(move || rx.recv().unwrap()));
    (0..5).for_each(|value| tx.try_send(value).unwrap());
    assert!(rx.is_empty(), "a waiting receiver is handed its value");
    assert_eq!(receivers.map(|receiver| receiver.join()), [0, 1, 2, 3, 4]);

    (0..2).for_each(|value| tx.send(value).unwrap());
    for (value, tx) in (2..7).map(|value| (value, tx.clone())) {
        blocked(move || tx.send(value));
    }
    assert_eq!((rx.recv(), rx.len()), (Ok(0), 2));
    assert!(rx.try_iter().eq(1..7));
}

#[burrow::test]
#[ignore = "needs --seed"]
fn close_readies_in_reverse() {
    static ORDER: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    with_procs(1, || {
        let (tx, rx) = chan::bounded::<()>(0);
        for (number, rx) in (0..5).map(|number| (number, rx.clone())) {
            blocked(move || {
                _ = rx.recv();
                ORDER.lock().push(number);
            });
        }
        tx.close();
        settle();
        assert_eq!(*ORDER.lock(), [0, 4, 3, 2, 1]);
        assert_eq!(runtime::num_goroutine(), 2);
    });
}

#[burrow::test]
#[ignore = "needs --seed"]
fn channel_timeouts() {
    use super::timers::takes;
    let (tx, rx) = chan::bounded(0);
    assert_eq!(takes(10, || rx.recv_timeout(ms(10))), Err(RecvTimeoutError::Timeout));
    assert_eq!(takes(10, || tx.send_timeout(1, ms(10))), Err(SendTimeoutError::Timeout(1)));
    assert!(takes(0, || rx.recv_deadline(Instant::now() - ms(10))).unwrap_err().is_timeout());
    assert!(takes(5, || chan::never::<u8>().recv_timeout(ms(5))).unwrap_err().is_timeout());
    assert!(takes(5, || Sender::never().send_timeout(1, ms(5))).unwrap_err().is_timeout());
    go(move || {
        burrow::time::sleep(ms(20));
        tx.send_timeout(2, Duration::MAX).unwrap();
    });
    assert_eq!(takes(20, || rx.recv_timeout(Duration::MAX)), Ok(2));
    assert_eq!(takes(0, || rx.recv_timeout(ms(10))), Err(RecvTimeoutError::Disconnected));
}
