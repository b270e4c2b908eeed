//! A planted race: two buyers check that a ticket is left, and then take it. The mutex guards each
//! step, but not the two together, so now and then both get the last ticket.
//!
//! `burrow run race --explore 100` finds a seed with which that happens. To fix it, hold one guard
//! from the check to the sale.

use burrow::scope;
use burrow::sync::Mutex;

fn buy(tickets: &Mutex<i32>, buyer: &str) {
    let is_available = *tickets.lock() > 0;
    if is_available {
        pay();
        *tickets.lock() -= 1;
        println!("{buyer} bought a ticket");
    }
}

/// Takes a microsecond or so.
fn pay() {
    (0..400).for_each(|cent| _ = std::hint::black_box(cent));
}

fn main() {
    let tickets = Mutex::new(1);
    scope(|buyers| {
        buyers.go(|| buy(&tickets, "the first buyer"));
        buyers.go(|| buy(&tickets, "the second buyer"));
    });
    let left = tickets.into_inner();
    assert!(left >= 0, "the last ticket was sold twice");
    println!("{left} tickets are left");
}
