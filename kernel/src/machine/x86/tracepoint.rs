//! A test that costs nothing while it is false. Each use is a five-byte `nop`. For a run that needs them,
//! the `burrow` command rewrites those as jumps: see [`burrow_abi::image::TRACEPOINTS_SECTION`].

use core::arch::asm;

#[inline(always)]
pub fn is_enabled() -> bool {
    // SAFETY: it does nothing, or jumps to the label.
    unsafe {
        asm!(
            "2: .nops 5",
            ".pushsection .burrow.tracepoints, \"?\"",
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
