//! Tells the unwinder where the linker put the program's unwind tables.

use super::image;
use unwinding::custom_eh_frame_finder::{
    EhFrameFinder, FrameInfo, FrameInfoKind, set_custom_eh_frame_finder,
};

struct Finder;

// SAFETY: the address is that of this program's own `.eh_frame_hdr`.
unsafe impl EhFrameFinder for Finder {
    fn find(&self, _: usize) -> Option<FrameInfo> {
        Some(FrameInfo { text_base: None, kind: FrameInfoKind::EhFrameHdr(image::unwind_index()?) })
    }
}

pub fn init() {
    set_custom_eh_frame_finder(&Finder).expect("this is the only finder");
}
