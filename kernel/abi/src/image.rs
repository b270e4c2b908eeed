//! The program's ELF file.
//!
//! The linker leaves it unfinished. For each boot or image, the `burrow` command gives every
//! segment its physical address, and adds a last one that holds the [boot record](crate::boot).

/// How far a virtual address of the program is above its physical one in a direct boot.
pub const OFFSET: u64 = 0xffff_ffff_8000_0000;

/// Changes whenever a command could not work with an earlier kernel.
pub const VERSION: u32 = 3;
/// Holds the kernel's [`VERSION`].
pub const VERSION_SECTION: &str = ".burrow.version";
/// Pairs of addresses: a five-byte `nop`, and where it jumps to when the run is traced or has chaos. The
/// section is not loaded, so it keeps no unused function in the program. The pairs of those are small numbers.
pub const TRACEPOINTS_SECTION: &str = ".burrow.tracepoints";
