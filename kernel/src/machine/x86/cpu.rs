//! What each core keeps for itself, and the guard that keeps a goroutine on its core.

use crate::machine::world::WorldStopped;
use burrow_abi::MAX_CORES;
use core::arch::asm;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, offset_of};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};
use x86_64::VirtAddr;
use x86_64::instructions::interrupts;
use x86_64::registers::model_specific::GsBase;

/// The block that a core's `gs` points to. Only that core writes it.
#[repr(C, align(64))]
pub struct Core {
    /// The number of guards, plus [`NOTHING_PENDING`].
    guards: AtomicU32,
    /// One bit for each [`Interrupt`] that awaits service.
    pending: AtomicU32,
    index: AtomicUsize,
    /// The scheduler's M on this core.
    pub thread: AtomicPtr<()>,
    /// The scheduler's G on this core.
    pub goroutine: AtomicPtr<()>,
    /// The top of the core's own stack while nothing runs on it, else 0.
    pub(crate) spare_stack: AtomicUsize,
    pub(crate) apic_id: AtomicU32,
}

pub(crate) const GUARDS: usize = offset_of!(Core, guards);
pub(crate) const PENDING: usize = offset_of!(Core, pending);

/// Set in `guards` while no interrupt waits. So `guards` is 0 exactly when there is work and it may
/// be done, and one subtraction both drops a guard and checks.
pub(crate) const NOTHING_PENDING: u32 = 1 << 31;

static CORES: [Core; MAX_CORES] = [const {
    Core {
        // A core starts with a guard. Only goroutines ever run without one.
        guards: AtomicU32::new(NOTHING_PENDING + 1),
        pending: AtomicU32::new(0),
        index: AtomicUsize::new(0),
        thread: AtomicPtr::new(core::ptr::null_mut()),
        goroutine: AtomicPtr::new(core::ptr::null_mut()),
        spare_stack: AtomicUsize::new(0),
        apic_id: AtomicU32::new(0),
    }
}; MAX_CORES];

/// What the last guard calls as it goes, if an interrupt is pending.
pub(crate) static SERVE_INTERRUPTS: spin::Once<fn(&mut PreemptGuard)> = spin::Once::new();

static COUNT: AtomicUsize = AtomicUsize::new(1);

/// Makes the caller core number `index`, and returns the guard that it starts with.
///
/// # Safety
/// Each core must call this once, first of all, with an index of its own.
pub(crate) unsafe fn init(index: usize) -> PreemptGuard {
    CORES[index].index.store(index, Relaxed);
    GsBase::write(VirtAddr::from_ptr(&CORES[index]));
    PreemptGuard(PhantomData)
}

pub(crate) fn set_count(count: usize) {
    COUNT.store(count, Relaxed);
}

/// How many cores have been started.
#[inline]
pub fn count() -> usize {
    COUNT.load(Relaxed)
}

pub fn core(index: usize) -> &'static Core {
    &CORES[index]
}

/// Reads a word of this core's block. It is one instruction, so it needs no guard.
#[inline(always)]
fn read<const OFFSET: usize>() -> usize {
    let word;
    // SAFETY: `gs` points to a `Core`. The read is not `pure`, so none is reused after a switch.
    unsafe {
        asm!("mov {}, gs:[{}]", out(reg) word, const OFFSET, options(nostack, readonly, preserves_flags))
    };
    word
}

/// The caller's core. Without a guard it may be out of date at once.
#[inline(always)]
pub fn index() -> usize {
    read::<{ offset_of!(Core, index) }>()
}

#[inline(always)]
pub fn thread() -> *mut () {
    read::<{ offset_of!(Core, thread) }>() as *mut ()
}

#[inline(always)]
pub fn goroutine() -> *mut () {
    read::<{ offset_of!(Core, goroutine) }>() as *mut ()
}

/// How many guards the caller holds.
#[inline]
pub fn guards() -> u32 {
    read::<GUARDS>() as u32 & !NOTHING_PENDING
}

/// A reason to interrupt a core.
#[derive(Clone, Copy, PartialEq)]
pub enum Interrupt {
    /// The core's own timer went off.
    Alarm,
    /// An inter-processor interrupt: another core changed something that this one must look at.
    Ipi,
    LowMemory,
    /// A device's line, below [`Interrupt::DEVICE_LINES`].
    Device(u8),
}

impl Interrupt {
    pub const DEVICE_LINES: u8 = 29;
    pub(crate) const COUNT: u8 = Self::Device(Self::DEVICE_LINES).number();
    /// Lower vectors are the CPU's exceptions and the masked legacy controllers.
    pub(crate) const FIRST_VECTOR: u8 = 0x40;

    pub(crate) const fn number(self) -> u8 {
        match self {
            Self::Alarm => 0,
            Self::Ipi => 1,
            Self::LowMemory => 2,
            Self::Device(line) => 3 + line,
        }
    }

    pub const fn vector(self) -> u8 {
        Self::FIRST_VECTOR + self.number()
    }
}

/// A set of interrupts.
#[derive(Clone, Copy)]
pub struct Pending(u32);

impl Pending {
    pub fn has(self, interrupt: Interrupt) -> bool {
        self.0 & 1 << interrupt.number() != 0
    }

    pub fn has_other_than(self, interrupt: Interrupt) -> bool {
        self.0 & !(1 << interrupt.number()) != 0
    }
}

/// Turns preemption off: while this lives, the caller stays on its core, and no interrupt is served
/// there. Go: `m.locks`.
///
/// Whatever can move the caller to another core takes `&mut PreemptGuard`, which ends every borrow of
/// per-core data.
pub struct PreemptGuard(PhantomData<*mut ()>);

impl PreemptGuard {
    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn new() -> Self {
        // SAFETY: changes only this core's count, in one instruction.
        unsafe { asm!("add dword ptr gs:[{}], 1", const GUARDS, options(nostack)) };
        let guard = Self(PhantomData);
        super::guard_sites::note(&guard, None);
        guard
    }

    /// Stands for a guard that was taken on another stack or by assembly.
    ///
    /// # Safety
    /// The core must hold such a guard. Dropping the result releases it.
    #[inline(always)]
    pub(crate) unsafe fn inherited() -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self(PhantomData))
    }

    #[inline(always)]
    pub fn core(&self) -> &Core {
        // SAFETY: `init` checked the index.
        unsafe { CORES.get_unchecked(index()) }
    }

    #[inline(always)]
    pub fn set_goroutine(&self, goroutine: *mut ()) {
        // SAFETY: `gs` points to a `Core`, and an aligned store is atomic.
        unsafe {
            asm!("mov gs:[{}], {}", const offset_of!(Core, goroutine), in(reg) goroutine, options(nostack, preserves_flags))
        };
    }

    #[inline]
    pub fn has_pending(&self) -> bool {
        read::<GUARDS>() as u32 & NOTHING_PENDING == 0
    }

    pub fn pending(&self) -> Pending {
        Pending(self.core().pending.load(Relaxed))
    }

    /// Empties the pending set.
    pub fn take_pending(&self) -> Pending {
        // The flag goes first: an interrupt in between costs an empty service, and is not lost.
        self.core().guards.fetch_or(NOTHING_PENDING, Relaxed);
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
        Pending(self.core().pending.swap(0, Relaxed))
    }

    /// Interrupts this core. Service begins when its last guard goes.
    pub fn raise(&self, interrupt: Interrupt) {
        self.core().pending.fetch_or(1 << interrupt.number(), Relaxed);
        self.core().guards.fetch_and(!NOTHING_PENDING, Relaxed);
    }

    /// Halts the core until `done`, which an interrupt must follow.
    pub fn halt_until(&self, done: impl Fn() -> bool) {
        loop {
            // With interrupts off, none can slip in between the check and the halt.
            interrupts::disable();
            if done() {
                return interrupts::enable();
            }
            interrupts::enable_and_hlt();
        }
    }
}

impl Drop for PreemptGuard {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: gives back the count that this guard added, in one instruction.
        unsafe {
            asm!("sub dword ptr gs:[{}], 1", "jz {}", const GUARDS, label { serve_deferred() }, options(nostack));
        }
    }
}

/// Serves the interrupts that came while preemption was off.
#[cold]
#[inline(never)]
extern "C" fn serve_deferred() {
    if !interrupts::are_enabled() {
        // The program has switched them off, and gets this one when it switches them on again.
        let guard = ManuallyDrop::new(PreemptGuard::new());
        super::apic::interrupt_self(&guard);
        // SAFETY: gives back the count of `guard`.
        return unsafe { asm!("sub dword ptr gs:[{}], 1", const GUARDS, options(nostack)) };
    }
    while read::<GUARDS>() as u32 == 0 {
        let mut guard = ManuallyDrop::new(PreemptGuard::new());
        SERVE_INTERRUPTS.wait()(&mut guard);
        // SAFETY: gives back the count of `guard`. The loop checks what its drop would, without recursion.
        unsafe { asm!("sub dword ptr gs:[{}], 1", const GUARDS, options(nostack)) };
    }
}

pub(crate) use interrupts::disable as disable_interrupts;
pub(crate) use x86_64::instructions::{hlt as halt, tlb::flush_all as flush_tlb};

/// A `T` for each core, on cache lines of its own.
pub struct PerCore<T>([Padded<T>; MAX_CORES]);

/// Keeps a value from sharing a cache line.
#[repr(align(64))]
pub struct Padded<T>(pub T);

// SAFETY: a core reaches only its own value, unless `T` is `Sync` or the world is stopped.
unsafe impl<T: Send> Sync for PerCore<T> {}

/// Makes a [`PerCore`] from a constant expression.
macro_rules! per_core {
    ($value:expr) => {
        $crate::machine::PerCore::new([const { $crate::machine::cpu::Padded($value) }; _])
    };
}
pub(crate) use per_core;

impl<T> PerCore<T> {
    pub const fn new(values: [Padded<T>; MAX_CORES]) -> Self {
        Self(values)
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, _: &'a PreemptGuard) -> &'a T {
        // SAFETY: `init` checked the index.
        unsafe { &self.0.get_unchecked(index()).0 }
    }

    pub fn of(&self, core: usize) -> &T
    where
        T: Sync,
    {
        &self.0[core].0
    }

    pub fn iter(&self) -> impl Iterator<Item = &T>
    where
        T: Sync,
    {
        (0..count()).map(|core| self.of(core))
    }

    pub fn iter_stopped<'a>(&'a self, _: &'a WorldStopped) -> impl Iterator<Item = &'a T> {
        self.0[..count()].iter().map(|padded| &padded.0)
    }
}
