//! The console's fast path. A serial port moves one byte for each exit from the virtual machine, so
//! the `burrow` command also offers memory that both sides see, as an `ivshmem` device.
//!
//! Once the kernel has found it, all that it would send on the serial line goes into a ring there,
//! which the host polls. What is in the ring outlives the guest, however that ends.

use crate::files;
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicUsize;

/// The size of the device's memory, by which the kernel tells it from a trace's buffer.
pub const BYTES: usize = 8 << 20;
/// A guest waits only for a host that is this far behind. Until then, it runs the same instructions
/// whatever the host does, which keeps a seeded run repeatable.
pub const RING_BYTES: usize = 7 << 20;
/// The most bytes in one answer to [`WANT_INPUT`](crate::wire::WANT_INPUT).
pub const INPUT_BYTES: usize = 256 << 10;

/// The memory, which starts as zeros.
#[repr(C)]
pub struct SharedConsole {
    /// Byte number `n` of the output is at `n % RING_BYTES`.
    pub ring: UnsafeCell<[u8; RING_BYTES]>,
    /// How many bytes the guest has put in the ring.
    pub written: AtomicUsize,
    /// The host's from a request until [`INPUT_SHARED`](crate::wire::INPUT_SHARED), then the guest's.
    pub input: UnsafeCell<[u8; INPUT_BYTES]>,
    /// How much of `input` is the answer.
    pub input_len: AtomicUsize,
    /// A call on [a folder of the host](crate::files). It is the host's from the doorbell until the answer.
    pub call: UnsafeCell<Call>,
    /// How many bytes the host has taken from the ring.
    pub taken: AtomicUsize,
}

/// One call and its answer.
#[repr(C)]
pub struct Call {
    /// As [`files::encode`] writes it.
    pub request: [u8; files::MAX_REQUEST],
    /// What the host has made of it.
    pub reply: files::Reply,
    /// What is read or written.
    pub data: [u8; files::MAX_DATA],
}

const _: () = assert!(size_of::<SharedConsole>() <= BYTES);
