//! The lab on a policy of one's own. The tests are in `judge.rs`, where the policy cannot reach their parts.
#![no_std]
#![no_main]
extern crate alloc;

mod judge;
#[forbid(unsafe_code)]
mod policy;

#[burrow::main]
fn main() {
    judge::run();
}
