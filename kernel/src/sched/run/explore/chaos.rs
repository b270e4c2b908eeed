//! `--chaos`: which goroutine to hold back, where, and for how long.
//!
//! Every schedule that it makes is one that a busy machine could. A bug needs a few operations in a
//! certain order, and no one way of choosing delays suits all bugs, so the seeds take turns among
//! several [`Style`]s. Two limits keep a long run from crawling: a place in the code is chosen less
//! often each time that it is passed, and delays may fill only a share of the time.
#![deny(unsafe_code)]

use crate::machine::clock::{self, MICROSECOND, MILLISECOND, Nanos};
use crate::machine::{PreemptGuard, SpinLock, cpu, trap};
use crate::sched::model::goroutine::{self, Flag};
use crate::sched::model::{IDLE, proc, settings, site};
use crate::sched::run::{park, schedule, wake};
use burrow_abi::trace::WaitReason;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};
use fastrand::Rng;

/// Longer than it takes to wake a goroutine and let it reach its next point.
const STEP: Nanos = 16 * MICROSECOND;
const LONGEST: Nanos = 128 * STEP;
/// A place is a candidate this many times, and then ever more rarely.
const FRESH_VISITS: u32 = 16;
/// Delays may fill this much time, and after that one part in [`SHARE`].
const ALLOWANCE: Nanos = 20 * MILLISECOND;
const SHARE: u64 = 8;

#[derive(Clone, Copy)]
enum Style {
    /// All take one step at a time, except whoever is starting the others. Goroutines that run the same
    /// code then all check before any acts.
    Lockstep,
    /// Short delays and yields all over, which give a random walk through the orders.
    Jitter,
    /// A few delays that outlast all others, so that one goroutine stands still while the rest go far.
    /// These are the change points of PCT (Burckhardt and others, ASPLOS 2010).
    Stalls,
    /// Each goroutine has a speed of its own, as it has a priority in PCT and in rr's chaos mode.
    Speeds,
    /// Whoever has just written stands still, and readers come late and then hurry. So they see an update
    /// that is half done.
    Linger,
}

/// What a goroutine is about to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Start = 1,
    Read,
    Write,
}

enum Choice {
    GoOn,
    Yield,
    Wait(Nanos),
}

/// How often each place has been passed, by its hash.
static VISITS: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; _];
/// How many points each goroutine has passed, by its id.
static PASSED: [AtomicU32; 256] = [const { AtomicU32::new(0) }; _];
/// What each goroutine did at its last point, by its id.
static LAST: [AtomicU8; 256] = [const { AtomicU8::new(0) }; _];
/// The latest goroutine to have started another.
static PARENT: AtomicU64 = AtomicU64::new(0);
/// Until when some goroutine is held back, and for how long in all that has been so.
static HELD: SpinLock<(Nanos, Nanos)> = SpinLock::new((0, 0));

pub extern "rust-cold" fn note_parent(id: u64) {
    PARENT.store(id, Relaxed);
}

#[inline(never)]
pub extern "rust-cold" fn consider(access: Access) {
    let may_park = cpu::guards() == 0 && trap::are_interrupts_on();
    let Some(g) = goroutine::try_current().filter(|g| may_park && !g.has(Flag::InCall)) else {
        return;
    };
    let Some(seed) = settings::get().chaos else { return };
    // Unoptimised, the innermost frames are the same for every atomic of a type.
    let place = site::own_frames(&g).take(6).fold(0, |hash, pc| mix(hash, pc as u64));
    let visits = VISITS[place as usize % VISITS.len()].fetch_add(1, Relaxed);
    // The dice depend on no clock and no address, so a seed tends to do the same with `--trace` as without.
    let passed = PASSED[g.id() as usize % PASSED.len()].fetch_add(1, Relaxed);
    let last = LAST[g.id() as usize % LAST.len()].swap(access as u8, Relaxed);
    let mut dice = Rng::with_seed(mix(mix(seed, g.id()), passed.into()));
    if dice.u32(0..=visits) >= FRESH_VISITS || !has_company() {
        return;
    }
    match choose(seed, g.id(), (last, access), &mut dice) {
        Choice::GoOn => {}
        Choice::Yield => schedule::yield_now(),
        Choice::Wait(delay) => {
            if let Some(end) = afford(delay) {
                park::wait_until(WaitReason::Chaos, end);
            }
        }
    }
}

fn choose(seed: u64, id: u64, (last, access): (u8, Access), dice: &mut Rng) -> Choice {
    use Style::*;
    // One run in lockstep is much like another.
    const STYLES: [Style; 10] =
        [Lockstep, Jitter, Stalls, Speeds, Jitter, Stalls, Linger, Speeds, Stalls, Linger];
    match STYLES[seed.wrapping_sub(1) as usize % STYLES.len()] {
        Linger if id == PARENT.load(Relaxed) || access == Access::Start => Choice::GoOn,
        Linger if last == Access::Write as u8 => Choice::Wait(dice.u64(4 * STEP..LONGEST / 2)),
        Linger if last == Access::Read as u8 => Choice::GoOn,
        Linger if access == Access::Read => Choice::Wait(3 * STEP),
        Linger => Choice::Wait(STEP),
        Lockstep if id == PARENT.load(Relaxed) => Choice::GoOn,
        Lockstep => Choice::Wait(STEP + dice.u64(..STEP)),
        Jitter => match dice.u8(..4) {
            0 => Choice::GoOn,
            1 => Choice::Yield,
            _ => Choice::Wait(dice.u64(..8 * STEP)),
        },
        Stalls => match dice.u8(..4) {
            0 => Choice::Wait(LONGEST >> dice.u8(..6)),
            _ => Choice::Wait(dice.u64(..STEP / 2)),
        },
        Speeds => match mix(seed, id) % 4 {
            0 => Choice::GoOn,
            slowness => Choice::Wait(dice.u64(..STEP << (3 * slowness - 3))),
        },
    }
}

/// Whether anything else could happen during a delay.
fn has_company() -> bool {
    let _guard = PreemptGuard::new();
    let soon = clock::now() + LONGEST;
    proc::count() > IDLE.count() + IDLE.spinners() + 1
        || wake::any_work()
        || proc::all().any(|p| p.timers.earliest() <= soon)
}

/// When a `delay` that begins now ends, if there is time for it. Delays that overlap count once.
fn afford(delay: Nanos) -> Option<Nanos> {
    let (mut held, now) = (HELD.lock(), clock::now());
    let (until, total) = *held;
    let total = total + (now + delay).saturating_sub(until.max(now));
    (total <= ALLOWANCE + now / SHARE).then(|| {
        *held = (until.max(now + delay), total);
        now + delay
    })
}

fn mix(hash: u64, number: u64) -> u64 {
    Rng::with_seed(hash.rotate_left(32) ^ number).u64(..)
}
