//! An `init` function that names an ordinary one with the same code.
#![no_std]
#![no_main]

fn ordinary() {}

#[burrow::init(after = ordinary)]
fn marked() {}

#[burrow::main]
fn main() {}
