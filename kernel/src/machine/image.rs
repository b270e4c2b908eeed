//! The program's own ELF file, as it lies in memory. The linker puts its headers in the first
//! segment. See [`burrow_abi::image`] for what the `burrow` command adds.

use super::x86::paging::PAGE_SIZE;
use core::ops::Range;
use core::{ptr, slice};

/// The start of an ELF file, up to the fields that lead to its segments.
#[repr(C)]
struct FileHeader {
    _identity: [u64; 4],
    segments_at: usize,
    _sizes: [u64; 2],
    segment_count: u16,
}

/// An ELF program header.
#[repr(C)]
pub struct Segment {
    kind: u32,
    flags: u32,
    _offset: usize,
    address: usize,
    _physical_address: usize,
    _size_in_file: usize,
    size: usize,
    _alignment: usize,
}

const PT_LOAD: u32 = 1;
const PT_GNU_EH_FRAME: u32 = 0x6474_e550;

impl Segment {
    pub fn is_code(&self) -> bool {
        self.flags & 1 != 0
    }

    pub fn is_writable(&self) -> bool {
        self.flags & 2 != 0
    }

    /// Its addresses, widened to whole pages.
    pub fn pages(&self) -> Range<usize> {
        self.address & !(PAGE_SIZE - 1)..(self.address + self.size).next_multiple_of(PAGE_SIZE)
    }
}

fn segments() -> &'static [Segment] {
    unsafe extern "C" {
        safe static __ehdr_start: FileHeader;
    }
    let first = (&raw const __ehdr_start).addr() + __ehdr_start.segments_at;
    // SAFETY: the file's header says where they are, and nothing writes to them.
    unsafe {
        slice::from_raw_parts(
            ptr::with_exposed_provenance(first),
            __ehdr_start.segment_count.into(),
        )
    }
}

/// In the order of their addresses.
pub(super) fn loaded_segments() -> impl Iterator<Item = &'static Segment> {
    segments().iter().filter(|segment| segment.kind == PT_LOAD)
}

/// All the pages of the program.
pub(super) fn addresses() -> Range<usize> {
    let pages = loaded_segments().map(Segment::pages);
    pages.reduce(|all, next| all.start..next.end).expect("this code is in a segment")
}

pub fn is_code(address: usize) -> bool {
    loaded_segments().any(|segment| segment.is_code() && segment.pages().contains(&address))
}

/// The address of the index of the unwind tables, `.eh_frame_hdr`.
pub fn unwind_index() -> Option<usize> {
    Some(segments().iter().find(|segment| segment.kind == PT_GNU_EH_FRAME)?.address)
}

/// The bytes from `address` to the end of its segment, if that never changes.
pub fn rest_of_segment(address: usize) -> Option<&'static [u8]> {
    let holds = |it: &&Segment| (it.address..it.address + it.size).contains(&address);
    let segment = loaded_segments().find(holds).filter(|it| !it.is_writable())?;
    let start = ptr::with_exposed_provenance(address);
    // SAFETY: the segment is mapped, and read-only.
    Some(unsafe { slice::from_raw_parts(start, segment.address + segment.size - address) })
}

/// The text of [`burrow_abi::boot`].
pub fn boot_record() -> &'static str {
    let last = loaded_segments().last().expect("this code is in a segment");
    // SAFETY: the segment is mapped, and read-only.
    let bytes =
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(last.address), last.size) };
    str::from_utf8(bytes).unwrap_or("")
}
