//! Memory that a device may read and write.
//!
//! A device knows only physical addresses. Most of the heap is in the direct map, and can be lent to
//! it. But a stack or a large block may be scattered frames, and a stack may lose them while its owner
//! waits. Such data is copied through a [`Buffer`].

use crate::machine::paging::{self, Access, DIRECT_MAP, PAGE_SIZE};
use crate::memory;
use crate::memory::frames::{self, Use};
use crate::support::io_error::{Error, ErrorKind, Result};
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::slice;
use virtio_drivers::{BufferDirection, Hal, PhysAddr};

/// Whether a device can be given `bytes` where they are.
pub fn can_reach(bytes: &[u8]) -> bool {
    memory::DIRECT.contains(&bytes.as_ptr().addr())
}

/// Consecutive frames, seen through the direct map.
pub struct Buffer {
    physical: usize,
    len: usize,
}

impl Buffer {
    /// `len` zero bytes.
    pub fn new(len: usize) -> Result<Self> {
        let pages = len.div_ceil(PAGE_SIZE);
        let allocate = |need| frames::with(|memory| memory.frames.allocate(pages, Use::Heap, need));
        let physical = frames::or_reclaim(allocate)
            .ok_or(Error::new(ErrorKind::OutOfMemory, "no memory for a device's buffer"))?;
        // SAFETY: the frames are new, and hold at least `len` bytes.
        unsafe { paging::direct(physical).write_bytes(0, len) };
        Ok(Self { physical, len })
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the buffer owns these bytes, and `new` initialised them.
        unsafe { slice::from_raw_parts(paging::direct(self.physical), self.len) }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the buffer owns these bytes, and `new` initialised them.
        unsafe { slice::from_raw_parts_mut(paging::direct(self.physical), self.len) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let (physical, pages) = (self.physical, self.len.div_ceil(PAGE_SIZE));
        // SAFETY: `new` allocated them. A queue keeps a buffer for as long as the device has it.
        frames::with(|memory| unsafe { memory.frames.free(physical, pages, Use::Heap) });
    }
}

/// How `virtio_drivers` gets memory and addresses.
pub struct DirectMap;

// SAFETY: `dma_alloc` returns zeroed frames that nothing else uses, and `share` refuses all but
// the direct map, where consecutive addresses are consecutive frames.
unsafe impl Hal for DirectMap {
    fn dma_alloc(pages: usize, _: BufferDirection, _: bool) -> (PhysAddr, NonNull<u8>) {
        match Buffer::new(pages * PAGE_SIZE).map(ManuallyDrop::new) {
            Ok(mut buffer) => (buffer.physical as PhysAddr, NonNull::from(&mut **buffer).cast()),
            // The crate takes address 0 for failure.
            Err(_) => (0, NonNull::dangling()),
        }
    }

    unsafe fn dma_dealloc(physical: PhysAddr, _: NonNull<u8>, pages: usize, _: bool) -> i32 {
        drop(Buffer { physical: physical as usize, len: pages * PAGE_SIZE });
        0
    }

    unsafe fn mmio_phys_to_virt(physical: PhysAddr, size: usize) -> NonNull<u8> {
        // SAFETY: the caller promises a device's registers.
        unsafe { memory::map_device(physical as usize, size, Access::Device) }
    }

    unsafe fn share(buffer: NonNull<[u8]>, _: BufferDirection, _: bool) -> PhysAddr {
        let address = buffer.addr().get();
        assert!(memory::DIRECT.contains(&address), "a device is given only the direct map");
        (address - DIRECT_MAP) as PhysAddr
    }

    unsafe fn unshare(_: PhysAddr, _: NonNull<[u8]>, _: BufferDirection, _: bool) {}
}
