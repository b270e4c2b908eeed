//! What each core keeps for itself, and the pin that keeps a goroutine on its core.

use super::pause::Paused;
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
    /// The number of pins, plus [`NOTHING_PENDING`].
    pins: AtomicU32,
    /// One bit for each [`Interrupt`] that awaits service.
    pending: AtomicU32,
    index: AtomicUsize,
    /// The scheduler's M on this core.
    pub thread: AtomicPtr<()>,
    /// The scheduler's G on this core.
    pub goroutine: AtomicPtr<()>,
    /// The top of the core's own stack while nothing runs on it, else 0.
    pub(super) spare_stack: AtomicUsize,
    pub(super) apic_id: AtomicU32,
}

pub(super) const PINS: usize = offset_of!(Core, pins);
pub(super) const PENDING: usize = offset_of!(Core, pending);

/// Set in `pins` while no interrupt waits. So `pins` is 0 exactly when there is work and it may
/// be done, and one subtraction both unpins and checks.
pub(super) const NOTHING_PENDING: u32 = 1 << 31;

static CORES: [Core; MAX_CORES] = [const {
    Core {
        // A core starts pinned. Only goroutines ever run without a pin.
        pins: AtomicU32::new(NOTHING_PENDING + 1),
        pending: AtomicU32::new(0),
        index: AtomicUsize::new(0),
        thread: AtomicPtr::new(core::ptr::null_mut()),
        goroutine: AtomicPtr::new(core::ptr::null_mut()),
        spare_stack: AtomicUsize::new(0),
        apic_id: AtomicU32::new(0),
    }
}; MAX_CORES];

static COUNT: AtomicUsize = AtomicUsize::new(1);

/// Makes the caller core number `index`, and returns the pin that it starts with.
///
/// # Safety
/// Each core must call this once, first of all, with an index of its own.
pub(super) unsafe fn init(index: usize) -> Pinned {
    CORES[index].index.store(index, Relaxed);
    GsBase::write(VirtAddr::from_ptr(&CORES[index]));
    Pinned(PhantomData)
}

pub(super) fn set_count(count: usize) {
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

/// Reads a word of this core's block. It is one instruction, so it needs no pin.
#[inline(always)]
fn read<const OFFSET: usize>() -> usize {
    let word;
    // SAFETY: `gs` points to a `Core`. The read is not `pure`, so none is reused after a switch.
    unsafe {
        asm!("mov {}, gs:[{}]", out(reg) word, const OFFSET, options(nostack, readonly, preserves_flags))
    };
    word
}

/// The caller's core. Without a pin it may be out of date at once.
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

/// How many pins the caller holds.
#[inline]
pub fn pins() -> u32 {
    read::<PINS>() as u32 & !NOTHING_PENDING
}

/// A reason to interrupt a core.
#[derive(Clone, Copy, PartialEq)]
pub enum Interrupt {
    /// The core's own timer went off.
    Alarm,
    /// Another core changed something that this one must look at.
    Nudge,
    LowMemory,
    /// A device's line, below [`Interrupt::DEVICE_LINES`].
    Device(u8),
}

impl Interrupt {
    pub const DEVICE_LINES: u8 = 29;
    pub(super) const COUNT: u8 = Self::Device(Self::DEVICE_LINES).number();
    /// Lower vectors are the CPU's exceptions and the masked legacy controllers.
    pub(super) const FIRST_VECTOR: u8 = 0x40;

    pub(super) const fn number(self) -> u8 {
        match self {
            Self::Alarm => 0,
            Self::Nudge => 1,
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

/// While this lives, the caller stays on its core and no interrupt is served there. Go: `m.locks`.
///
/// Whatever can move the caller to another core takes `&mut Pinned`, which ends every borrow of
/// per-core data.
pub struct Pinned(PhantomData<*mut ()>);

impl Pinned {
    #[inline(always)]
    pub fn new() -> Self {
        // SAFETY: changes only this core's count, in one instruction.
        unsafe { asm!("add dword ptr gs:[{}], 1", const PINS, options(nostack)) };
        Self(PhantomData)
    }

    /// Stands for a pin that was taken on another stack or by assembly.
    ///
    /// # Safety
    /// The core must hold such a pin. Dropping the result releases it.
    #[inline(always)]
    pub(super) unsafe fn inherited() -> ManuallyDrop<Self> {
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
        read::<PINS>() as u32 & NOTHING_PENDING == 0
    }

    pub fn pending(&self) -> Pending {
        Pending(self.core().pending.load(Relaxed))
    }

    /// Empties the pending set.
    pub fn take_pending(&self) -> Pending {
        // The flag goes first: an interrupt in between costs an empty service, and is not lost.
        self.core().pins.fetch_or(NOTHING_PENDING, Relaxed);
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
        Pending(self.core().pending.swap(0, Relaxed))
    }

    /// Interrupts this core. Service begins when its last pin goes.
    pub fn raise(&self, interrupt: Interrupt) {
        self.core().pending.fetch_or(1 << interrupt.number(), Relaxed);
        self.core().pins.fetch_and(!NOTHING_PENDING, Relaxed);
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

impl Drop for Pinned {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: gives back the count that this pin added, in one instruction.
        unsafe {
            asm!("sub dword ptr gs:[{}], 1", "jz {}", const PINS, label { serve_deferred() }, options(nostack));
        }
    }
}

/// A goroutine that left its core with interrupts off would leave them off for the next, which could
/// then be neither preempted nor woken. Other crates switch them off in safe functions.
#[inline(always)]
pub fn require_interrupts() {
    #[cold]
    extern "rust-cold" fn report() -> ! {
        super::crash::fatal!("a goroutine blocks or yields with interrupts off")
    }
    if !interrupts::are_enabled() {
        report();
    }
}

/// Serves the interrupts that came while the caller was pinned.
#[cold]
#[inline(never)]
extern "C" fn serve_deferred() {
    if !interrupts::are_enabled() {
        // The program has switched them off, and gets this one when it switches them on again.
        let pin = ManuallyDrop::new(Pinned::new());
        super::apic::interrupt_self(&pin);
        // SAFETY: gives back the count of `pin`.
        return unsafe { asm!("sub dword ptr gs:[{}], 1", const PINS, options(nostack)) };
    }
    while read::<PINS>() as u32 == 0 {
        let mut pin = ManuallyDrop::new(Pinned::new());
        (super::hooks().interrupted)(&mut pin);
        // SAFETY: gives back the count of `pin`. The loop checks what its drop would, without recursion.
        unsafe { asm!("sub dword ptr gs:[{}], 1", const PINS, options(nostack)) };
    }
}

/// A `T` for each core, on cache lines of its own.
pub struct PerCore<T>([Padded<T>; MAX_CORES]);

/// Keeps a value from sharing a cache line.
#[repr(align(64))]
pub struct Padded<T>(pub T);

// SAFETY: a core reaches only its own value, unless `T` is `Sync` or the others are paused.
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
    pub fn get<'a>(&'a self, _: &'a Pinned) -> &'a T {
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

    pub fn iter_paused<'a>(&'a self, _: &'a Paused) -> impl Iterator<Item = &'a T> {
        self.0[..count()].iter().map(|padded| &padded.0)
    }
}
