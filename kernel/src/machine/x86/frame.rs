//! Walking a stack by its frame pointers.

use super::trap::{self, Stage};
use core::arch::asm;

const WORD: usize = size_of::<usize>();

/// A place in the code, with the frame pointer that leads to its callers.
#[derive(Clone, Copy)]
pub struct Frame {
    pub pc: usize,
    pub fp: usize,
    /// The stack pointer, if a trap stopped the code. That can be before the function has made
    /// its frame, or after it has dropped it.
    pub trapped_sp: Option<usize>,
}

impl Frame {
    #[inline(always)]
    pub fn here() -> Self {
        let (pc, fp);
        // SAFETY: only reads registers.
        unsafe {
            asm!("lea {}, [rip]", "mov {}, rbp", out(reg) pc, out(reg) fp, options(nomem, nostack))
        };
        Self { pc, fp, trapped_sp: None }
    }

    /// This frame's address and then each caller's. `read` fetches an aligned word if it can.
    pub fn walk(self, read: impl Fn(usize) -> Option<usize>) -> impl Iterator<Item = usize> {
        // Code lies at any address, and so does the stack pointer of a function that calls nothing.
        let unaligned = move |address: usize| match address % WORD {
            0 => read(address),
            offset => {
                let (low, high) =
                    (read(address - offset)?, read(address.checked_add(WORD - offset)?)?);
                Some(low >> (8 * offset) | high << (8 * (WORD - offset)))
            }
        };
        core::iter::successors(Some(self), move |frame| frame.caller(&unaligned))
            .map(|frame| frame.pc)
    }

    fn caller(&self, read: &impl Fn(usize) -> Option<usize>) -> Option<Self> {
        let word = |index: usize| read(self.fp.checked_add(index * WORD)?);
        if trap::stage(self.pc) == Some(Stage::Serving) {
            // Above the stub's `rbp`, the CPU has pushed `rip`, `cs`, the flags and `rsp`.
            return Some(Self { pc: word(1)?, fp: word(0)?, trapped_sp: word(4) });
        }
        let (return_address, fp) = match self.return_address_without_frame(read) {
            Some(address) => (address, self.fp),
            None => (word(1)?, word(0)?),
        };
        // A return address is just past its call, and may belong to the next line.
        Some(Self { pc: return_address.checked_sub(1)?, fp, trapped_sp: None })
    }

    /// `None` unless `fp` is the caller's at this instruction.
    fn return_address_without_frame(&self, read: impl Fn(usize) -> Option<usize>) -> Option<usize> {
        const PUSH_RBP: u8 = 0x55;
        const MOV_RBP_RSP: [u8; 3] = [0x48, 0x89, 0xe5];
        const RET: u8 = 0xc3;

        let sp = self.trapped_sp?;
        match read(self.pc)?.to_le_bytes() {
            [RET, ..] => read(sp),
            [PUSH_RBP, next @ ..] if next.starts_with(&MOV_RBP_RSP) => read(sp),
            code if code.starts_with(&MOV_RBP_RSP) => read(sp.checked_add(WORD)?),
            _ => None,
        }
    }
}
