//! Goroutines that hold a lock while they wait for something else.

use crate::{pipe, shared};
use burrow::sync::{Condvar, Mutex, RwLock, WaitGroup};
use burrow::time::{self, Duration};
use burrow::{go, select};

/// A stop waits for the workers with the lock that a worker needs to begin a task.
pub fn cockroach_1055(fixed: bool) {
    let (tasks, workers) = shared((Mutex::new(0), WaitGroup::new()));
    workers.go(|| *tasks.lock() += 1); // guilty
    time::sleep(Duration::from_micros(30));
    let _tasks = Some(tasks.lock()).filter(|_| !fixed);
    workers.wait(); // guilty
}

/// A shutdown waits for the worker with the lock that its last item needs.
pub fn etcd_6873(fixed: bool) {
    let (state, items, gone) = (shared(Mutex::new(0)), pipe(1), pipe(0));
    go(move || {
        while items.recv() {
            *state.lock() += 1; // guilty
        }
        gone.tx.close();
    });
    items.send();
    go(move || {
        let _state = Some(state.lock()).filter(|_| !fixed);
        items.tx.close();
        gone.recv(); // guilty
    });
}

/// Log-ins fill the keeper's channel under a lock, which the keeper needs when a token expires.
pub fn etcd_7492(fixed: bool) {
    let (tokens, added, logins) = (shared(Mutex::new(0)), pipe(1), WaitGroup::new());
    go(move || {
        let mut expiry = time::after(Duration::from_micros(20));
        loop {
            select! {
                recv(added.rx) -> token => if token.is_err() { return },
                recv(expiry) -> _ => *tokens.lock() -= 1, // guilty
            }
            expiry = time::after(Duration::from_micros(20));
        }
    });
    for _ in 0..3 {
        logins.go(move || {
            let _tokens = Some(tokens.lock()).filter(|_| !fixed);
            added.send(); // guilty
        });
    }
    logins.wait();
    added.tx.close();
}

/// A follower waits for the leader under the lock that the leader needs first.
pub fn etcd_7902(fixed: bool) {
    let (round, next) = (shared(Mutex::new(())), pipe(0));
    go(move || {
        let _round = Some(round.lock()).filter(|_| !fixed);
        next.recv(); // guilty
    });
    go(move || {
        drop(round.lock()); // guilty
        next.tx.close();
    });
}

/// The keep-alive goes dormant with the lock held, and a new stream needs the lock to wake it.
pub fn grpc_1460(fixed: bool) {
    let (streams, awaken) = (shared(Mutex::new(0)), pipe(1));
    go(move || {
        let count = streams.lock();
        if *count == 0 {
            let _count = Some(count).filter(|_| !fixed);
            awaken.recv(); // guilty
        }
    });
    go(move || {
        *streams.lock() += 1; // guilty
        awaken.send();
    });
}

/// A caller waits for a handler under the lock that the handler takes.
pub fn istio_16224(fixed: bool) {
    let (config, events, done) = (shared(Mutex::new(0)), pipe(1), pipe(0));
    go(move || {
        events.recv();
        *config.lock() += 1; // guilty
        done.send();
    });
    events.send();
    time::sleep(Duration::from_micros(30));
    let _config = Some(config.lock()).filter(|_| !fixed);
    done.recv(); // guilty
}

/// A second update sends under the lock that the reader needs for the first.
pub fn kubernetes_10182(fixed: bool) {
    let (statuses, updates) = (shared(RwLock::new(0)), pipe(0));
    go(move || {
        for _ in 0..2 {
            updates.recv();
            *statuses.write() -= 1; // guilty
        }
    });
    for _ in 0..2 {
        go(move || {
            let _statuses = Some(statuses.write()).filter(|_| !fixed);
            updates.send(); // guilty
        });
    }
}

/// A signal comes between the check and the wait.
pub fn kubernetes_11298(fixed: bool) {
    let (is_ready, changed) = shared((Mutex::new(false), Condvar::new()));
    go(move || {
        if fixed {
            drop(changed.wait_while(is_ready.lock(), |is_ready| !*is_ready));
        } else if !*is_ready.lock() {
            drop(changed.wait(is_ready.lock())); // guilty
        }
    });
    go(|| {
        *is_ready.lock() = true;
        changed.notify_one();
    });
}

/// An event goes to a watcher under the lock that the watcher needs to leave.
pub fn kubernetes_1321(fixed: bool) {
    let (is_watched, events, left) = (shared(Mutex::new(true)), pipe(0), pipe(0));
    go(move || {
        let watched = is_watched.lock();
        if *watched && fixed {
            select! { send(events.tx, ()) -> _ => {} recv(left.rx) -> _ => {} }
        } else if *watched {
            events.send(); // guilty
        }
    });
    left.tx.close();
    *is_watched.lock() = false; // guilty
}

/// A worker waits for work under a read lock. A writer then keeps out the worker that would give it some.
pub fn kubernetes_58107(fixed: bool) {
    let (workers, work) = (shared(RwLock::new(())), pipe(1));
    go(move || {
        let _working = Some(workers.read()).filter(|_| !fixed);
        work.recv(); // guilty
    });
    go(move || drop(workers.write())); // guilty
    go(move || {
        let _working = workers.read(); // guilty
        work.send();
    });
}

/// A write sends under a lock, and the monitor that should receive wants the lock to close.
pub fn kubernetes_6632(fixed: bool) {
    let (is_open, resets, closed) = (shared(Mutex::new(true)), pipe(0), pipe(0));
    go(move || {
        loop {
            select! {
                recv(resets.rx) -> _ => {}
                recv(closed.rx) -> _ => break,
            }
        }
        if fixed {
            go(|| while resets.recv() {});
        }
        *is_open.lock() = false; // guilty
        resets.tx.close();
    });
    go(move || {
        let open = is_open.lock();
        if *open {
            resets.send(); // guilty
        }
    });
    time::sleep(Duration::from_micros(30));
    closed.tx.close();
}

/// A container stops its monitor under its lock, while the monitor records a probe.
pub fn moby_28462(fixed: bool) {
    let (container, stop) = (shared(Mutex::new(0)), pipe(0));
    go(move || {
        while stop.rx.recv_timeout(Duration::from_micros(100)).is_err() {
            *container.lock() += 1; // guilty
        }
    });
    time::sleep(Duration::from_micros(250));
    let _container = Some(container.lock()).filter(|_| !fixed);
    stop.send(); // guilty
}

/// A test takes two requests to get a breaker's one place in the order in which they began.
pub fn serving_2137(fixed: bool) {
    let place = pipe(1);
    let request = || {
        let (gate, started, done) = (shared(Mutex::new(())), pipe(1), pipe(1));
        let closed = gate.lock();
        go(move || {
            if !fixed {
                started.send();
            }
            place.send(); // guilty
            _ = started.tx.try_send(());
            drop(gate.lock()); // guilty
            place.recv();
            done.send();
        });
        (closed, started, done)
    };
    let first = request();
    first.1.recv();
    for (closed, _, done) in [first, request()] {
        drop(closed);
        done.recv(); // guilty
    }
}
