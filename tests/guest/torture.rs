//! Mixes everything that the runtime does, and checks that nothing is lost or done twice.
//! The arguments are a seed, a number of rounds and a policy. It uses disk 0 if there is one.
#![no_std]
#![no_main]
extern crate alloc;

mod torture {
    pub mod activities;
    pub mod dice;
    pub mod ledger;
}

use burrow::runtime::{gc, gomaxprocs, mem_stats, num_goroutine};
use burrow::time::{Duration, sleep};
use burrow::{env, println, runtime, scope};
use torture::activities::{self, ACTIVITIES, MAX_PROCS};
use torture::dice::Dice;
use torture::ledger;

/// The tables of stacks and of Ms keep the largest size that they have had.
const LASTING_GROWTH: usize = 256 << 10;

#[burrow::main]
fn main() {
    let mut numbers = env::args().skip(1).map(|arg| arg.parse::<u64>().ok());
    let (Some(Some(seed)), Some(Some(rounds))) = (numbers.next(), numbers.next()) else {
        panic!("usage: torture SEED ROUNDS [go|priority|fair|all]")
    };
    let mut dice = Dice::new(seed);

    // What is made once and kept is not a leak.
    gomaxprocs(gomaxprocs(MAX_PROCS));
    activities::disk(&mut dice);
    activities::sockets(&mut dice);
    activities::use_policy("go");
    activities::use_policy(&env::args().nth(3).unwrap_or("go".into()));
    gc();
    let before = mem_stats();

    for _ in 0..rounds {
        // Few at a time, too: with many, one's wake-up would make up for another's lost one.
        let count = dice.pick([1, 2, 4, 8]);
        scope(|s| {
            for _ in 0..count {
                let (activity, mut dice) = (dice.pick(ACTIVITIES), dice.fork());
                s.go(move || activity(&mut dice));
            }
        });
        while num_goroutine() > 1 {
            sleep(Duration::from_micros(100));
        }
        ledger::settle();
    }

    activities::use_policy("go");
    gc();
    let after = mem_stats();
    assert!(after.in_use <= before.in_use + LASTING_GROWTH, "a leak:\n{before:?}\n{after:?}");
    println!("{:?}", runtime::stats());
}
