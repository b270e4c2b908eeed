//! The torture for threads: `std`'s locks, channels, files and sockets at once, while policies change and the
//! scavenger runs. The arguments are a seed, a number of rounds and a policy.

#[path = "../torture"]
#[allow(dead_code, reason = "the other torture uses the rest")]
mod torture {
    pub mod dice;
    pub mod ledger;
}

use burrow::policy::{Fair, Priority};
use burrow::runtime::{gc, gomaxprocs, reset_policy, set_policy};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Barrier, Condvar, Mutex, RwLock, mpsc};
use std::{cell::RefCell, env, fs, panic, thread};
use torture::dice::Dice;
use torture::ledger::{self, Duty, Token};

thread_local!(static KEPT: RefCell<Vec<Token>> = const { RefCell::new(Vec::new()) });

fn main() {
    let [seed, rounds, policy] = &Vec::from_iter(env::args().skip(1))[..] else {
        panic!("usage: torture SEED ROUNDS go|priority|fair|all")
    };
    let mut dice = Dice::new(seed.parse().unwrap());
    for _ in 0..rounds.parse().unwrap() {
        let count = dice.pick([1, 2, 4]);
        crew(&mut dice, count, |_, dice| {
            match if policy == "all" { dice.pick(["go", "priority", "fair"]) } else { policy } {
                "priority" => set_policy(Priority::default()),
                "fair" => set_policy(Fair::default()),
                _ => reset_policy(),
            }
            dice.pick([locks, messages, files, sockets, unwinding, upheaval])(dice)
        });
        ledger::settle();
    }
}

/// Runs `f(0)` to `f(count - 1)`, each in a thread that leaves a value in a thread-local.
fn crew(dice: &mut Dice, count: usize, f: impl Fn(usize, &mut Dice) + Sync) {
    thread::scope(|s| {
        let threads = Vec::from_iter((0..count).map(|me| {
            let (f, mut dice) = (&f, dice.fork());
            s.spawn(move || {
                (KEPT.with_borrow_mut(|kept| kept.push(Token::new())), f(me, &mut dice))
            })
        }));
        // Unlike the end of the scope, this waits for the thread-locals.
        threads.into_iter().for_each(|thread| _ = thread.join().unwrap());
    });
}

fn dawdle(dice: &mut Dice) {
    match dice.below(8) {
        0 => thread::yield_now(),
        1 => thread::sleep(dice.moment()),
        _ => {}
    }
}

fn locks(dice: &mut Dice) {
    let (turn, changed, total, barrier) =
        (Mutex::new(0), Condvar::new(), RwLock::new(0), Barrier::new(3));
    crew(dice, 3, |me, dice| {
        for round in 1..6 {
            *changed.wait_while(turn.lock().unwrap(), |turn| *turn % 3 != me).unwrap() += 1;
            changed.notify_all();
            *total.write().unwrap() += 1;
            dawdle(dice);
            barrier.wait();
            assert!(*total.read().unwrap() >= 3 * round);
        }
    });
    assert_eq!(total.into_inner().unwrap(), 15);
}

fn messages(dice: &mut Dice) {
    let (sender, receiver) = mpsc::sync_channel(dice.below(3));
    let receiver = Mutex::new(receiver);
    crew(dice, 4, |me, dice| {
        for _ in 0..20 {
            dawdle(dice);
            if me < 2 {
                sender.send(Duty::new()).unwrap();
            } else {
                let attempt = || receiver.lock().unwrap().recv_timeout(dice.moment()).ok();
                std::iter::repeat_with(attempt).flatten().next().unwrap().fulfil();
            }
        }
    });
}

fn bytes(dice: &mut Dice) -> Vec<u8> {
    let longest = dice.pick([10, 3000, 100_000]);
    (dice.below(251)..).take(dice.below(longest)).map(|at| (at % 251) as u8).collect()
}

fn files(dice: &mut Dice) {
    let folder = env::temp_dir().join(format!("{:?}", thread::current().id()));
    fs::create_dir(&folder).unwrap();
    crew(dice, 3, |me, dice| {
        let (bytes, [draft, path]) =
            (bytes(dice), ["draft", "file"].map(|it| folder.join(format!("{it} {me}"))));
        fs::write(&draft, &bytes).unwrap();
        dawdle(dice);
        fs::rename(&draft, &path).unwrap();
        assert!(fs::read(&path).unwrap() == bytes, "a file has changed");
    });
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
    fs::remove_dir_all(&folder).unwrap();
}

fn sockets(dice: &mut Dice) {
    let (listener, bytes) = (TcpListener::bind("127.0.0.1:0").unwrap(), bytes(dice));
    crew(dice, 2, |me, dice| {
        dawdle(dice);
        if me == 0 {
            return TcpStream::connect(listener.local_addr().unwrap())
                .unwrap()
                .write_all(&bytes)
                .unwrap();
        }
        let mut received = Vec::new();
        listener.accept().unwrap().0.read_to_end(&mut received).unwrap();
        assert!(received == bytes, "a stream has changed");
    });
}

fn unwinding(dice: &mut Dice) {
    let lock = Mutex::new(());
    crew(dice, 3, |me, dice| {
        let caught = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let _held = (lock.lock(), Token::new());
            dawdle(dice);
            panic::resume_unwind(Box::new(me))
        }));
        assert_eq!(caught.unwrap_err().downcast_ref(), Some(&me));
    });
    assert!(lock.is_poisoned());
}

fn upheaval(dice: &mut Dice) {
    thread::sleep(dice.moment());
    gomaxprocs(1 + dice.below(8));
    thread::sleep(dice.moment());
    gc();
}
