//! From the bootloader to Rust, and the CPU features that each core turns on.

use super::{Pinned, cpu};
use bootloader_api::BootloaderConfig;
use bootloader_api::config::Mapping;
use core::arch::x86_64::__cpuid;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use x86_64::registers::control::{Cr0Flags, Cr4, Cr4Flags};
use x86_64::registers::xcontrol::{XCr0, XCr0Flags};

#[unsafe(link_section = ".bootloader-config")]
pub static CONFIG: [u8; BootloaderConfig::SERIALIZED_LEN] = {
    let mut config = BootloaderConfig::new_default();
    config.mappings.physical_memory = Some(Mapping::FixedAddress(super::paging::DIRECT_MAP as u64));
    // The lower half is left to stacks and large heap blocks.
    config.mappings.dynamic_range_start = Some(0xffff_c000_0000_0000);
    config.serialize()
};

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

/// Defines the kernel's entry point, which calls `$boot(boot_info, pin, top_of_stack)`.
macro_rules! entry_point {
    ($boot:path) => {
        const _: () = {
            use $crate::machine::entry::{CONFIG, CR0, CR4, init_core};

            // Compiled code may use SSE anywhere, so assembly turns it on first.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            extern "C" fn _start() -> ! {
                core::arch::naked_asm!(
                    "lea rax, [rip + {config}]", // Keeps the linker from dropping it.
                    "mov eax, {cr0}", "mov cr0, rax",
                    "mov eax, {cr4}", "mov cr4, rax",
                    "and rsp, -16", "mov rsi, rsp", "xor ebp, ebp",
                    "call {enter}",
                    config = sym CONFIG, cr0 = const CR0, cr4 = const CR4, enter = sym enter,
                )
            }

            extern "C" fn enter(info: &'static mut bootloader_api::BootInfo, stack: usize) -> ! {
                // SAFETY: this is the boot core, and its first Rust code.
                $boot(info, unsafe { init_core(0) }, stack)
            }
        };
    };
}
pub(crate) use entry_point;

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
pub unsafe fn init_core(index: usize) -> Pinned {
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
