//! How the machine comes to us. There are two ways in, [`pvh`] and [`bootloader`]. Each ends with
//! the same address space and a [`Handover`], so no other code knows which was taken.

mod bootloader;
mod pvh;

use super::cpu::PreemptGuard;
use super::entry;
use super::paging::PAGE_SIZE;
use core::ops::Range;
use smallvec::SmallVec;

/// There is no heap yet. Firmware leaves RAM in far fewer pieces than this.
const MAX_PIECES: usize = 64;

/// What the kernel is given at its start.
pub struct Handover {
    /// The page frames that nothing uses, by number.
    pub free_frames: SmallVec<[Range<usize>; MAX_PIECES]>,
    /// How many more hold the program, its page tables and its first stack.
    pub taken_frames: usize,
    /// The physical address of ACPI's root pointer.
    pub rsdp: Option<usize>,
    /// The top of the stack that the boot core is on.
    pub stack_top: usize,
}

impl Handover {
    fn new(rsdp: Option<usize>, stack_top: usize) -> Self {
        Self { free_frames: SmallVec::new(), taken_frames: 0, rsdp, stack_top }
    }

    /// Adds the whole frames among these physical addresses.
    fn add_free(&mut self, addresses: Range<usize>) {
        let frames = addresses.start.div_ceil(PAGE_SIZE)..addresses.end / PAGE_SIZE;
        let has_room = self.free_frames.len() < MAX_PIECES;
        match self.free_frames.last_mut() {
            _ if frames.is_empty() => {}
            Some(last) if last.end == frames.start => last.end = frames.end,
            _ if has_room => self.free_frames.push(frames),
            _ => {}
        }
    }

    fn start_kernel(&self) -> ! {
        unsafe extern "Rust" {
            /// It is in `start.rs`.
            safe fn start_burrow(guard: PreemptGuard, handover: &Handover) -> !;
        }
        // SAFETY: this is the boot core, which comes here once and has used no per-core state.
        start_burrow(unsafe { entry::init_core(0) }, self)
    }
}
