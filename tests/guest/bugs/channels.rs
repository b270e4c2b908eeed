//! Goroutines whose partners never come.

use crate::{pipe, shared};
use burrow::context::Context;
use burrow::sync::WaitGroup;
use burrow::time::{self, Duration, Timer};
use burrow::{go, select};

/// A cancelled command stops listening to those that it has waited for.
pub fn cockroach_10790(fixed: bool) {
    let (context, cancel) = Context::background().with_cancel();
    let finished = [(); 2].map(|()| pipe(fixed.into()));
    for done in finished {
        go(|| done.send()); // guilty
    }
    go(move || {
        for done in finished {
            select! {
                recv(done.rx) -> _ => {}
                recv(context.done()) -> _ => return,
            }
        }
    });
    go(move || cancel.cancel());
}

/// Two loops each send to the other from inside a case.
pub fn cockroach_2448(fixed: bool) {
    let (proposals, events, callbacks, stop) = (pipe(2), pipe(0), pipe(fixed.into()), pipe(0));
    go(move || {
        loop {
            select! {
                recv(proposals.rx) -> _ => events.send(), // guilty
                recv(callbacks.rx) -> _ => {}
                recv(stop.rx) -> _ => return,
            }
        }
    });
    go(move || {
        events.recv();
        callbacks.send(); // guilty
        events.recv();
        stop.tx.close();
    });
    proposals.send();
    time::sleep(Duration::from_micros(50));
    proposals.send();
}

/// A start primes a channel that an early suggestion may have filled.
pub fn cockroach_24808(fixed: bool) {
    let wake = pipe(1);
    go(|| wake.tx.try_send(()));
    if fixed {
        _ = wake.tx.try_send(());
    } else {
        wake.send(); // guilty
    }
}

/// A cancellation writes to each input in turn, and their reader wants the second first.
pub fn cockroach_35931(fixed: bool) {
    let inputs = [pipe(1), pipe(1)];
    go(move || inputs[0].tx.try_send(()));
    go(move || {
        inputs[1].recv(); // guilty
        inputs[0].rx.try_iter().count()
    });
    for input in inputs {
        if fixed {
            _ = input.tx.try_send(());
        } else {
            input.send(); // guilty
        }
    }
}

/// A request for the status races with the stop of the node that would answer it.
pub fn etcd_6857(fixed: bool) {
    let (status, stop, done) = (pipe(0), pipe(0), pipe(0));
    go(move || {
        loop {
            select! {
                recv(status.rx) -> _ => {}
                recv(stop.rx) -> _ => return done.tx.close(),
            }
        }
    });
    go(move || match fixed {
        true => select! { send(status.tx, ()) -> _ => {} recv(done.rx) -> _ => {} },
        false => status.send(), // guilty
    });
    time::sleep(Duration::from_micros(30));
    stop.send();
}

/// A benchmark stops while a call is in flight, and nobody takes that call's result.
pub fn grpc_660(fixed: bool) {
    let stop = pipe(1);
    go(move || {
        for _ in 0..3 {
            let done = pipe(fixed.into());
            go(|| done.send()); // guilty
            select! {
                recv(stop.rx) -> _ => return,
                recv(done.rx) -> _ => {}
            }
        }
    });
    time::sleep(Duration::from_micros(100));
    stop.send();
}

/// Two goroutines stop one timer. The second takes it to have fired, and waits for its tick.
pub fn istio_18454(fixed: bool) {
    let timer = shared(Timer::new(Duration::from_secs(60)));
    for _ in 0..2 {
        go(move || {
            if !timer.stop() && !fixed {
                _ = timer.receiver().recv(); // guilty
            }
            timer.reset(Duration::from_secs(60));
        });
    }
}

/// A request times out just before its result is ready.
pub fn kubernetes_5316(fixed: bool) {
    let result = pipe(fixed.into());
    go(|| {
        time::sleep(Duration::from_micros(950));
        result.send(); // guilty
    });
    select! {
        recv(result.rx) -> _ => {}
        default(Duration::from_millis(1)) => {}
    }
}

/// A wait group counts all the plug-ins, and is awaited after each.
pub fn moby_25384(fixed: bool) {
    let loading = shared(WaitGroup::new());
    go(move || {
        loading.add(2);
        for plugin in 0..2 {
            go(|| loading.done());
            if !fixed || plugin == 1 {
                loading.wait(); // guilty
            }
        }
    });
}

/// A monitor that is stopped during a probe leaves the probe with its result.
pub fn moby_33781(fixed: bool) {
    let stop = pipe(1);
    go(move || {
        select! {
            recv(stop.rx) -> _ => return,
            default(Duration::from_micros(100)) => {}
        }
        let result = pipe(fixed.into());
        go(|| result.send()); // guilty
        select! {
            recv(stop.rx) -> _ => {}
            recv(result.rx) -> _ => {}
        }
    });
    time::sleep(Duration::from_micros(150));
    stop.send();
}

/// A dispatcher closes its own connection, and the close waits for the dispatcher to end.
pub fn syncthing_5795(fixed: bool) {
    let (inbox, stopped) = (pipe(1), pipe(0));
    go(move || {
        inbox.recv();
        let close = || stopped.recv(); // guilty
        if fixed {
            go(close);
        } else {
            close();
        }
        stopped.tx.close();
    });
    inbox.send();
}
