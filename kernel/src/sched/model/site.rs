//! Where in the program a goroutine was started, and where it is now.

use super::goroutine::Goroutine;
use crate::machine::{backtrace::Callers, frame::Frame};
use core::{fmt, panic::Location};

/// `std` does not pass on who starts a thread. Unoptimised, that caller is the seventh frame.
const CALLERS: usize = if cfg!(feature = "std") { 8 } else { 0 };

/// The call that started a goroutine.
#[derive(Clone, Copy)]
pub struct Site {
    pub location: &'static Location<'static>,
    pub callers: Callers<CALLERS>,
}

impl Site {
    #[inline]
    #[track_caller]
    pub fn here() -> Self {
        Self { location: Location::caller(), callers: Callers::NONE }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)?;
        self.callers.stack().addresses().try_for_each(|address| write!(f, " {address:#x}"))
    }
}

/// The code addresses of the calling goroutine `g`, from here outward.
#[inline(always)]
pub fn own_frames(g: &Goroutine) -> impl Iterator<Item = usize> {
    let here = Frame::here();
    let live = here.fp..g.stack().map_or(0, |stack| stack.top());
    here.walk(move |address| {
        let is_live = live.contains(&address) && address.is_multiple_of(8);
        // SAFETY: the word is in the live part of this goroutine's own stack.
        is_live.then(|| unsafe { *(address as *const usize) })
    })
}
