//! Lets start-up ask whether the linker has kept a certain function, and so whether the program can call it.

use super::entry::section;

// `burrow_mark` has one byte that is always there. The flag `o` has the linker keep the second only if
// something refers to `burrow_marked`.
core::arch::global_asm!(
    r#"
    .pushsection .rodata.burrow_marked, "a"
    .global burrow_marked
    burrow_marked: .byte 0
    .section burrow_mark, "aR", @progbits, unique, 1
    .byte 0
    .section burrow_mark, "ao", @progbits, burrow_marked, unique, 2
    .byte 0
    .popsection
    "#
);

/// Marks the calling function.
#[inline(always)]
pub fn place() {
    unsafe extern "C" {
        static burrow_marked: u8;
    }
    core::hint::black_box(&raw const burrow_marked);
}

pub fn is_linked() -> bool {
    // SAFETY: the section holds only bytes.
    unsafe { section!(burrow_mark, u8) }.len() > 1
}
