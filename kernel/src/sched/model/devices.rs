//! What drivers need from the scheduler: their interrupts served, and no deadlock reported while
//! a device may still wake someone.
#![deny(unsafe_code)]

use crate::machine::PreemptGuard;
use crate::machine::cpu::{Interrupt, Pending};
use alloc::boxed::Box;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};
use spin::Once;

type Handler = Box<dyn Fn(&PreemptGuard) + Send + Sync>;

static HANDLERS: [Once<Handler>; Interrupt::DEVICE_LINES as usize] = [const { Once::new() }; _];
static LINES: AtomicU8 = AtomicU8::new(0);
static AWAITED: AtomicUsize = AtomicUsize::new(0);

/// Takes an interrupt line, if one is left. `handler` runs in sysmon, on the interrupted core. It
/// may take spin locks and wake goroutines and Ms, and must not park.
pub fn register(handler: impl Fn(&PreemptGuard) + Send + Sync + 'static) -> Option<Interrupt> {
    let take = |taken| (taken < Interrupt::DEVICE_LINES).then_some(taken + 1);
    let line = LINES.fetch_update(Relaxed, Relaxed, take).ok()?;
    HANDLERS[usize::from(line)].call_once(|| Box::new(handler));
    Some(Interrupt::Device(line))
}

pub fn serve(guard: &PreemptGuard, pending: Pending) {
    let raised = (0..LINES.load(Relaxed)).filter(|&line| pending.has(Interrupt::Device(line)));
    raised.filter_map(|line| HANDLERS[usize::from(line)].get()).for_each(|handler| handler(guard));
}

/// While this lives, the outside world may yet wake a goroutine, and so there is no deadlock.
pub struct Awaited(());

impl Awaited {
    pub fn begin() -> Self {
        AWAITED.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        AWAITED.fetch_sub(1, Relaxed);
    }
}

pub fn any_awaited() -> bool {
    AWAITED.load(Relaxed) > 0
}
