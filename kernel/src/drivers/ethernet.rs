//! The virtio network device (virtio 1.2, 5.1). Nothing here ever waits.
#![deny(unsafe_code)]

use super::dma::Buffer;
use super::virtio::{self, Doorbell, Queue, Request, Setup};
use crate::machine::clock::{self, Nanos, SECOND};
use crate::machine::cpu::Interrupt;
use crate::support::io_error::Result;
use alloc::vec::Vec;
use core::mem;
use virtio_drivers::transport::DeviceType;

/// The longest frame, without its checksum.
pub const MAX_FRAME: usize = 1514;

const HAS_ADDRESS: u64 = 1 << 5;
const QUEUE_SIZE: usize = 256;
/// As with Linux's watchdog.
const STUCK_AFTER: Nanos = 5 * SECOND;

pub struct Card {
    /// `None` if the card leaves the choice to us.
    pub address: Option<[u8; 6]>,
    pub receiver: Receiver,
    pub transmitter: Transmitter,
}

/// Starts the first network device, if there is one. It raises `interrupt` when frames arrive. There
/// must be only one call.
pub fn start(interrupt: Interrupt) -> Result<Option<Card>> {
    let Some(device) = virtio::find(DeviceType::Network).into_iter().next() else {
        return Ok(None);
    };
    let mut setup = Setup::begin(device?, HAS_ADDRESS, interrupt)?;
    let address = (setup.features & HAS_ADDRESS != 0).then(|| setup.first_bytes()).transpose()?;
    // A header comes before each frame. All zeros asks for no offloading.
    let header_size = if setup.is_legacy() { 10 } else { 12 };
    let (mut incoming, mut outgoing) = (setup.queue(0)?, setup.queue(1)?);
    let mut spare = Vec::with_capacity(QUEUE_SIZE);
    for _ in 0..QUEUE_SIZE {
        let size = header_size + MAX_FRAME;
        incoming.submit(Request {
            buffer: Buffer::new(size)?,
            readable: 0,
            writable: size,
            loan: None,
            note: (),
        });
        spare.push(Buffer::new(size)?);
    }
    // Sent buffers are collected when more are needed.
    outgoing.set_interrupting(false);
    setup.start();
    incoming.doorbell().inspect(|doorbell| doorbell.ring());
    let transmitter =
        Transmitter { queue: outgoing, header_size, spare, has_news: false, full_since: None };
    Ok(Some(Card { address, receiver: Receiver { queue: incoming, header_size }, transmitter }))
}

pub struct Receiver {
    queue: Queue<(), QUEUE_SIZE>,
    header_size: usize,
}

impl Receiver {
    /// Passes up to `limit` frames to `deliver`. Returns false if more are left, in which case
    /// there is no interrupt until the next call.
    pub fn drain(&mut self, limit: usize, mut deliver: impl FnMut(&[u8])) -> bool {
        self.queue.set_interrupting(false);
        let is_drained = (0..limit).any(|_| {
            let Some((request, length)) = self.queue.take_finished() else {
                self.queue.set_interrupting(true);
                return !self.queue.has_finished();
            };
            request.buffer.get(self.header_size..length).inspect(|frame| deliver(frame));
            self.queue.submit(request);
            false
        });
        self.queue.doorbell().inspect(|doorbell| doorbell.ring());
        is_drained
    }
}

pub struct Transmitter {
    queue: Queue<(), QUEUE_SIZE>,
    header_size: usize,
    spare: Vec<Buffer>,
    /// Frames have been queued since the device was last told.
    has_news: bool,
    /// Since when it has been found full, with no frame leaving.
    full_since: Option<Nanos>,
}

impl Transmitter {
    /// How many more frames can be queued.
    fn room(&mut self) -> usize {
        while let Some((request, _)) = self.queue.take_finished() {
            self.spare.push(request.buffer);
            self.full_since = None;
        }
        self.spare.len()
    }

    /// Whether it is worth waiting for more room than `headroom`. A stuck card is like a cut cable:
    /// senders go ahead, their frames are lost, and their own time limits take over.
    pub fn is_busy(&mut self, headroom: usize) -> bool {
        self.room() <= headroom
            && *self.full_since.get_or_insert_with(clock::now) + STUCK_AFTER > clock::now()
    }

    pub fn is_idle(&mut self) -> bool {
        self.room() == QUEUE_SIZE
    }

    /// Queues the frame that `fill` writes. With no room, it is lost, as on a wire.
    pub fn send<R>(&mut self, length: usize, fill: impl FnOnce(&mut [u8]) -> R) -> R {
        self.room();
        let Some(mut buffer) = self.spare.pop() else { return fill(&mut alloc::vec![0; length]) };
        let readable = self.header_size + length;
        let result = fill(&mut buffer[self.header_size..readable]);
        self.queue.submit(Request { buffer, readable, writable: 0, loan: None, note: () });
        self.has_news = true;
        result
    }

    /// The doorbell, if it must be rung for what has been queued.
    pub fn doorbell(&mut self) -> Option<Doorbell> {
        mem::take(&mut self.has_news).then(|| self.queue.doorbell())?
    }
}
