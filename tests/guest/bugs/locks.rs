//! Goroutines that wait for each other's locks.

use crate::shared;
use burrow::go;
use burrow::sync::{Mutex, RwLock, WaitGroup};

/// A store and one of its replicas are locked in both orders.
pub fn cockroach_10214(fixed: bool) {
    let (store, replicas) = shared((Mutex::new(()), [Mutex::new(()), Mutex::new(())]));
    go(move || {
        let _store = Some(store.lock()).filter(|_| !fixed);
        for replica in replicas {
            drop(replica.lock()); // guilty
        }
    });
    go(move || {
        let _replica = replicas[0].lock();
        drop(store.lock()); // guilty
    });
}

/// A scan reads again under its own read lock, and a writer comes in between.
pub fn cockroach_3710(fixed: bool) {
    let store = shared(RwLock::new(2));
    go(move || {
        let ranges = store.read();
        let count = *ranges;
        let _ranges = Some(ranges).filter(|_| !fixed);
        for _ in 0..count {
            drop(store.read()); // guilty
        }
    });
    go(move || {
        go(move || *store.write() += 1); // guilty
    });
}

/// To log a cache under its read lock reads it again, while other look-ups write.
pub fn cockroach_6181(fixed: bool) {
    let (cache, crew) = (shared(RwLock::new(0)), WaitGroup::new());
    for _ in 0..3 {
        crew.go(move || {
            let entry = Some(cache.read()).filter(|_| !fixed);
            std::hint::black_box(*cache.read()); // guilty
            drop(entry);
            *cache.write() += 1; // guilty
        });
    }
    crew.wait();
}

/// A look-up locks the names and then a lease. Only the last release of a lease does the reverse.
pub fn cockroach_7504(fixed: bool) {
    let (names, lease) = shared((Mutex::new(true), Mutex::new(1)));
    go(move || {
        let is_listed = names.lock();
        if *is_listed {
            *lease.lock() += 1; // guilty
        }
    });
    go(move || {
        let mut users = lease.lock();
        *users -= 1;
        if *users == 0 {
            let _users = Some(users).filter(|_| !fixed);
            *names.lock() = false; // guilty
        }
    });
}

/// A request that finds its client closed returns with the read lock still held.
pub fn etcd_5509(fixed: bool) {
    let is_closed = shared(RwLock::new(false));
    go(move || {
        let state = is_closed.read();
        if *state && !fixed {
            std::mem::forget(state);
        }
    });
    *is_closed.write() = true;
    drop(is_closed.write()); // guilty
}

/// A fetch waits for an entry with the table locked, and the entry's holder needs the table.
pub fn hugo_3251(fixed: bool) {
    let (table, entry) = shared((RwLock::new(()), Mutex::new(())));
    let crew = WaitGroup::new();
    for _ in 0..50 {
        crew.go(move || {
            let listing = Some(table.write()).filter(|_| !fixed);
            let held = entry.lock(); // guilty
            drop(listing);
            let _listing = table.read(); // guilty
            drop(held);
        });
    }
    crew.wait();
}

/// A deletion lets go of the set for a while, with its device still locked.
pub fn moby_4951(fixed: bool) {
    let (set, device) = shared((Mutex::new(()), Mutex::new(())));
    for _ in 0..2 {
        go(move || {
            let early = fixed.then(|| device.lock());
            let whole = set.lock();
            let _device = early.unwrap_or_else(|| device.lock()); // guilty
            drop(whole);
            drop(set.lock()); // guilty
        });
    }
}

/// A function with the write lock calls one that reads.
pub fn syncthing_4829(fixed: bool) {
    let addresses = RwLock::new(vec![1]);
    let mut all = addresses.write();
    all.clear();
    let _all = Some(all).filter(|_| !fixed);
    assert!(addresses.read().is_empty()); // guilty
}
