//! Whom a parked goroutine waits for. Only reports need to know, and a policy as it takes over.
#![deny(unsafe_code)]

use crate::memory::stack::Peeker;
use crate::sched::model::goroutine::{Goroutine, State};
use alloc::vec::Vec;
use burrow_abi::trace::WaitReason;
use core::mem::offset_of;

/// A mutex's state is its holder's id times this, and some flags.
pub const MUTEX_HOLDER: u64 = 8;

/// In place of an id: this entry is vacant, and the other bits are the next such.
const VACANT: u64 = 1 << 63;

/// The ids of the goroutines that hold an `RwLock`. A report reads it word by word, since it may lie on a
/// frozen stack.
#[repr(C)]
pub struct Holders {
    /// Entry 0, which is 0 when it is vacant. Most locks never need another.
    first: u64,
    is_writer: usize,
    /// The address and the length of `more`.
    more_at: [usize; 2],
    /// The entries from 1.
    more: Vec<u64>,
    /// The first of those that is vacant, or 0.
    vacant: usize,
}

/// A holder's entry. It has none if there was no memory for it.
#[derive(Clone, Copy)]
pub struct Ticket(Option<u32>);

impl Holders {
    pub const fn new() -> Self {
        Self { first: 0, is_writer: 0, more_at: [0; 2], more: Vec::new(), vacant: 0 }
    }

    #[inline]
    pub fn add(&mut self, id: u64, is_writer: bool) -> Ticket {
        self.is_writer = is_writer.into();
        if self.first == 0 {
            self.first = id;
            return Ticket(Some(0));
        }
        let entry = if self.vacant == 0 { self.grow() } else { Some(self.vacant) };
        if let Some(entry) = entry {
            self.vacant = (core::mem::replace(&mut self.more[entry - 1], id) & !VACANT) as usize;
        }
        Ticket(entry.map(|entry| entry as u32))
    }

    #[cold]
    fn grow(&mut self) -> Option<usize> {
        self.more.try_reserve(1).ok()?;
        self.more.push(VACANT);
        self.more_at = [self.more.as_ptr().expose_provenance(), self.more.len()];
        Some(self.more.len())
    }

    #[inline]
    pub fn remove(&mut self, Ticket(entry): Ticket) {
        match entry.map(|entry| entry as usize) {
            None => {}
            Some(0) => self.first = 0,
            Some(entry) => {
                self.more[entry - 1] = VACANT | core::mem::replace(&mut self.vacant, entry) as u64;
            }
        }
    }
}

/// The wait of one goroutine for others.
#[derive(Clone, Copy)]
pub struct Obstacle<'a> {
    peeker: &'a Peeker,
    pub reason: WaitReason,
    pub address: usize,
}

impl<'a> Obstacle<'a> {
    pub fn of(g: &Goroutine, peeker: &'a Peeker) -> Option<Self> {
        let (reason, address) = (g.reason.get(), g.waits_for.get().addr());
        (g.state() == State::Waiting && address != 0).then_some(Self { peeker, reason, address })
    }

    fn word(self, offset: usize) -> Option<usize> {
        self.peeker.word(self.address + offset)
    }

    /// The id in an entry, which is 0 if that is vacant. `None` past the last.
    pub fn holder(self, entry: usize) -> Option<u64> {
        let is_shared = matches!(self.reason, WaitReason::RwLockRead | WaitReason::RwLockWrite);
        let more = offset_of!(Holders, more_at);
        let id = match entry {
            0 if self.reason == WaitReason::Mutex => self.word(0)? / MUTEX_HOLDER as usize,
            0 => self.word(0)?,
            _ if !is_shared || entry > self.word(more + 8)? => return None,
            _ => self.peeker.word(self.word(more)? + 8 * (entry - 1))?,
        };
        Some(if id as u64 & VACANT == 0 { id as u64 } else { 0 })
    }

    pub fn holders(self) -> impl Iterator<Item = u64> {
        (0..).map_while(move |entry| self.holder(entry)).filter(|&id| id != 0)
    }

    /// What stands between the names of the waiter and a holder.
    pub fn verb(self) -> &'static str {
        let is_writer = || self.word(offset_of!(Holders, is_writer)) == Some(1);
        match self.reason {
            WaitReason::Join => "waits for the end of",
            WaitReason::Mutex => "waits for a mutex held by",
            _ if is_writer() => "waits for an RwLock held for writing by",
            WaitReason::RwLockRead => "waits behind a writer for an RwLock held for reading by",
            _ => "waits for an RwLock held for reading by",
        }
    }
}
