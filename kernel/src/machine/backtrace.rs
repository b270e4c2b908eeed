//! A backtrace for a report. Its frames go out as bare addresses, which the `burrow` command decodes.
#![deny(unsafe_code)]

use super::x86::console::{Console, Stream};
use burrow_abi::trace::Stack;
use core::fmt::Write;

/// A deep backtrace keeps this many frames from each end.
const KEPT_FRAMES: usize = 50;

/// The innermost frames of a stack, small enough to keep. Code is in the top 2 GiB, so the low half of
/// an address tells all.
#[derive(Clone, Copy)]
pub struct Callers<const N: usize>([[u8; 4]; N]);

impl<const N: usize> Callers<N> {
    pub const NONE: Self = Self([[0; 4]; N]);

    pub fn stack(&self) -> Stack<'_> {
        let len = self.0.iter().take_while(|&&frame| frame != [0; 4]).count();
        Stack(self.0[..len].as_flattened())
    }
}

impl<const N: usize> FromIterator<usize> for Callers<N> {
    fn from_iter<I: IntoIterator<Item = usize>>(frames: I) -> Self {
        let mut callers = Self::NONE;
        callers.0.iter_mut().zip(frames).for_each(|(slot, pc)| *slot = (pc as u32).to_le_bytes());
        callers
    }
}

/// The two ends of a backtrace.
pub struct Backtrace {
    /// The second half is a ring.
    frames: [usize; 2 * KEPT_FRAMES],
    len: usize,
}

impl Backtrace {
    /// No stack is above 1 GiB or has more frames, so a longer chain is a damaged one that loops.
    pub const MAX_FRAMES: usize = (1 << 30) / 16;

    pub fn innermost(&self) -> impl Iterator<Item = usize> {
        self.frames[..self.len.min(KEPT_FRAMES)].iter().copied()
    }

    fn position(index: usize) -> usize {
        if index < KEPT_FRAMES { index } else { KEPT_FRAMES + index % KEPT_FRAMES }
    }

    pub fn write(&self, console: &mut Console) {
        let elided = KEPT_FRAMES..self.len.saturating_sub(KEPT_FRAMES).max(KEPT_FRAMES);
        for index in (0..self.len.min(elided.start)).chain(elided.end..self.len) {
            let console = console.select(Stream::Backtrace);
            if index == elided.end && !elided.is_empty() {
                _ = writeln!(console, "...{} frames elided...", elided.len());
            }
            _ = writeln!(console, "\t{:#x}", self.frames[Self::position(index)]);
        }
    }
}

impl FromIterator<usize> for Backtrace {
    fn from_iter<I: IntoIterator<Item = usize>>(frames: I) -> Self {
        let mut backtrace = Self { frames: [0; _], len: 0 };
        for pc in frames.into_iter().take(Self::MAX_FRAMES) {
            backtrace.frames[Self::position(backtrace.len)] = pc;
            backtrace.len += 1;
        }
        backtrace
    }
}
