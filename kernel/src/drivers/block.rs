//! The virtio block device (virtio 1.2, 5.2). Each request is a blocking call.
#![deny(unsafe_code)]

use super::dma::Buffer;
use super::virtio::{self, Queue, Request, Setup};
use crate::machine::{PreemptGuard, SpinLock};
use crate::sched::thread::Blocked;
use crate::support::io_error::{Error, ErrorKind, Result};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut, Range};
use virtio_drivers::transport::DeviceType;

pub const SECTOR_SIZE: usize = 512;
/// The most requests that callers may have in flight on one device.
pub const MAX_IN_FLIGHT: usize = 32;

const READ_ONLY: u64 = 1 << 5;
const HAS_WRITE_CACHE: u64 = 1 << 9;
const HEADER_SIZE: usize = 16;
const SERIAL_SIZE: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Read = 0,
    Write = 1,
    Flush = 4,
    GetSerial = 8,
}

/// The data of a request, with room for a header before it and a status byte after it.
pub struct Data(Buffer);

impl Data {
    pub fn new(len: usize) -> Result<Self> {
        Buffer::new(HEADER_SIZE + len + 1).map(Self)
    }

    fn range(&self) -> Range<usize> {
        HEADER_SIZE..self.0.len() - 1
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[self.range()]
    }
}

impl DerefMut for Data {
    fn deref_mut(&mut self) -> &mut [u8] {
        let range = self.range();
        &mut self.0[range]
    }
}

/// Who sleeps until a request is done, and where it will look for its buffer.
struct Caller {
    thread: Blocked,
    reply: Arc<SpinLock<Option<Buffer>>>,
}

type Requests = SpinLock<Queue<Caller, { 2 * MAX_IN_FLIGHT }>>;

pub struct BlockDevice {
    requests: Arc<spin::Once<Requests>>,
    features: u64,
    pub sectors: u64,
}

/// Starts every block device. There must be only one call.
pub fn start_all() -> Vec<Result<BlockDevice>> {
    virtio::find(DeviceType::Block).into_iter().map(|device| BlockDevice::start(device?)).collect()
}

impl BlockDevice {
    fn start(device: virtio::Device) -> Result<Self> {
        let requests = Arc::new(spin::Once::new());
        let interrupt = super::interrupt({
            let requests = requests.clone();
            move |guard| {
                requests.get().into_iter().for_each(|requests| wake_callers(guard, requests))
            }
        })?;
        let mut setup = Setup::begin(device, READ_ONLY | HAS_WRITE_CACHE, interrupt)?;
        let (features, sectors) = (setup.features, setup.first_u64()?);
        let queue = setup.queue(0)?;
        requests.call_once(|| SpinLock::new(queue));
        setup.start();
        Ok(Self { requests, features, sectors })
    }

    pub fn is_read_only(&self) -> bool {
        self.features & READ_ONLY != 0
    }

    pub fn serial_number(&self) -> Result<Vec<u8>> {
        let serial = self.call(Operation::GetSerial, 0, Data::new(SERIAL_SIZE)?)?;
        Ok(serial.iter().copied().take_while(|&byte| byte != 0).collect())
    }

    /// Fills `data`, which is whole sectors.
    pub fn read(&self, first_sector: u64, data: Data) -> Result<Data> {
        self.call(Operation::Read, first_sector, data)
    }

    pub fn write(&self, first_sector: u64, data: Data) -> Result<()> {
        self.call(Operation::Write, first_sector, data).map(drop)
    }

    pub fn flush(&self) -> Result<()> {
        if self.features & HAS_WRITE_CACHE != 0 {
            self.call(Operation::Flush, 0, Data::new(0)?)?;
        }
        Ok(())
    }

    fn call(&self, operation: Operation, sector: u64, Data(mut buffer): Data) -> Result<Data> {
        const OK: u8 = 0;
        let status = buffer.len() - 1;
        buffer[..8].copy_from_slice(&(operation as u64).to_le_bytes());
        buffer[8..HEADER_SIZE].copy_from_slice(&sector.to_le_bytes());
        buffer[status] = !OK;
        let readable = if operation == Operation::Write { status } else { HEADER_SIZE };
        let writable = buffer.len() - readable;

        let reply = Arc::new(SpinLock::new(None));
        super::blocking_call(|thread| {
            let mut requests = self.requests.wait().lock();
            let note = Caller { thread, reply: reply.clone() };
            requests.submit(Request { buffer, readable, writable, note });
            let doorbell = requests.doorbell();
            drop(requests);
            doorbell.inspect(|doorbell| doorbell.ring());
        });
        let buffer = reply.lock().take().expect("the reply comes before the wake-up");
        if buffer[status] != OK {
            return Err(Error::new(ErrorKind::Other, "the device reported an I/O error"));
        }
        Ok(Data(buffer))
    }
}

fn wake_callers(guard: &PreemptGuard, requests: &Requests) {
    let next = || requests.lock().take_finished();
    while let Some((Request { buffer, note: caller, .. }, _)) = next() {
        *caller.reply.lock() = Some(buffer);
        caller.thread.wake(guard);
    }
}
