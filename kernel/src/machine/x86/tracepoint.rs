//! A test that costs nothing while it is false. Each use is a five-byte `nop`, which [`enable`]
//! rewrites as a jump.

use super::paging::{self, PageTables};
use core::arch::asm;

/// One use, in the `burrow_tracepoints` section.
#[repr(C)]
struct Site {
    nop: usize,
    target: usize,
}

#[inline(always)]
pub fn is_enabled() -> bool {
    // SAFETY: it does nothing, or jumps to the label.
    unsafe {
        asm!(
            "2: .nops 5",
            ".pushsection burrow_tracepoints, \"a?\"",
            ".balign 8",
            ".quad 2b, {}",
            ".popsection",
            label {
                core::hint::cold_path();
                return true;
            },
            options(nomem, nostack, preserves_flags),
        );
    }
    false
}

/// Makes [`is_enabled`] true from now on.
///
/// # Safety
/// The other cores must not have started.
pub unsafe fn enable(tables: &mut PageTables) {
    const JUMP: u8 = 0xe9;
    // SAFETY: only `is_enabled` puts anything in the section.
    for Site { nop, target } in unsafe { super::entry::section!(burrow_tracepoints, Site) } {
        let distance = target.wrapping_sub(nop + 5) as i32;
        for (address, byte) in (*nop..).zip([JUMP].into_iter().chain(distance.to_le_bytes())) {
            // Code is mapped read-only, but not in the direct map.
            let physical = tables.translate(address).expect("code is mapped");
            // SAFETY: the byte is part of the `nop`, which no core is executing.
            unsafe { paging::direct(physical).write_volatile(byte) };
        }
    }
    // A CPU must serialise before it runs code that was changed through another address.
    core::arch::x86_64::__cpuid(0);
}
