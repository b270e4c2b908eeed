//! Tier 1: what the scheduler is made of. Nothing here switches goroutines or wakes an M.

pub mod counters;
pub mod custom;
pub mod cut_in;
pub mod devices;
pub mod global;
pub mod goroutine;
pub mod idle;
pub mod panic;
pub mod pool;
pub mod proc;
pub mod rights;
pub mod runq;
pub mod settings;
pub mod site;
pub mod slice;
pub mod thread;
pub mod timer;
pub mod timer_heap;
pub mod times;
pub mod trace;

pub use rights::{Runnable, Stopped};
pub use {idle::IDLE, proc::Held, thread::M};
