use super::support::{Census, assert_panics, blocked, heap_bytes, ms, together};
use alloc::vec::Vec;
use burrow::chan::{self, Sender};
use burrow::sync::OnceLock;
use burrow::time::{self, AfterFunc, Duration, Instant, SystemTime, Ticker, Timer, UNIX_EPOCH};
use burrow::{runtime, scope, select};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Checks that `f` takes `milliseconds`, and less than one more. What it waits for may have been
/// set going a moment earlier.
#[track_caller]
pub fn takes<T>(milliseconds: u64, f: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = f();
    let (elapsed, head_start) = (start.elapsed(), Duration::from_micros(200));
    let allowed = ms(milliseconds).saturating_sub(head_start)..ms(milliseconds + 1);
    assert!(allowed.contains(&elapsed), "it took {elapsed:?}, not {milliseconds} ms");
    result
}

/// Go: `TestSleep` and `TestAfter`.
#[burrow::test]
fn timers_are_never_early() {
    together(100, |index| {
        let (duration, start) = (Duration::from_micros(index as u64 * 37), Instant::now());
        match index % 5 {
            0 => time::sleep(duration),
            1 => assert!(time::after(duration).recv().unwrap() >= start + duration),
            2 => _ = Ticker::new(duration).recv(),
            3 => select! { default(duration) => {} },
            _ => {
                let (tx, rx) = chan::bounded::<()>(0);
                time::after_func(duration, move || drop(tx));
                _ = rx.recv();
            }
        }
        assert!(start.elapsed() >= duration);
    });
}

/// Go: `TestAfterFunc`.
#[burrow::test]
fn after_func_chain() {
    fn link(left: u32, done: Sender<u32>) {
        done.send(left).unwrap();
        if left > 0 {
            time::after_func(Duration::ZERO, move || link(left - 1, done));
            time::sleep(ms(5));
        }
    }
    let (tx, rx) = chan::bounded(0);
    time::after_func(Duration::ZERO, move || link(9, tx));
    assert!(rx.iter().eq((0..10).rev()));
}

/// Go: `TestStopResult` and `TestResetResult`.
#[burrow::test]
fn stop_and_reset_race_expiry() {
    together(1000, |index| {
        let (first, second) = (Timer::new(ms(1)), Timer::new(ms(1)));
        let (fired, other) = select! {
            recv(first) -> _ => (&first, &second),
            recv(second) -> _ => (&second, &first),
        };
        assert!(!fired.stop());
        assert!(if index % 2 == 0 { other.stop() } else { other.reset(Duration::MAX) });
        assert!(other.try_recv().is_err(), "a stale value was left");
    });
}

#[burrow::test]
fn after_func_races_stop() {
    together(500, |index| {
        let (tx, rx) = chan::bounded(1);
        let timer = time::after_func(Duration::from_micros(100), move || tx.send(()).unwrap());
        time::sleep(Duration::from_micros(index as u64 % 200));
        let stopped = timer.stop();
        drop(timer);
        assert_eq!(rx.recv().is_err(), stopped);
    });
}

#[burrow::test]
fn instants_saturate() {
    let now = Instant::now();
    assert!(now - Duration::MAX < now - ms(1 << 40) && now + ms(1 << 40) < now + Duration::MAX);
    assert_eq!((now.checked_add(Duration::MAX), now.checked_sub(Duration::MAX)), (None, None));
    assert_eq!((now - (now + ms(1)), now + ms(1) - now), (Duration::ZERO, ms(1)));
    assert_panics("non-positive interval for NewTicker", || Ticker::new(Duration::ZERO));
}

#[burrow::test]
fn timers_keep_no_memory() {
    let (before, census, hour) = (heap_bytes(), Census::default(), Duration::from_secs(3600));
    for _ in 0..10_000 {
        drop((time::after(hour), Ticker::new(hour)));
        let captured = census.track();
        assert!(time::after_func(hour, move || drop(captured)).clone().stop());
    }
    assert_eq!(census.alive(), 0);
    assert!(heap_bytes() <= before + 50_000);
}

#[burrow::test]
#[ignore = "needs --seed"]
fn sleep_and_after() {
    takes(100, || time::sleep(ms(100)));
    let due = takes(100, || time::after(ms(100)).recv().unwrap());
    assert!(due.elapsed() < ms(1));
    takes(0, || time::after(Duration::ZERO).try_recv().unwrap());
}

#[burrow::test]
#[ignore = "needs --seed"]
fn zero_sleep_does_not_yield() {
    super::support::with_procs(1, || {
        let other = burrow::go(|| ());
        time::sleep(Duration::ZERO);
        assert!(!other.is_finished());
    });
}

/// Go: `TestAfterStop`.
#[burrow::test]
#[ignore = "needs --seed"]
fn after_stop() {
    let (timer, function) = (Timer::new(ms(5)), time::after_func(ms(5), || panic!("it ran")));
    let (receiver, expired) = (timer.receiver().clone(), Timer::new(ms(1)));
    let waiter = blocked(move || receiver.recv_timeout(ms(10)));
    assert!(timer.stop() && function.stop());
    assert!(!timer.stop() && !function.stop());
    assert!(waiter.join().is_err());
    assert_eq!((expired.len(), expired.capacity()), (0, Some(0)));
    assert!(expired.stop(), "it was due, but nobody had received from it");
    assert!(expired.try_recv().is_err() && timer.try_recv().is_err());
}

/// Go: `TestAfterQueuing`.
#[burrow::test]
#[ignore = "needs --seed"]
fn after_queuing() {
    let mut slots = [5, 3, 6, 6, 6, 1, 1, 2, 7, 9, 4, 8, 0];
    let (tx, rx) = chan::bounded(slots.len());
    together(slots.len(), |index| {
        time::after(ms(2 * slots[index])).recv().unwrap();
        tx.send(slots[index]).unwrap();
    });
    slots.sort();
    assert!(rx.try_iter().eq(slots));
}

/// Go: `TestReset`.
#[burrow::test]
#[ignore = "needs --seed"]
fn timer_reset() {
    let timer = Timer::new(ms(20));
    time::sleep(ms(10));
    assert!(timer.reset(ms(30)));
    takes(30, || timer.recv().unwrap());
    assert!(!timer.reset(ms(500)));
    scope(|s| {
        s.go(|| takes(15, || timer.recv().unwrap()));
        time::sleep(ms(10));
        assert!(timer.reset(ms(5)));
    });
}

#[burrow::test]
#[ignore = "needs --seed"]
fn after_func_reset() {
    let (tx, rx) = chan::bounded(0);
    let timer = time::after_func(ms(5), move || tx.send(()).unwrap());
    assert!(timer.reset(ms(10)) && timer.stop());
    time::sleep(ms(20));
    assert!(!timer.reset(ms(10)), "it was stopped");
    takes(10, || rx.recv().unwrap());
    assert!(!timer.stop() && !timer.reset(ms(1)));
    takes(1, || rx.recv().unwrap());
    drop(timer);
    assert!(rx.recv().is_err(), "the function goes with the last handle");
}

#[burrow::test]
#[ignore = "needs --seed"]
fn after_func_rearms() {
    static HEARTBEAT: OnceLock<AfterFunc> = OnceLock::new();
    let ((tx, rx), mut beats) = (chan::bounded(0), 0);
    let beat = move || {
        beats += 1;
        tx.send(beats).unwrap();
        if beats < 3 {
            HEARTBEAT.wait().reset(ms(2));
        }
    };
    HEARTBEAT.set(time::after_func(ms(2), beat)).unwrap();
    assert_eq!(takes(6, || [(); 3].map(|()| rx.recv().unwrap())), [1, 2, 3]);

    // A run that blocks does not hold up the next.
    let (tx, rx) = chan::bounded(0);
    let overlapping = time::after_func(ms(1), move || {
        tx.send(()).unwrap();
        time::sleep(ms(10));
    });
    rx.recv().unwrap();
    overlapping.reset(ms(1));
    takes(1, || rx.recv().unwrap());

    let (tx, rx) = chan::bounded::<()>(0);
    let once = time::after_func(ms(1), move || drop(tx));
    assert!(once.reset(ms(2)) && rx.recv().is_err());
}

#[burrow::test]
fn system_times() {
    let now = SystemTime::now();
    assert_eq!((now + ms(5)).duration_since(now).unwrap(), ms(5));
    assert_eq!(now.duration_since(now + ms(5)).unwrap_err().duration(), ms(5));
    assert_eq!(UNIX_EPOCH.duration_since(UNIX_EPOCH - ms(7)).unwrap(), ms(7));
    assert_eq!((now.checked_add(Duration::MAX), now.checked_sub(Duration::MAX)), (None, None));
}

/// Go: `TestOverflowSleep`.
#[burrow::test]
#[ignore = "needs --seed"]
fn longest_duration() {
    let function = time::after_func(Duration::MAX, || panic!("it ran"));
    select! {
        recv(time::after(Duration::MAX)) -> _ => unreachable!(),
        recv(Ticker::new(Duration::MAX)) -> _ => unreachable!(),
        recv(time::after(Duration::from_nanos(u64::MAX))) -> _ => unreachable!(),
        recv(time::after(ms(25))) -> _ => assert!(function.stop()),
    }
}

/// Go: `TestTicker`.
#[burrow::test]
#[ignore = "needs --seed"]
fn ticker() {
    let ticker = Ticker::new(ms(20));
    takes(300, || {
        let ticks: Vec<_> = ticker.iter().take(5).collect();
        assert!(ticks.windows(2).all(|pair| pair[1] - pair[0] == ms(20)));
        ticker.reset(ms(40));
        ticker.iter().take(5).count()
    });
    ticker.stop();
    assert!(ticker.recv_timeout(ms(100)).unwrap_err().is_timeout());
}

#[burrow::test]
#[ignore = "needs --seed"]
fn ticker_drops_missed_ticks() {
    let ticker = Ticker::new(ms(10));
    time::sleep(ms(55));
    let first = takes(0, || ticker.recv().unwrap());
    assert!(ticker.try_recv().is_err());
    assert_eq!(ticker.recv().unwrap() - first, ms(50));
}

/// The sleeper's timer is on the P that then spins.
#[burrow::test]
#[ignore = "needs --seed"]
fn busy_proc_keeps_time() {
    let stop = AtomicBool::new(false);
    scope(|s| {
        s.go(|| {
            while !stop.load(SeqCst) {
                core::hint::spin_loop();
            }
        });
        // With one P, a slice may have to run out first.
        let late = if runtime::num_cpu() == 1 { ms(11) } else { ms(1) };
        for _ in 0..5 {
            let start = Instant::now();
            time::sleep(ms(2));
            assert!(start.elapsed() < ms(2) + late, "it took {:?}", start.elapsed());
        }
        stop.store(true, SeqCst);
    });
}
