use super::support::{blocked, heap_bytes, ms, together};
use super::timers::takes;
use alloc::string::ToString;
use alloc::vec::Vec;
use burrow::chan::TryRecvError;
use burrow::context::Error::{Canceled, DeadlineExceeded};
use burrow::context::{Cancel, Context, Error};
use burrow::time::{self, Duration, Instant};
use burrow::{go, runtime, scope, select};
use core::iter;

const HOUR: Duration = Duration::from_secs(3600);

#[track_caller]
fn assert_state(context: &Context, error: Option<Error>) {
    let done = error.map_or(TryRecvError::Empty, |_| TryRecvError::Disconnected);
    assert_eq!((context.done().try_recv(), context.err()), (Err(done), error));
}

fn chain(root: &Context) -> impl Iterator<Item = (Context, Cancel)> {
    iter::successors(Some(root.with_cancel()), |(parent, _)| Some(parent.with_cancel()))
}

/// Go: `TestWithCancel`.
#[burrow::test]
fn with_cancel() {
    static BACKGROUND: Context = Context::background();
    let (root, cancel_root) = BACKGROUND.with_cancel();
    let (child, cancel_child) = root.with_cancel();
    let (sibling, grandchild) = (root.with_cancel().0, child.with_timeout(HOUR).0);
    let nephew = sibling.with_cancel().0.with_cancel().0;
    [&root, &child, &sibling, &grandchild, &nephew].iter().for_each(|c| assert_state(c, None));
    assert_eq!((BACKGROUND.deadline(), child.deadline()), (None, None));

    cancel_child.cancel();
    [&child, &grandchild].iter().for_each(|context| assert_state(context, Some(Canceled)));
    [&root, &sibling].iter().for_each(|context| assert_state(context, None));

    let clone = nephew.clone();
    let waiter = blocked(move || select! { recv(clone.done()) -> _ => clone.err() });
    cancel_root.cancel();
    cancel_root.cancel();
    [&root, &sibling, &nephew].iter().for_each(|context| assert_state(context, Some(Canceled)));
    assert_eq!(waiter.join().unwrap().to_string(), "context canceled");
    assert_state(&BACKGROUND, None);
}

/// Go: `TestWithCancelCanceledParent`.
#[burrow::test]
fn canceled_parent() {
    let (parent, cancel) = Context::background().with_cancel();
    cancel.cancel();
    assert_state(&parent.with_cancel().0, Some(Canceled));
    assert_state(&parent.with_timeout(Duration::ZERO).0, Some(Canceled));

    let (expired, cancel) = Context::background().with_deadline(Instant::now() - HOUR);
    cancel.cancel();
    assert_state(&expired, Some(DeadlineExceeded));
    assert_state(&expired.with_cancel().0, Some(DeadlineExceeded));
}

/// Go: `TestSimultaneousCancels`. No cancel may return while another is still busy below it.
#[burrow::test]
fn simultaneous_cancels() {
    for _ in 0..20 {
        let nodes: Vec<_> = chain(&Context::background()).take(100).collect();
        together(100, |index| {
            nodes[index].1.cancel();
            nodes[index..].iter().rev().for_each(|node| assert_state(&node.0, Some(Canceled)));
        });
    }
}

/// Go: `TestInterlockedCancels`.
#[burrow::test]
fn interlocked_cancels() {
    for _ in 0..100 {
        let (parent, cancel_parent) = Context::background().with_cancel();
        let (child, cancel_child) = parent.with_cancel();
        go(move || {
            _ = parent.done().recv();
            cancel_child.cancel();
        });
        cancel_parent.cancel();
        assert_state(&child, Some(Canceled));
    }
}

#[burrow::test]
fn derive_races_cancel() {
    for round in 0..100 {
        let (root, cancel) = Context::background().with_cancel();
        let kept = together(4, |role| {
            let derive = |step| {
                if (role, step) == (0, round % 20) {
                    cancel.cancel();
                }
                drop(root.with_timeout(HOUR).0.with_cancel());
                root.with_cancel().0.with_timeout(HOUR).0
            };
            (0..20).map(derive).collect::<Vec<_>>()
        });
        kept.iter().flatten().for_each(|context| assert_state(context, Some(Canceled)));
    }
}

#[burrow::test]
fn done_outlives_its_context() {
    let (root, cancel) = Context::background().with_cancel();
    let done = root.with_cancel().0.done().clone();
    drop(root);
    assert_eq!(done.try_recv(), Err(TryRecvError::Empty));
    cancel.cancel();
    assert_eq!(done.try_recv(), Err(TryRecvError::Disconnected));

    let start = Instant::now();
    let done = Context::background().with_timeout(ms(2)).0.done().clone();
    assert!(done.recv().is_err() && start.elapsed() >= ms(2));
}

/// Go: `TestCancelRemoves`.
#[burrow::test]
fn children_leave_their_parent() {
    let (root, _cancel) = Context::background().with_cancel();
    let before = heap_bytes();
    for round in 0..10_000 {
        let (child, cancel) = root.with_timeout(HOUR);
        let _grandchild = child.with_timeout(HOUR / 2).0.done().clone();
        if round % 2 == 0 {
            cancel.cancel();
        }
    }
    assert!(heap_bytes() <= before + 50_000);
}

/// Go: `TestTimeout`.
#[burrow::test]
#[ignore = "needs --seed"]
fn context_timeouts() {
    let (parent, _) = Context::background().with_timeout(ms(20));
    let (long, short) = (parent.with_timeout(HOUR).0, parent.with_timeout(ms(5)).0);
    assert_eq!(long.deadline(), parent.deadline());
    assert!(short.deadline().unwrap() < parent.deadline().unwrap());
    takes(20, || {
        _ = takes(5, || short.done().recv());
        assert_state(&short, Some(DeadlineExceeded));
        assert_state(&parent, None);
        _ = long.done().recv();
    });
    assert!(Instant::now() >= parent.deadline().unwrap());
    assert_eq!(long.err().unwrap().to_string(), "context deadline exceeded");

    let (canceled, cancel) = Context::background().with_timeout(ms(5));
    let (endless, _) = Context::background().with_timeout(Duration::MAX);
    cancel.cancel();
    time::sleep(ms(10));
    assert_state(&canceled, Some(Canceled));
    assert_state(&endless, None);
}

/// On a default stack, and the virtual clock, which counts instructions.
#[burrow::test]
#[ignore = "needs --seed"]
fn huge_context_trees() {
    let shapes: [fn(&Context, usize) -> Vec<_>; 2] = [
        |root, count| chain(root).take(count).collect(),
        |root, count| (0..count).map(|_| root.with_timeout(HOUR)).collect(),
    ];
    let before = heap_bytes();
    for (shape, cancels) in shapes.into_iter().flat_map(|shape| [(shape, true), (shape, false)]) {
        let cost = |count| {
            let (root, cancel) = Context::background().with_cancel();
            let nodes = shape(&root, count);
            if cancels {
                cancel.cancel();
                assert_state(&nodes[count - 1].0, Some(Canceled));
                nodes.iter().for_each(|node| node.1.cancel());
            }
            drop(nodes);
            runtime::cpu_time()
        };
        let [small, large] = [10_000, 100_000].map(|n| scope(|s| s.go(|| cost(n)).join()));
        assert!(large < 20 * small, "{small:?} grew to {large:?}");
    }
    assert!(heap_bytes() <= before + 50_000);
}

/// Go: `TestValues` and `TestWithoutCancel`.
#[burrow::test]
fn values_are_found_by_type() {
    let (parent, cancel) = Context::background().with_value(1_u8).with_value("a").with_cancel();
    let child = parent.with_value(2_u8).with_timeout(Duration::MAX).0;
    assert_eq!((parent.value::<u8>(), child.value::<u8>()), (Some(&1), Some(&2)));
    assert_eq!((child.value::<&str>(), child.value::<u16>()), (Some(&"a"), None));
    let detached = child.without_cancel();
    cancel.cancel();
    assert_eq!(child.with_value(()).err(), Some(Error::Canceled));
    assert_eq!((detached.err(), detached.deadline(), detached.value()), (None, None, Some(&2_u8)));

    // This is longer than a stack is deep.
    let census = super::support::Census::default();
    let long = (0..50_000).fold(detached, |context, _| context.with_value(census.track()));
    burrow::go(|| drop(long)).join();
    assert_eq!(census.alive(), 0);
}

/// Go: `TestCause`.
#[burrow::test]
fn the_first_cause_stays() {
    let cause = |context: &Context| context.cause().map(|cause| alloc::format!("{cause}"));
    let (parent, cancel) = Context::background().with_cancel();
    let [(first, cancel_first), (second, cancel_second)] = [(); 2].map(|()| parent.with_cancel());
    assert_eq!(cause(&first), None);
    cancel_first.cancel_with(core::fmt::Error);
    cancel.cancel_with("shutting down");
    cancel_second.cancel_with("too late");
    assert!(first.cause().unwrap().is::<core::fmt::Error>());
    for context in [&parent, &second, &parent.with_cancel().0] {
        assert_eq!(
            (context.err(), cause(context).unwrap()),
            (Some(Error::Canceled), "shutting down".into())
        );
    }

    let (late, _) = Context::background().with_timeout_cause(ms(1), "too slow");
    _ = late.done().recv();
    assert_eq!(
        (late.err(), cause(&late).unwrap()),
        (Some(Error::DeadlineExceeded), "too slow".into())
    );
    let (early, cancel) = Context::background().with_timeout_cause(Duration::MAX, "too slow");
    cancel.cancel();
    assert_eq!(early.cause().unwrap().downcast_ref(), Some(&Error::Canceled));
}
