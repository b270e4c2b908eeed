//! The virtio block device (virtio 1.2, 5.2). Each request is a blocking call.

use super::dma::Buffer;
use super::virtio::{self, Bytes, Loan, Queue, Request, Setup};
use crate::machine::{PreemptGuard, SpinLock};
use crate::sched::thread::Blocked;
use crate::support::io_error::{Error, ErrorKind, Result};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Release};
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

/// Who sleeps until a request is done, and where it will look for the outcome.
struct Caller {
    thread: Blocked,
    status: Arc<AtomicU8>,
}

/// A request takes three descriptors, and their number must be a power of two.
type Requests = SpinLock<Queue<Caller, { 4 * MAX_IN_FLIGHT }>>;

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
        let mut serial = Buffer::new(SERIAL_SIZE)?;
        self.call(Operation::GetSerial, 0, Some(Bytes::Writable(&mut serial)))?;
        Ok(serial.iter().copied().take_while(|&byte| byte != 0).collect())
    }

    /// Fills `sectors`, which must be whole, and [reachable](super::dma::can_reach).
    pub fn read(&self, first: u64, sectors: &mut [u8]) -> Result<()> {
        self.call(Operation::Read, first, Some(Bytes::Writable(sectors)))
    }

    pub fn write(&self, first: u64, sectors: &[u8]) -> Result<()> {
        self.call(Operation::Write, first, Some(Bytes::Readable(sectors)))
    }

    pub fn flush(&self) -> Result<()> {
        if self.features & HAS_WRITE_CACHE != 0 {
            self.call(Operation::Flush, 0, None)?;
        }
        Ok(())
    }

    fn call(&self, operation: Operation, sector: u64, data: Option<Bytes>) -> Result<()> {
        const OK: u8 = 0;
        // The header, and then the status.
        let mut buffer = Buffer::new(HEADER_SIZE + 1)?;
        buffer[..8].copy_from_slice(&(operation as u64).to_le_bytes());
        buffer[8..HEADER_SIZE].copy_from_slice(&sector.to_le_bytes());
        buffer[HEADER_SIZE] = !OK;
        // SAFETY: once it has made the request, this M sleeps until `wake_callers` drops the loan.
        let loan = data.map(|data| unsafe { Loan::new(data) });

        let status = Arc::new(AtomicU8::new(!OK));
        super::blocking_call(|thread| {
            let mut requests = self.requests.wait().lock();
            let note = Caller { thread, status: status.clone() };
            requests.submit(Request { buffer, readable: HEADER_SIZE, writable: 1, loan, note });
            let doorbell = requests.doorbell();
            drop(requests);
            doorbell.inspect(|doorbell| doorbell.ring());
        });
        match status.load(Acquire) {
            OK => Ok(()),
            _ => Err(Error::new(ErrorKind::Other, "the device reported an I/O error")),
        }
    }
}

fn wake_callers(guard: &PreemptGuard, requests: &Requests) {
    // The loan ends here, before its owner runs again.
    let next = || requests.lock().take_finished().map(|(it, _)| (it.buffer[HEADER_SIZE], it.note));
    while let Some((status, caller)) = next() {
        caller.status.store(status, Release);
        caller.thread.wake(guard);
    }
}
