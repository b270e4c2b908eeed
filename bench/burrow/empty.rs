//! Does nothing, to time the boot.
#![no_std]
#![no_main]

#[burrow::main]
fn main() {}
