//! Two `init` functions that each name the other.
#![no_std]
#![no_main]

#[burrow::init]
fn innocent() {
    burrow::println!("an init function ran");
}

#[burrow::init(after = egg)]
fn hen() {}

#[burrow::init(after = hen)]
fn egg() {}

#[burrow::main]
fn main() {}
