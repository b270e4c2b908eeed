use super::support::{Census, blocked, exchange, heap_bytes, ms, together};
use super::timers::takes;
use alloc::boxed::Box;
use alloc::vec::Vec;
use burrow::chan::{self, RecvError, Select, SendError, Sender};
use burrow::time::{self, Duration};
use burrow::{go, scope, select};
use core::hint::black_box;

/// Go: `TestNonblockSelectRace` and `TestNonblockSelectRace2`.
#[burrow::test]
fn one_case_is_always_ready() {
    for round in 0..2000 {
        let ((tx1, rx1), (tx2, rx2)) = (chan::bounded(1), chan::bounded(1));
        tx1.send(1).unwrap();
        scope(|s| {
            s.go(|| {
                select! {
                    recv(rx1) -> _ => {}
                    recv(rx2) -> _ => {}
                    default => panic!("no case was ready"),
                }
            });
            if round % 2 == 0 {
                tx2.send(1).unwrap()
            } else {
                tx2.close()
            }
            _ = rx1.try_recv();
        });
    }
}

/// Go: `TestSelfSelect`.
#[burrow::test]
fn self_select() {
    for capacity in [0, 10] {
        let (tx, rx) = chan::bounded(capacity);
        together(2, |me| {
            for _ in 0..1000 {
                select! {
                    send(tx, me) -> sent => sent.unwrap(),
                    recv(rx) -> from => assert!(capacity > 0 || from != Ok(me)),
                }
            }
        });
    }
}

/// Go: `TestSelectStress`.
#[burrow::test]
fn select_stress() {
    const COUNT: usize = 5000;
    let channels = [0, 0, 2, 3].map(chan::bounded::<usize>);
    let sums = together(10, |role| match role {
        0..4 => (0..COUNT).map(|value| channels[role].0.send(value).map_or(1, |()| 0)).sum(),
        4..8 => channels[role - 4].1.iter().take(COUNT).sum(),
        8 => {
            let (mut tx, mut sent) = (channels.each_ref().map(|both| both.0.clone()), [0; 4]);
            for _ in 0..4 * COUNT {
                let case = select! {
                    send(tx[3], sent[3]) -> _ => 3,
                    send(tx[2], sent[2]) -> _ => 2,
                    send(tx[0], sent[0]) -> _ => 0,
                    send(tx[1], sent[1]) -> _ => 1,
                };
                sent[case] += 1;
                if sent[case] == COUNT {
                    tx[case] = Sender::never();
                }
            }
            0
        }
        _ => {
            let (mut rx, mut got) = (channels.each_ref().map(|both| both.1.clone()), [0; 4]);
            let receive = |_| {
                let (case, value) = select! {
                    recv(rx[0]) -> value => (0, value),
                    recv(rx[1]) -> value => (1, value),
                    recv(rx[2]) -> value => (2, value),
                    recv(rx[3]) -> value => (3, value),
                };
                got[case] += 1;
                if got[case] == COUNT {
                    rx[case] = chan::never();
                }
                value.unwrap()
            };
            (0..4 * COUNT).map(receive).sum()
        }
    });
    assert_eq!(sums.iter().sum::<usize>(), 8 * (0..COUNT).sum::<usize>());
}

/// Go: `TestSelectFairness`. The margin is ten standard deviations.
#[burrow::test]
fn select_fairness() {
    let [a, b, idle, other] = [10_000; 4].map(chan::bounded::<u8>);
    (0..10_000).for_each(|_| [&a, &b].iter().for_each(|both| both.0.send(0).unwrap()));
    for _ in 0..10_000 {
        select! {
            recv(idle.1) -> _ => unreachable!(),
            recv(other.1) -> _ => unreachable!(),
            recv(a.1) -> _ => {}
            recv(b.1) -> _ => {}
        }
    }
    assert!(a.1.len().abs_diff(5000) <= 500, "{} and {} are left", a.1.len(), b.1.len());
    assert_eq!(a.1.len() + b.1.len(), 10_000);
}

/// Go: `TestPseudoRandomSend`. Unbuffered, a receiver that only polls makes each select wait.
#[burrow::test]
fn pseudo_random_send() {
    for capacity in [0, 100] {
        let (tx, rx) = chan::bounded(capacity);
        let poll = move || {
            burrow::runtime::gosched();
            rx.try_recv().ok()
        };
        let receiver = go(move || core::iter::repeat_with(poll).flatten().take(100).sum::<u32>());
        for _ in 0..100 {
            select! {
                send(tx, 1) -> sent => sent.unwrap(),
                send(tx, 0) -> sent => sent.unwrap(),
            }
        }
        let ones = receiver.join();
        assert!((11..90).contains(&ones), "one case was chosen {ones} times in 100");
    }
}

/// Go: `test/chan/select2.go`.
#[burrow::test]
fn selects_keep_no_memory() {
    let ((tx, rx), (_open, idle)) = (chan::bounded(1), chan::bounded(0));
    let before = heap_bytes();
    exchange(&tx, &rx, &idle, 100_000);
    assert!(heap_bytes() <= before + 110_000);
}

/// Go: `test/chan/select3.go`. What blocks for ever is in `every_wait_reason`.
#[burrow::test]
fn select_matrix() {
    let (nil_tx, nil_rx) = (Sender::<u8>::never(), chan::never::<u8>());
    let ((tx, rx), (closed_tx, closed_rx)) = (chan::bounded::<u8>(0), chan::bounded::<u8>(0));
    closed_tx.close();
    assert!(select! { default => true });
    select! {
        recv(nil_rx) -> _ => unreachable!(),
        send(nil_tx, 1) -> _ => unreachable!(),
        recv(rx) -> _ => unreachable!(),
        send(tx, 1) -> _ => unreachable!("a select paired with itself"),
        default => {}
    }
    select! {
        recv(nil_rx) -> _ => unreachable!(),
        recv(closed_rx) -> received => assert_eq!(received, Err(RecvError)),
        default => unreachable!(),
    }
    select! {
        recv(rx) -> _ => unreachable!(),
        send(closed_tx, 7) -> sent => assert_eq!(sent, Err(SendError(7))),
        default => unreachable!(),
    }
    let closer = tx.clone();
    let in_both_lines = blocked(move || {
        select! {
            send(tx, 1) -> sent => sent.is_err(),
            recv(rx) -> received => received.is_err(),
            recv(rx) -> received => received.is_err(),
        }
    });
    closer.close();
    assert!(in_both_lines.join());
}

/// The forms that crossbeam-channel's `select!` takes.
#[burrow::test]
fn select_syntax() {
    let (tx, mut rx) = chan::bounded::<i32>(100);
    (0..20).for_each(|value| tx.send(value).unwrap());
    assert_eq!(select! { recv(rx) -> value => value }, Ok(0));
    assert_eq!(select!(recv(rx,) -> value => value,), Ok(1));
    assert_eq!(select![recv(&&&rx) -> value => { value }, default() => unreachable!()], Ok(2));
    assert_eq!(select! { default(ms(1),) => unreachable!(), recv(rx) -> ref v => *v }, Ok(3));
    assert!(select! { recv(rx) -> Ok(_) | Err(_) => true });
    assert_eq!(select! { recv(rx) -> mut value => core::mem::replace(&mut value, Ok(0)) }, Ok(5));
    assert_eq!(select! { recv(Box::new(rx.clone())) -> value => value }, Ok(6));
    let maybe = black_box(Some(&rx));
    assert_eq!(select! { recv(maybe.unwrap_or(&chan::never())) -> value => value }, Ok(7));
    let (on, nil) = (black_box(false), chan::never());
    assert!(select! { recv(if on { &rx } else { &nil }) -> _ => false, default => true });
    assert_eq!(select! { send(&tx, 20,) -> sent => sent }, Ok(()));
    let nested = select! { recv(rx) -> a => select! { recv(rx) -> b => (a, b) } };
    assert_eq!(nested, (Ok(8), Ok(9)));
    let sum = || Ok::<_, RecvError>(select! { recv(rx) -> value => value? } + 1);
    assert_eq!(sum(), Ok(11));

    // These names are the macro's own too.
    let (selected0, operation0, patience0) = (1, 2, 3);
    assert_eq!(select! { recv(rx) -> _ => selected0 + operation0 + patience0 }, 6);

    macro_rules! forward {
        ($channel:expr, $pattern:pat, $body:expr) => {
            select! { recv($channel) -> $pattern => $body, default => unreachable!() }
        };
    }
    assert_eq!(forward!(rx, value, value), Ok(12));

    let (boxed_tx, _boxed_rx) = chan::bounded::<Box<dyn Fn() + Send>>(1);
    assert!(select! { send(boxed_tx, Box::new(|| ())) -> sent => sent.is_ok() });

    let last = loop {
        select! {
            recv(rx) -> value => match value {
                Ok(15) => rx = chan::never(),
                _ => continue,
            }
            default => break 15,
        }
    };
    assert_eq!((last, tx.len()), (15, 0));
}

#[burrow::test]
fn select_evaluates_once_in_order() {
    let (tx, rx) = chan::bounded(0);
    let mut log = Vec::new();
    let mut step = |number: u64| log.push(number);
    select! {
        send({ step(1); &tx }, step(2)) -> _ => unreachable!(),
        recv({ step(3); &rx }) -> _ => unreachable!(),
        default({ step(4); ms(1) }) => step(5),
    }
    assert_eq!(log, [1, 2, 3, 4, 5]);
}

#[burrow::test]
fn select_drops_unsent_values() {
    let census = Census::default();
    let ((a, a_rx), (b, b_rx)) = (chan::bounded(1), chan::bounded(1));
    for held in 1..=3 {
        select! {
            send(a, census.track()) -> _ => assert_eq!(census.alive(), held),
            send(b, census.track()) -> _ => assert_eq!(census.alive(), held),
            default => assert_eq!((held, census.alive()), (3, 2)),
        }
    }
    let fails = || -> super::support::Tracked { panic!("no value") };
    super::support::assert_panics("no value", || {
        select! { send(a, census.track()) -> _ => {} send(b, fails()) -> _ => {} }
    });
    drop((a_rx, b_rx));
    assert_eq!(census.alive(), 0);
}

/// Both sides wait on both channels, so each wake-up is contested.
#[burrow::test]
fn selects_in_opposite_orders() {
    let (a, b) = (chan::bounded(0), chan::bounded(0));
    let sums = together(4, |role| {
        let turn = |value| match role % 2 {
            0 => select! { send(a.0, value) -> _ => 0, send(b.0, value) -> _ => 0 },
            _ => select! { recv(b.1) -> got => got.unwrap(), recv(a.1) -> got => got.unwrap() },
        };
        (0..2000).map(turn).sum::<u32>()
    });
    assert_eq!(sums[1] + sums[3], 2 * (0..2000).sum::<u32>());
}

#[burrow::test]
fn dynamic_select() {
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..300).map(|_| chan::bounded(0)).unzip();
    let all = || {
        let mut select = Select::new();
        for (index, receiver) in receivers.iter().enumerate() {
            select.recv(receiver, move |value| (index, value));
        }
        select
    };
    let mut select = all();
    assert_eq!((select.try_wait(), select.wait_timeout(ms(1))), (None, None));
    scope(|s| {
        s.go(|| (0..300).step_by(13).for_each(|index| senders[index].send(index).unwrap()));
        assert_eq!(select.wait(), (0, Ok(0)), "a miss keeps the cases");
        (13..300).step_by(13).for_each(|index| assert_eq!(all().wait(), (index, Ok(index))));
    });

    let census = Census::default();
    let ((full, _open), (free, taken)) = (chan::bounded(0), chan::bounded(1));
    let mut select = Select::new();
    select.send(&full, census.track(), |_| "full").send(&free, census.track(), |_| "free");
    assert_eq!((select.wait(), census.alive(), taken.len()), ("free", 1, 1));
    assert_eq!(select.try_wait(), None);
}

#[burrow::test]
#[ignore = "needs --seed"]
fn select_timeouts() {
    let (tx, rx) = chan::bounded::<u8>(0);
    takes(10, || select! { recv(rx) -> _ => unreachable!(), default(ms(10)) => {} });
    takes(10, || select! { default(ms(10)) => {} });
    takes(5, || {
        select! {
            recv(time::after(ms(10))) -> _ => unreachable!(),
            recv(time::after(ms(5))) -> _ => {}
            default(ms(7)) => unreachable!(),
        }
    });
    time::after_func(ms(3), move || tx.send(1).unwrap());
    takes(3, || select! { recv(rx) -> _ => {} default(Duration::MAX) => unreachable!() });
}
