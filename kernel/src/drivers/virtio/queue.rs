//! A virtio queue that owns each buffer for as long as the device has it.

use crate::drivers::dma::{Buffer, DirectMap};
use alloc::boxed::Box;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;
use core::sync::atomic::{Ordering::SeqCst, fence};
use virtio_drivers::queue::VirtQueue;

/// The register that tells a device to look at a queue. The crate's transport looks it up anew
/// each time, which is two more exits from a virtual machine.
#[derive(Clone, Copy)]
pub struct Doorbell {
    register: Register,
    queue: u16,
}

#[derive(Clone, Copy)]
pub(super) enum Register {
    Narrow(NonNull<u16>),
    Wide(NonNull<u32>),
}

// SAFETY: any core may write the register at any time.
unsafe impl Send for Doorbell {}

impl Doorbell {
    /// # Safety
    /// `register` must be the notification address of `queue`, and stay mapped.
    pub(super) unsafe fn new(register: Register, queue: u16) -> Self {
        Self { register, queue }
    }

    /// It is slow, so it is best done with no lock held.
    pub fn ring(self) {
        // SAFETY: the promise made to `new`.
        unsafe {
            match self.register {
                Register::Narrow(register) => register.write_volatile(self.queue),
                Register::Wide(register) => register.write_volatile(self.queue.into()),
            }
        }
    }
}

/// One request. The device reads the start of the buffer, and writes what follows.
pub struct Request<Note> {
    pub buffer: Buffer,
    pub readable: usize,
    pub writable: usize,
    /// For the device, it lies between those two parts.
    pub loan: Option<Loan>,
    /// For the driver, when the request comes back.
    pub note: Note,
}

/// Bytes that a device is to read or to write. They must be [reachable](crate::drivers::dma::can_reach).
pub enum Bytes<'a> {
    Readable(&'a [u8]),
    Writable(&'a mut [u8]),
}

/// [`Bytes`] whose owner waits for the request.
pub struct Loan(Bytes<'static>);

impl Loan {
    /// # Safety
    /// The borrow must last until the loan has been dropped.
    pub unsafe fn new(bytes: Bytes) -> Self {
        // SAFETY: the caller's promise. Only the lifetime changes.
        Self(unsafe { core::mem::transmute::<Bytes, Bytes<'static>>(bytes) })
    }
}

impl<Note> Request<Note> {
    /// Calls `f` with the parts that are not empty.
    fn with_parts<R>(
        &mut self,
        f: impl for<'a> FnOnce(&'a [&'a [u8]], &'a mut [&'a mut [u8]]) -> R,
    ) -> R {
        let (read, written) =
            self.buffer[..self.readable + self.writable].split_at_mut(self.readable);
        match &mut self.loan {
            None => f(&[&*read][..self.readable.min(1)], &mut [written][..self.writable.min(1)]),
            Some(Loan(Bytes::Readable(lent))) => f(&[read, lent], &mut [written]),
            Some(Loan(Bytes::Writable(lent))) => f(&[read], &mut [lent, written]),
        }
    }
}

/// A queue of `SIZE` descriptors. A request takes one for each of its parts.
pub struct Queue<Note, const SIZE: usize> {
    // A device is never stopped, so what it can reach is never freed.
    ring: ManuallyDrop<Box<VirtQueue<DirectMap, SIZE>>>,
    in_flight: ManuallyDrop<Box<[Option<Request<Note>>]>>,
    doorbell: Doorbell,
}

impl<Note, const SIZE: usize> Queue<Note, SIZE> {
    pub fn new(ring: VirtQueue<DirectMap, SIZE>, doorbell: Doorbell) -> Self {
        let in_flight = ManuallyDrop::new((0..SIZE).map(|_| None).collect());
        Self { ring: ManuallyDrop::new(Box::new(ring)), in_flight, doorbell }
    }

    /// Adds a request, for which there must be room. See [`Self::doorbell`].
    pub fn submit(&mut self, mut request: Request<Note>) {
        // SAFETY: the buffer stays in `in_flight`, untouched, until the device gives it back.
        let token = request.with_parts(|read, written| unsafe { self.ring.add(read, written) });
        self.in_flight[usize::from(token.expect("the queue has room"))] = Some(request);
    }

    /// The doorbell, unless the device is sure to see the new requests without it.
    pub fn doorbell(&self) -> Option<Doorbell> {
        // The device clears its flag and then looks for requests. We add and then look at the flag.
        fence(SeqCst);
        self.ring.should_notify().then_some(self.doorbell)
    }

    /// Says whether finished requests should raise the interrupt. After turning it on, look once
    /// more for any that finished while it was off.
    pub fn set_interrupting(&mut self, on: bool) {
        self.ring.set_dev_notify(on);
        fence(SeqCst);
    }

    pub fn has_finished(&self) -> bool {
        self.ring.can_pop()
    }

    /// A request that the device is done with, and how many bytes it wrote.
    pub fn take_finished(&mut self) -> Option<(Request<Note>, usize)> {
        let token = self.ring.peek_used()?;
        let request = self.in_flight[usize::from(token)].take();
        let mut request = request.expect("a device returns only what it was given");
        // SAFETY: these are the parts that `submit` added under this token.
        let written =
            request.with_parts(|read, written| unsafe { self.ring.pop_used(token, read, written) });
        Some((request, written.expect("the token is the next one") as usize))
    }
}
