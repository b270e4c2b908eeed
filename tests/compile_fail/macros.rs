#![no_std]
#![no_main]

use burrow::{chan, select};

fn two_defaults() {
    select! { default => {} default => {} } //~ there can be only one `default`
}

fn unknown_case(rx: chan::Receiver<u8>) {
    select! { receive(rx) -> _ => {} } //~ expected `recv(receiver)`
}

fn wrong_direction(tx: chan::Sender<u8>) {
    select! { recv(tx) -> _ => {} } //~ found `&Sender<u8>`
}

#[burrow::init(before = main)] //~ expected `after = function`
fn unknown_argument() {}

#[burrow::main]
fn main() {}
