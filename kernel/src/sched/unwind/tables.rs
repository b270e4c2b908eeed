//! Tells the unwinder where the linker put the program's unwind tables.

use unwinding::custom_eh_frame_finder::{
    EhFrameFinder, FrameInfo, FrameInfoKind, set_custom_eh_frame_finder,
};

/// The start of an ELF file, up to the fields that lead to its program headers.
#[repr(C)]
struct FileHeader {
    _identity: [u64; 4],
    program_headers_at: usize,
    _sizes: [u64; 2],
    program_header_count: u16,
}

#[repr(C)]
struct ProgramHeader {
    kind: u32,
    _offset: usize,
    address: usize,
    _sizes: [u64; 4],
}

const PT_GNU_EH_FRAME: u32 = 0x6474_e550;

unsafe extern "C" {
    static __ehdr_start: FileHeader;
}

struct Finder;

// SAFETY: the address is that of this program's own `.eh_frame_hdr`.
unsafe impl EhFrameFinder for Finder {
    fn find(&self, _: usize) -> Option<FrameInfo> {
        // SAFETY: the linker puts the headers in the first loaded segment, and names its start.
        let headers: &[ProgramHeader] = unsafe {
            let first =
                (&raw const __ehdr_start).wrapping_byte_add(__ehdr_start.program_headers_at);
            core::slice::from_raw_parts(
                core::ptr::with_exposed_provenance(first.addr()),
                __ehdr_start.program_header_count.into(),
            )
        };
        let tables = headers.iter().find(|header| header.kind == PT_GNU_EH_FRAME)?;
        Some(FrameInfo { text_base: None, kind: FrameInfoKind::EhFrameHdr(tables.address) })
    }
}

pub fn init() {
    set_custom_eh_frame_finder(&Finder).expect("this is the only finder");
}
