//! The guest's side of [`burrow_abi::shared_console`].

use alloc::vec::Vec;
use burrow_abi::shared_console::{RING_BYTES, SharedConsole};
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The right to write to the ring.
pub struct Output(&'static SharedConsole);
/// The right to read the host's answers.
pub struct Input(&'static SharedConsole);

// SAFETY: any core may use it, and no other uses the same fields.
unsafe impl Send for Output {}
// SAFETY: it only reads.
unsafe impl Sync for Input {}
// SAFETY: the same.
unsafe impl Send for Input {}

/// # Safety
/// `start` must be the device's memory, mapped for good, and nothing else here may use it.
pub unsafe fn split(start: NonNull<u8>) -> (Output, Input) {
    // SAFETY: the caller's promise.
    let memory = unsafe { start.cast().as_ref() };
    (Output(memory), Input(memory))
}

impl Output {
    /// Adds to the ring, as soon as there is room.
    #[inline]
    pub fn write(&mut self, mut bytes: &[u8]) {
        let SharedConsole { ring, written, taken, .. } = self.0;
        while !bytes.is_empty() {
            let start = written.load(Relaxed);
            let (part, rest) = bytes.split_at(bytes.len().min(RING_BYTES - start % RING_BYTES));
            while start + part.len() - taken.load(Acquire) > RING_BYTES {
                core::hint::spin_loop();
            }
            // SAFETY: the part ends within the ring, and the host has taken what was there.
            unsafe {
                ring.get()
                    .cast::<u8>()
                    .add(start % RING_BYTES)
                    .copy_from_nonoverlapping(part.as_ptr(), part.len())
            };
            written.store(start + part.len(), Release);
            bytes = rest;
        }
    }
}

impl Input {
    /// The place of a call on a folder of the host.
    #[cfg(feature = "std")]
    pub fn call(&self) -> *mut burrow_abi::shared_console::Call {
        self.0.call.get()
    }

    /// The host's answer to the last request for input.
    ///
    /// # Safety
    /// The host must have said that the answer is there.
    pub unsafe fn answer(&self) -> Vec<u8> {
        let len = self.0.input_len.load(Acquire);
        // SAFETY: the host leaves it alone until the next request.
        let input = unsafe { &*self.0.input.get() };
        input[..len].into()
    }
}
