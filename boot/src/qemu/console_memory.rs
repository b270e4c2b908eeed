//! The host's side of [`burrow_abi::shared_console`].

use std::{
    process::Command,
    slice,
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
};

use anyhow::{Context, Result};
use burrow_abi::shared_console::{BYTES, Call, INPUT_BYTES, RING_BYTES, SharedConsole};
use memmap2::MmapRaw;

use super::SharedMemory;

/// The guest may write anything there, so no number from it is trusted to be in range.
pub struct ConsoleMemory {
    map: MmapRaw,
}

impl ConsoleMemory {
    /// `None` on a host where QEMU has no such device. The serial line then carries everything.
    pub fn attach(qemu: &mut Command) -> Result<Option<Self>> {
        if !crate::host::SHARES_MEMORY {
            return Ok(None);
        }
        let memory = SharedMemory::new(BYTES).context("cannot create the console's memory")?;
        memory.attach(qemu, "console-memory")?;
        Ok(Some(Self { map: MmapRaw::map_raw(&memory.file)? }))
    }

    fn shared(&self) -> &SharedConsole {
        // SAFETY: the mapping is large enough, and every field may be changed by the other side.
        unsafe { &*self.map.as_ptr().cast() }
    }

    /// How many bytes the guest has written so far. With any, it has found this memory.
    pub fn written(&self) -> usize {
        self.shared().written.load(Acquire)
    }

    /// Takes the next bytes from the ring, `limit` at most, that come before number `end`.
    pub fn take(&self, end: usize, limit: usize) -> Option<Vec<u8>> {
        let SharedConsole { ring, taken, .. } = self.shared();
        let start = taken.load(Relaxed);
        let count = end.saturating_sub(start).min(limit).min(RING_BYTES - start % RING_BYTES);
        // SAFETY: they are within the ring, where the guest leaves them until they are taken.
        let bytes = unsafe {
            slice::from_raw_parts(ring.get().cast::<u8>().add(start % RING_BYTES), count)
        }
        .to_vec();
        taken.store(start + count, Release);
        (count > 0).then_some(bytes)
    }

    /// Lets `answer` have the guest's call on a folder. Only one thread may use this.
    pub(super) fn with_call(&self, answer: impl FnOnce(&mut Call)) {
        // SAFETY: any bytes make a `Call`, and the guest leaves it alone until it is answered.
        answer(unsafe { &mut *self.shared().call.get() });
    }

    /// Leaves an answer to the guest's request for input.
    pub fn put_input(&self, bytes: &[u8]) {
        let SharedConsole { input, input_len, .. } = self.shared();
        assert!(bytes.len() <= INPUT_BYTES);
        // SAFETY: they fit, and the guest does not look until it is told.
        unsafe { input.get().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        input_len.store(bytes.len(), Release);
    }
}
