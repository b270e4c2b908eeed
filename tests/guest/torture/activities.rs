//! What a round picks from. Each activity ends by itself, also without preemption.

use super::dice::Dice;
use super::ledger::{Duty, Token};
use alloc::vec;
use alloc::vec::Vec;
use burrow::chan::{self, SendTimeoutError};
use burrow::context::Context;
use burrow::disk::Disk;
use burrow::io::Write;
use burrow::net::{TcpListener, TcpStream, UdpSocket};
use burrow::policy::{Fair, Priority};
use burrow::runtime::{gc, goexit, gomaxprocs, gosched, syscall};
use burrow::runtime::{reset_policy, set_policy, set_priority};
use burrow::sync::{Condvar, Mutex, Once, RwLock, WaitGroup};
use burrow::time::{self, Duration, Instant, Ticker, sleep};
use burrow::{Builder, go, recover, scope, select};
use core::hint::{black_box, spin_loop};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub const MAX_PROCS: usize = 12;

pub const ACTIVITIES: [fn(&mut Dice); 17] = [
    spawn_tree,
    spawn_burst,
    messages,
    closing,
    locks,
    turns,
    timers,
    cancellation,
    allocation,
    recursion,
    unwinding,
    calls,
    disk,
    sockets,
    resizing,
    scavenging,
    switching,
];

static HAS_PRIORITIES: AtomicBool = AtomicBool::new(false);
static SWITCHES_POLICIES: AtomicBool = AtomicBool::new(false);

/// Sets a policy by its name. With `all`, one activity switches among the others.
pub fn use_policy(name: &str) {
    match name {
        "go" => reset_policy(),
        "priority" => set_policy(Priority::default()),
        "fair" => set_policy(Fair::default()),
        "all" => SWITCHES_POLICIES.store(true, Relaxed),
        _ => panic!("there is no policy {name}"),
    }
    HAS_PRIORITIES.fetch_or(name != "go", Relaxed);
}

/// Does nothing, in one of the ways that involve the scheduler or take time.
fn dawdle(dice: &mut Dice) {
    match dice.below(24) {
        0..3 => gosched(),
        3 => sleep(dice.moment()),
        4 => spin(dice.moment()),
        5 => syscall(|| sleep(dice.moment())),
        _ => {}
    }
}

fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        (0..100).for_each(|step| _ = black_box(step));
        spin_loop();
    }
}

/// Runs `f(0)` to `f(count - 1)`, each in a goroutine, and some of them inside a blocking call.
fn crew(dice: &mut Dice, count: usize, f: impl Fn(usize, &mut Dice) + Sync) {
    scope(|s| {
        for me in 0..count {
            let (f, duty, mut dice) = (&f, Duty::new(), dice.fork());
            s.go(move || {
                duty.fulfil();
                if HAS_PRIORITIES.load(Relaxed) {
                    set_priority(dice.below(5) as i8 - 2);
                }
                match dice.below(8) {
                    0 => syscall(|| f(me, &mut dice)),
                    _ => f(me, &mut dice),
                }
            });
        }
    });
}

fn spawn_tree(dice: &mut Dice) {
    fn leaves(dice: &mut Dice, depth: u32) -> usize {
        dawdle(dice);
        let Some(depth) = depth.checked_sub(1) else { return 1 };
        let children = [(); 3].map(|()| {
            let (duty, mut dice) = (Duty::new(), dice.fork());
            go(move || {
                duty.fulfil();
                leaves(&mut dice, depth)
            })
        });
        children.into_iter().map(|child| child.join()).sum()
    }
    let depth = dice.pick([1, 2, 4]);
    assert_eq!(leaves(dice, depth), 3_usize.pow(depth));
}

/// Enough to overflow a ring. Nobody takes the results.
fn spawn_burst(dice: &mut Dice) {
    let (alive, all_dropped) = chan::bounded::<()>(0);
    for _ in 0..dice.below(600) {
        let (duty, alive) = (Duty::new(), alive.clone());
        go(|| {
            duty.fulfil();
            (Token::new(), alive)
        });
    }
    drop(alive);
    all_dropped.recv().unwrap_err();
}

enum Message {
    Sure(Duty),
    /// A `select!` drops the one that it does not send.
    Offered(Token),
}

/// Every way to send meets every way to receive, on two channels.
fn messages(dice: &mut Dice) {
    const EACH: usize = 40;
    let [(left, from_left), (right, from_right)] =
        [(); 2].map(|()| chan::bounded(dice.pick([0, 0, 1, 5])));
    let send = |dice: &mut Dice| match dice.below(4) {
        0 => left.send(Message::Sure(Duty::new())).unwrap(),
        1 => {
            let mut message = Message::Sure(Duty::new());
            while let Err(SendTimeoutError::Timeout(back)) =
                right.send_timeout(message, dice.moment())
            {
                message = back;
            }
        }
        _ => select! {
            send(left, Message::Offered(Token::new())) -> sent => sent.unwrap(),
            send(right, Message::Offered(Token::new())) -> sent => sent.unwrap(),
        },
    };
    let receive = |dice: &mut Dice| match dice.below(4) {
        0 => from_left.try_recv().ok(),
        1 => from_right.recv_timeout(dice.moment()).ok(),
        2 => select! {
            recv(from_left) -> message => message.ok(),
            recv(time::after(dice.moment())) -> _ => None,
        },
        _ => select! {
            recv(from_left) -> message => message.ok(),
            recv(from_right) -> message => message.ok(),
        },
    };
    // As many are taken as are sent, so one that is lost or doubled leaves somebody waiting.
    let pairs = 1 + dice.below(3);
    crew(dice, 2 * pairs, |me, dice| {
        for _ in 0..EACH {
            dawdle(dice);
            if me < pairs {
                send(dice);
                continue;
            }
            match core::iter::repeat_with(|| receive(dice)).flatten().next().unwrap() {
                Message::Sure(duty) => duty.fulfil(),
                Message::Offered(token) => drop(token),
            }
        }
    });
    assert!(from_left.is_empty() && from_right.is_empty());
}

/// A channel closes under its senders and receivers. What was accepted arrives, in order.
fn closing(dice: &mut Dice) {
    let (sender, receiver) = chan::bounded(dice.below(4));
    let (sent, received) = (AtomicUsize::new(0), AtomicUsize::new(0));
    crew(dice, 5, |me, dice| match me {
        0 | 1 => {
            let accepted = (1..100).take_while(|&number| {
                dawdle(dice);
                sender.send((me, number, Token::new())).is_ok()
            });
            sent.fetch_add(accepted.count(), Relaxed);
        }
        2 | 3 => {
            let mut latest = [0; 2];
            for (from, number, _token) in &receiver {
                assert!(core::mem::replace(&mut latest[from], number) < number);
                received.fetch_add(1, Relaxed);
                dawdle(dice);
            }
        }
        _ => {
            sleep(dice.moment());
            sender.close();
        }
    });
    assert_eq!(sent.into_inner(), received.into_inner());
}

fn locks(dice: &mut Dice) {
    const EACH: usize = 20;
    let (mutex, rwlock, once) = (Mutex::new(0), RwLock::new(0), Once::new());
    let first = AtomicUsize::new(0);
    let slowly_add = |count: &mut usize, dice: &mut Dice| {
        let seen = *black_box(&*count);
        dawdle(dice);
        *black_box(count) = seen + 1;
    };
    let count = 2 + dice.below(5);
    crew(dice, count, |_, dice| {
        once.call_once(|| {
            dawdle(dice);
            first.fetch_add(1, Relaxed);
        });
        assert_eq!(first.load(Relaxed), 1);
        for _ in 0..EACH {
            slowly_add(&mut mutex.try_lock().unwrap_or_else(|| mutex.lock()), dice);
            slowly_add(&mut rwlock.write(), dice);
            let reading = rwlock.read();
            let seen = *black_box(&*reading);
            dawdle(dice);
            assert_eq!(seen, *black_box(&*reading));
        }
    });
    assert_eq!((mutex.into_inner(), rwlock.into_inner()), (count * EACH, count * EACH));
}

/// Only one goroutine can go on at a time, so no lost wake-up is made up for.
fn turns(dice: &mut Dice) {
    let (turn, changed, finished) = (Mutex::new(0), Condvar::new(), WaitGroup::new());
    let count = 2 + dice.below(3);
    finished.add(count);
    crew(dice, count, |me, dice| {
        for round in 0..10 {
            let mut turn = turn.lock();
            while *turn != round * count + me {
                turn = match dice.below(4) {
                    0 => changed.wait_timeout(turn, dice.moment()).0,
                    _ => changed.wait(turn),
                };
            }
            *turn += 1;
            changed.notify_all();
            dawdle(dice);
        }
        finished.done();
        finished.wait();
        assert_eq!(*turn.lock(), 10 * count);
    });
}

fn timers(dice: &mut Dice) {
    crew(dice, 4, |_, dice| {
        let (start, wait) = (Instant::now(), dice.moment() + Duration::from_nanos(1));
        let ticker = Ticker::new(wait);
        ticker.iter().take(3).for_each(|_| dawdle(dice));
        assert!(start.elapsed() >= 3 * wait, "a ticker was early");

        // Either it is stopped or it runs.
        let ((fire, fired), token) = (chan::bounded(1), Token::new());
        let timer = time::after_func(dice.moment(), move || fire.send(token).unwrap());
        sleep(dice.moment());
        if dice.below(2) == 0 {
            timer.reset(dice.moment());
        }
        let stopped = timer.stop();
        drop(timer);
        assert_ne!(stopped, fired.recv().is_ok());
    });
}

fn cancellation(dice: &mut Dice) {
    fn branch(parent: &Context, dice: &mut Dice, depth: usize) {
        let (context, cancel) = match dice.below(3) {
            0 => parent.with_timeout(dice.moment()),
            1 => parent.with_timeout(Duration::from_secs(1_000_000)),
            _ => parent.with_cancel(),
        };
        crew(dice, if depth == 0 { 1 } else { 3 }, |me, dice| match me {
            0 if dice.below(4) == 0 => cancel.cancel(),
            0 => {
                context.done().recv().unwrap_err();
                assert!(context.err().is_some());
            }
            _ => branch(&context, dice, depth - 1),
        });
    }
    let (root, _cancel) = Context::background().with_timeout(dice.moment() * 4);
    branch(&root, dice, 3);
}

/// Blocks of all three sources are freed on another core than they came from.
fn allocation(dice: &mut Dice) {
    let shelf = Mutex::new(vec![Vec::new(); 16]);
    crew(dice, 3, |_, dice| {
        for _ in 0..60 {
            let longest = dice.pick([8, 8, 30, 30, 250, 250, 250, 4000, 10_000]);
            let length = dice.below(longest);
            let mut block = vec![length; length];
            core::mem::swap(&mut block, &mut shelf.lock()[dice.below(16)]);
            let length = block.len();
            block.reserve(dice.below(100));
            assert!(block.iter().all(|&word| word == length), "a block changed");
            dawdle(dice);
        }
    });
}

/// Each frame holds integers and floats across whatever happens below it.
#[inline(never)]
fn descend(dice: &mut Dice, depth: usize, bottom: fn(&mut Dice)) -> f64 {
    let (frame, _token) = (black_box([depth; 64]), Token::new());
    let Some(rest) = depth.checked_sub(1) else {
        bottom(dice);
        return 0.0;
    };
    let half = black_box(depth as f64 / 2.0);
    let below = descend(dice, rest, bottom);
    assert!(black_box(&frame).iter().all(|&word| word == depth), "a frame changed");
    half + below
}

fn recursion(dice: &mut Dice) {
    let (mut own, limit) = (dice.fork(), dice.pick([64 << 10, 256 << 10, 1 << 20]));
    let dive = move || {
        for _ in 0..3 {
            let depth = own.below(limit / 2048);
            assert_eq!(descend(&mut own, depth, dawdle), (depth * (depth + 1)) as f64 / 4.0);
            dawdle(&mut own);
        }
    };
    Builder::new().name("diver").stack_limit(limit).go(dive).unwrap().join();
}

fn unwinding(dice: &mut Dice) {
    let held = Mutex::new(());
    crew(dice, 3, |_, dice| {
        let panic = recover(|| {
            let (_held, depth) = (held.lock(), dice.below(4));
            let mut own = dice.fork();
            burrow::defer! { dawdle(&mut own) }
            descend(
                dice,
                depth,
                |dice| if dice.below(3) == 0 { goexit() } else { panic!("planned") },
            )
        });
        assert_eq!(panic.unwrap_err().message(), "planned");
    });
}

/// Some calls are long enough for sysmon to take the P.
fn calls(dice: &mut Dice) {
    let count = 1 + dice.below(12);
    crew(dice, count, |_, dice| {
        for _ in 0..3 {
            let wait = dice.pick([sleep, sleep, spin]);
            syscall(|| wait(dice.moment() * 3));
        }
    });
}

/// Writers share sectors, and each must read back its own bytes.
pub fn disk(dice: &mut Dice) {
    const PART: usize = 700;
    static ONE_CREW: Mutex<()> = Mutex::new(());
    let Ok(disk) = Disk::open(0) else { return };
    let _ours = ONE_CREW.lock();
    crew(dice, 3, |me, dice| {
        let (offset, mut read) = ((me * PART) as u64, [0; PART]);
        let written = [(); PART].map(|()| dice.below(256) as u8);
        disk.write_at(&written, offset).unwrap();
        dawdle(dice);
        disk.read_at(&mut read, offset).unwrap();
        assert_eq!(read, written);
    });
}

/// A stream over loopback, of any length and in any pieces, arrives whole. It begins with a datagram.
pub fn sockets(dice: &mut Dice) {
    let (listener, mailbox) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let longest = dice.pick([10, 3000, 30_000, 200_000]);
    let bytes = Vec::from_iter((0..dice.below(longest)).map(|at| (at % 251) as u8));
    crew(dice, 2, |me, dice| {
        if me == 0 {
            assert_eq!(mailbox.recv_from(&mut [0; 8]).unwrap().0, 5);
            let mut stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            for piece in bytes.chunks(1 + longest / (1 + dice.below(10))) {
                stream.write_all(piece).unwrap();
                dawdle(dice);
            }
        } else {
            mailbox.send_to(b"begin", mailbox.local_addr().unwrap()).unwrap();
            let (stream, mut received) = (listener.accept().unwrap().0, Vec::new());
            dawdle(dice);
            stream.read_to_end(&mut received).unwrap();
            assert!(received == bytes, "a stream has changed");
        }
    });
}

fn resizing(dice: &mut Dice) {
    for _ in 0..=dice.below(3) {
        sleep(dice.moment());
        gomaxprocs(1 + dice.below(MAX_PROCS));
    }
}

fn switching(dice: &mut Dice) {
    for _ in (0..=dice.below(5)).filter(|_| SWITCHES_POLICIES.load(Relaxed)) {
        sleep(dice.moment());
        use_policy(dice.pick(["go", "priority", "fair"]));
    }
}

fn scavenging(dice: &mut Dice) {
    for _ in 0..=dice.below(3) {
        sleep(dice.moment());
        match dice.below(2) {
            0 => gc(),
            // Failing makes the scavenger take all that it can, from runnable goroutines too.
            _ => assert!(black_box(&mut Vec::<u8>::new()).try_reserve(1 << 40).is_err()),
        }
    }
}
