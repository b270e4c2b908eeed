//! The CPU features that each core turns on.

use super::cpu::{self, PreemptGuard};
use core::arch::x86_64::__cpuid;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use x86_64::registers::control::{Cr0Flags, Cr4, Cr4Flags};
use x86_64::registers::model_specific::EferFlags;
use x86_64::registers::xcontrol::{XCr0, XCr0Flags};

/// Paging, write protection, caches on, and a hardware floating-point unit.
pub const CR0: u64 = Cr0Flags::PROTECTED_MODE_ENABLE.bits()
    | Cr0Flags::MONITOR_COPROCESSOR.bits()
    | Cr0Flags::EXTENSION_TYPE.bits()
    | Cr0Flags::NUMERIC_ERROR.bits()
    | Cr0Flags::WRITE_PROTECT.bits()
    | Cr0Flags::PAGING.bits();
/// Long-mode page tables, and SSE.
pub const CR4: u64 = Cr4Flags::PHYSICAL_ADDRESS_EXTENSION.bits()
    | Cr4Flags::OSFXSR.bits()
    | Cr4Flags::OSXMMEXCPT_ENABLE.bits();
/// Long mode, and pages that cannot be run.
pub const EFER: u64 = EferFlags::LONG_MODE_ENABLE.bits() | EferFlags::NO_EXECUTE_ENABLE.bits();

/// All that the linker gathered in the section `$name`, which must hold only `$item`s.
macro_rules! section {
    ($name:ident, $item:ty) => {{
        unsafe extern "C" {
            #[link_name = concat!("__start_", stringify!($name))]
            static START: u8;
            #[link_name = concat!("__stop_", stringify!($name))]
            static STOP: u8;
        }
        let (start, stop) = ((&raw const START).addr(), (&raw const STOP).addr());
        let first = core::ptr::with_exposed_provenance::<$item>(start);
        core::slice::from_raw_parts(first, (stop - start) / size_of::<$item>())
    }};
}
pub(crate) use section;

/// Whether AVX is on, so that interrupts must save with `xsave`.
pub(super) static HAS_AVX: AtomicBool = AtomicBool::new(false);

/// Sets up the caller as core `index`.
///
/// # Safety
/// Each core must call this once, first of all, with an index of its own.
pub unsafe fn init_core(index: usize) -> PreemptGuard {
    const XSAVE_AND_AVX: u32 = 1 << 26 | 1 << 28;
    if __cpuid(1).ecx & XSAVE_AND_AVX == XSAVE_AND_AVX {
        // SAFETY: the CPU has both, and `trap` saves exactly these register sets.
        unsafe {
            Cr4::update(|flags| flags.insert(Cr4Flags::OSXSAVE));
            XCr0::write(XCr0Flags::X87 | XCr0Flags::SSE | XCr0Flags::AVX);
        }
        HAS_AVX.store(true, Relaxed);
    }
    // SAFETY: resets the x87 unit, which nothing has used; the rest is the caller's promise.
    unsafe {
        core::arch::asm!("fninit", options(nomem, nostack));
        cpu::init(index)
    }
}

// Plain `cargo check` and editors check a program for the host. Such a build must never run, and only
// a build gets as far as the assembler.
#[cfg(not(any(target_os = "none", target_vendor = "burrow")))]
core::arch::global_asm!(r#".error "use `burrow run`, `burrow build` or `burrow test`""#);
