//! Where in the program a goroutine was started, and where it is now.

use super::goroutine::{Goroutine, Identity};
use crate::machine::{backtrace::Callers, frame::Frame, image};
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
    here.walk(reader(g, here.fp))
}

/// Those of `g`, which this M holds and has stopped.
pub fn saved_frames(g: &Goroutine) -> impl Iterator<Item = usize> {
    let read = reader(g, g.context.stack_pointer());
    g.context.frame(&read).map(|frame| frame.walk(read)).into_iter().flatten()
}

/// Reads the stack of `g` from `lowest` up, and code, which a walk needs at an interrupt.
#[inline(always)]
fn reader(g: &Goroutine, lowest: usize) -> impl Fn(usize) -> Option<usize> {
    let live = lowest..g.stack().map_or(0, |stack| stack.top());
    move |address| {
        let is_there = live.contains(&address) || image::is_code(address);
        // SAFETY: the word is mapped, and nothing else writes the frames of a goroutine that we hold.
        (is_there && address.is_multiple_of(8)).then(|| unsafe { *(address as *const usize) })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "goroutine {}", self.id)?;
        self.name.as_ref().map_or(Ok(()), |name| write!(f, " {name:?}"))
    }
}
