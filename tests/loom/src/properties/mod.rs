//! One thread does random operations on the kernel's code and on a simple model, and compares.

mod allocators;
mod channel;
mod fifo;
mod runq;
mod timer_heap;

/// Runs `property` with `fastrand` seeded in each of `count` ways. A failure shows its seed last.
fn for_seeds(count: u64, property: impl Fn()) {
    for seed in 0..count {
        println!("seed {seed}");
        fastrand::seed(seed);
        property();
    }
}
