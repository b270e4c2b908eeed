//! The order in which one P runs goroutines. For one core on the virtual clock.

use alloc::vec::Vec;
use burrow::runtime::{gosched, stats};
use burrow::scope;
use burrow::sync::Mutex;

fn order_of(count: usize) -> Vec<usize> {
    // A new slice, so that none ends in the middle.
    gosched();
    let order = &Mutex::new(Vec::new());
    scope(|s| (0..count).for_each(|index| _ = s.go(move || order.lock().push(index))));
    order.lock().clone()
}

#[burrow::test]
fn the_last_spawned_runs_first() {
    assert_eq!(order_of(5), [4, 0, 1, 2, 3]);
}

/// Go gives `299 128-187 0 188-247 1 248-255 257-298 2-127 256`, where the places of 0 and 1
/// depend on the tick that it starts at. Each round here starts at another.
#[burrow::test]
fn overflow_and_the_61st_tick() {
    for _ in 0..61 {
        let overflows = stats().overflows;
        let mut order = order_of(300);
        assert_eq!(stats().overflows, overflows + 1);
        // `runnext` takes no tick, and only the global queue's turn comes before it.
        assert!(order[..2].contains(&299), "{order:?}");
        order.retain(|&index| index != 299);

        let first_turn = order.iter().position(|&index| index == 0).unwrap();
        assert!(first_turn < 61, "{order:?}");
        let (mut ring, mut global) = ((128..256).chain(257..299), (0..128).chain([256]));
        let expected = (0..299).map(|tick| match tick % 61 == first_turn {
            true => global.next(),
            false => ring.next().or_else(|| global.next()),
        });
        assert_eq!(order, expected.flatten().collect::<Vec<_>>());
    }
}

#[burrow::test]
fn gosched_goes_to_the_back() {
    let order = &Mutex::new(Vec::new());
    // Any 61st tick lets the global queue go first, but two tries cannot both meet one.
    let attempt = || {
        order.lock().clear();
        scope(|s| {
            (0..3).for_each(|index| _ = s.go(move || order.lock().push(index)));
            gosched();
            order.lock().push(9);
        });
        order.lock().clone()
    };
    let orders = [attempt(), attempt()];
    assert!(orders.iter().any(|order| order == &[2, 0, 1, 9]), "{orders:?}");
}
