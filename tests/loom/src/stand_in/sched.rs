//! The scheduler. A goroutine is a loom thread, and parks by waiting for a message. So loom
//! reports a lost wake-up as a deadlock.

pub mod goroutine {
    use crate::support::atomic::AtomicBool;
    use crate::support::reference::Ref;
    use loom::sync::mpsc;
    use std::cell::Cell;
    use std::sync::atomic::AtomicU64;

    pub struct Goroutine {
        pub waits_for: Cell<*const AtomicU64>,
        pub(super) claimed: AtomicBool,
        /// How often it has been woken from its latest wait.
        pub(super) woken: Cell<usize>,
        pub(super) wakes: (mpsc::Sender<()>, mpsc::Receiver<()>),
    }

    impl Goroutine {
        pub fn id(&self) -> u64 {
            1
        }
    }

    pub fn current() -> Ref<Goroutine> {
        loom::thread_local!(static CURRENT: Box<Goroutine> = Box::new(Goroutine {
            waits_for: Cell::new(std::ptr::null()),
            claimed: AtomicBool::new(false),
            woken: Cell::new(0),
            wakes: mpsc::channel(),
        }));
        // SAFETY: a goroutine that has ended is in no queue.
        CURRENT.with(|g| unsafe { Ref::new((&**g).into()) })
    }
}

pub mod park {
    use super::goroutine::{self, Goroutine};
    use crate::machine::{PreemptGuard, SpinGuard};
    use crate::sched::WaitReason;
    use crate::support::atomic::Ordering::Relaxed;
    use crate::support::reference::Ref;

    pub struct Waker {
        g: Ref<Goroutine>,
        contested: bool,
    }

    pub struct Claim(Ref<Goroutine>);

    impl Waker {
        pub fn sole() -> Self {
            goroutine::current().woken.set(0);
            Self { g: goroutine::current(), contested: false }
        }

        pub fn begin_contest() {
            goroutine::current().claimed.store(false, Relaxed);
        }

        pub unsafe fn contested() -> Self {
            Self { contested: true, ..Self::sole() }
        }

        pub fn claim(self) -> Option<Claim> {
            let wins = !self.contested || !self.g.claimed.swap(true, Relaxed);
            wins.then_some(Claim(self.g))
        }
    }

    pub fn park(_: PreemptGuard, _: WaitReason) {
        goroutine::current().wakes.1.recv().unwrap();
    }

    pub fn leave_waker_and_park<S>(
        mut locked: SpinGuard<S>,
        reason: WaitReason,
        leave: impl FnOnce(&mut S, Waker),
    ) {
        leave(&mut locked, Waker::sole());
        park(locked.unlock(), reason);
    }

    /// The timer fires at once. Loom moves that moment past whatever other threads do.
    pub fn park_until(guard: PreemptGuard, reason: WaitReason, _deadline: u64) {
        if let Some(claim) = (Waker { g: goroutine::current(), contested: true }).claim() {
            ready(claim);
        }
        park(guard, reason);
    }

    pub fn ready(Claim(g): Claim) {
        assert_eq!(g.woken.replace(1), 0, "a goroutine was woken twice");
        g.wakes.0.clone().send(()).unwrap();
    }
}

/// No policy is ever set here.
pub mod custom {
    #[derive(Clone, Copy)]
    pub struct Heir {
        pub id: u64,
        pub is_urgent: bool,
    }

    pub struct Hooks {
        pub waits_for_mutex: fn(usize, u64, u64),
        pub choose_heir: fn(usize) -> Option<Heir>,
    }

    pub fn get() -> Option<Hooks> {
        None
    }
}

pub mod holders {
    pub const MUTEX_HOLDER: u64 = 8;
}

pub mod observe {
    pub use burrow_abi::trace::Operation;

    pub fn point() {}
    pub fn before<T>(_: Operation, _: *const T) {}
    pub fn record<T>(_: Operation, _: *const T) {}
}

pub mod schedule {
    pub fn can_spin() -> bool {
        false
    }

    pub fn yield_locally() {}
}

pub mod timer {
    use std::convert::Infallible;

    /// Timers' channels are tested in a guest, so none can be made here.
    pub struct Timer(Infallible);

    impl Timer {
        pub fn new(_action: impl Fn()) -> Self {
            panic!("the host has no timers")
        }

        pub fn start(&mut self, _deadline: u64) {
            match self.0 {}
        }

        pub fn stop(&mut self) {
            match self.0 {}
        }
    }
}
