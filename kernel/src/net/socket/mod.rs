//! smoltcp's TCP socket, with buffers that grow with need and go away when the connection is idle.
//!
//! smoltcp fixes the size of a socket's buffers. So to resize one, [`replay`] makes another and
//! brings it to the same state. This file decides when, and keeps the numbers that it takes.

mod buffer;
mod replay;

use super::ends::Ends;
use super::glue::{self, Wire};
use super::link::Link;
use super::secrets;
use crate::io::{Error, ErrorKind, Result};
use crate::machine::SpinLock;
use crate::runtime;
use alloc::vec;
use alloc::vec::Vec;
use buffer::Buffer;
use core::cell::Cell;
use smoltcp::iface::{Interface, PollResult, SocketHandle, SocketSet};
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::socket::tcp::{self, RecvError, SendError, SocketBuffer, State};
use smoltcp::time::{Duration, Instant};
use smoltcp::wire::{Ipv4Packet, TcpPacket, TcpRepr, TcpSeqNumber};

pub const ACK_DELAY: Duration = Duration::from_millis(10);
/// As in Go, a silent peer is probed after 15 s, and given up after ten times that.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(150);
/// After so long with both buffers empty, and a round trip more, they are freed.
const IDLE: Duration = Duration::from_millis(200);
/// With less memory free, the network takes no more, so that clients cannot use up the last of it.
const MEMORY_RESERVE: usize = 4 << 20;
const LARGEST_BUFFER: usize = 2 << 20;
/// Loopback has no delay to hide, and more would only push the bytes out of the processor's cache.
const LARGEST_LOCAL_BUFFER: usize = 128 << 10;
/// The sizes of an idle socket's buffers. smoltcp cannot connect with a window of 0.
const NO_BUFFERS: [usize; 2] = [1, 0];
/// The peer is told windows in units of 2 to this power, whatever the buffer's size (RFC 7323).
const WINDOW_SCALE: u8 = 6;

pub struct Socket {
    machine: Machine,
    route: Route,
    first_sequence: TcpSeqNumber,
    peer: Peer,
    /// An idle socket has neither, but the peer is still offered the window.
    input: Buffer,
    output: Buffer,
    /// How many bytes the program has taken and given.
    read: usize,
    pub written: usize,
    /// The end of the furthest segment that has come, and that has gone.
    arrived_to: TcpSeqNumber,
    sent_to: Cell<TcpSeqNumber>,
    began: Instant,
    /// How long the handshake took.
    round_trip: Duration,
    empty_since: Option<Instant>,
}

/// smoltcp's state machine: an interface with one socket.
struct Machine {
    interface: Interface,
    sockets: SocketSet<'static>,
}

#[derive(Clone, Copy)]
struct Route {
    link: &'static SpinLock<Link>,
    ends: Ends,
}

/// What the peer's SYN said, and its latest window.
#[derive(Clone, Copy, Default)]
struct Peer {
    first_sequence: TcpSeqNumber,
    max_segment: Option<u16>,
    window_scale: Option<u8>,
    has_sack: bool,
    window: usize,
}

impl Route {
    fn wire<'a>(self) -> Wire<'a> {
        Wire::packets(self.link, *self.ends.local.ip(), *self.ends.peer.ip())
    }
}

impl Machine {
    fn new(route: Route, first_sequence: TcpSeqNumber, sizes: [usize; 2]) -> Self {
        let [input, output] = sizes.map(|size| SocketBuffer::new(vec![0; size]));
        let mut socket = tcp::Socket::new(input, output);
        socket.set_nagle_enabled(false);
        socket.set_ack_delay(Some(ACK_DELAY));
        socket.set_keep_alive(Some(KEEP_ALIVE));
        socket.set_timeout(Some(SILENCE_LIMIT));
        let mut sockets = SocketSet::new(Vec::with_capacity(1));
        sockets.add(socket);
        let seed = secrets::seed_for(first_sequence);
        let interface = glue::ip_interface(&mut route.wire(), *route.ends.local.ip(), seed);
        Self { interface, sockets }
    }

    fn socket(&mut self) -> &mut tcp::Socket<'static> {
        self.sockets.get_mut(SocketHandle::default())
    }

    fn receive(&mut self, wire: &mut Wire, now: Instant) {
        self.interface.poll_ingress_single(now, wire, &mut self.sockets);
    }

    fn transmit(&mut self, wire: &mut Wire, now: Instant) {
        // Room comes first: smoltcp forgets a lost segment for good if it cannot send it again.
        while wire.has_room()
            && self.interface.poll_egress(now, wire, &mut self.sockets) != PollResult::None
        {
        }
    }
}

impl Socket {
    /// It is closed, and idle.
    pub fn new(
        link: &'static SpinLock<Link>,
        ends: Ends,
        first_sequence: TcpSeqNumber,
    ) -> Result<Self> {
        check_memory(0)?;
        let (route, now) = (Route { link, ends }, glue::now());
        Ok(Self {
            machine: Machine::new(route, first_sequence, NO_BUFFERS),
            route,
            first_sequence,
            peer: Peer::default(),
            input: Buffer::new(0, now),
            output: Buffer::new(0, now),
            read: 0,
            written: 0,
            arrived_to: first_sequence,
            sent_to: Cell::new(first_sequence),
            began: now,
            round_trip: Duration::ZERO,
            empty_since: None,
        })
    }

    /// For its state and its options. Bytes must go through the methods here, which count them.
    pub fn inner(&mut self) -> &mut tcp::Socket<'static> {
        self.machine.socket()
    }

    /// Begins the handshake. Neither port may be 0.
    pub fn connect(&mut self) {
        let (Machine { interface, sockets }, ends) = (&mut self.machine, self.route.ends);
        let socket = sockets.get_mut::<tcp::Socket>(SocketHandle::default());
        socket.connect(interface.context(), ends.peer, ends.local).expect("both are addresses");
    }

    pub fn is_in_handshake(&mut self) -> bool {
        matches!(self.inner().state(), State::SynSent | State::SynReceived)
    }

    /// Whether `sequence` is that of our SYN.
    pub fn began_with(&self, sequence: TcpSeqNumber) -> bool {
        sequence == self.first_sequence
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, RecvError> {
        self.inner().recv_slice(buffer).inspect(|count| self.read += count)
    }

    /// Returns whether there was any.
    pub fn discard_input(&mut self) -> bool {
        let before = self.read;
        while let Ok(count @ 1..) = self.inner().recv(|bytes| (bytes.len(), bytes.len())) {
            self.read += count;
        }
        self.read > before
    }

    pub fn is_full(&mut self) -> bool {
        self.inner().may_send() && !self.inner().can_send() && !self.is_idle()
    }

    /// The outer error is that there is no memory for a buffer.
    pub fn write(&mut self, bytes: &[u8]) -> Result<Result<usize, SendError>> {
        if self.is_idle() && self.inner().may_send() {
            self.get_buffers(glue::now())?;
        }
        Ok(self.inner().send_slice(bytes).inspect(|count| self.written += count))
    }

    /// Takes in an IP packet that has a whole TCP header.
    pub fn receive(&mut self, packet: &[u8], now: Instant) {
        let segment = TcpPacket::new_unchecked(Ipv4Packet::new_unchecked(packet).payload());
        let before = self.inner().state();
        let knew_peer = !matches!(before, State::Listen | State::SynSent);
        let (expected, length) = (self.received_to(), segment.payload().len());
        let end = segment.seq_number() + length;
        if knew_peer && length > 0 && expected < end && end <= expected + self.input.size {
            // With no memory, the peer has to send it again.
            if self.is_idle() && self.get_buffers(now).is_err() {
                return;
            }
            self.arrived_to = self.arrived_to.max(end);
        }
        self.on_wire(Some(packet), |machine, wire| machine.receive(wire, now));

        if !knew_peer && self.inner().state() != before {
            self.meet(&segment);
        } else if segment.ack() && !segment.syn() && segment.ack_number() >= self.acknowledged_to()
        {
            self.peer.window =
                usize::from(segment.window_len()) << self.peer.window_scale.unwrap_or(0);
        }
        match before {
            State::SynSent | State::SynReceived => self.round_trip = now - self.began,
            _ if self.can_resize() => self.grow(now),
            _ => {}
        }
    }

    /// Sends what is due, and returns when to call again.
    pub fn transmit(&mut self, now: Instant) -> Option<Instant> {
        let next = |Machine { interface, sockets }: &mut Machine| interface.poll_at(now, sockets);
        let mut due = next(&mut self.machine);
        if due.is_some_and(|due| due <= now) {
            self.on_wire(None, |machine, wire| machine.transmit(wire, now));
            due = next(&mut self.machine);
        }
        match self.idle_at(now) {
            Some(idle_at) if idle_at <= now => {
                self.output = Buffer::new(self.written, now);
                self.resize(NO_BUFFERS, now);
                next(&mut self.machine)
            }
            idle_at => due.into_iter().chain(idle_at).min(),
        }
    }

    /// Lets `act` send to the peer. smoltcp scales its window by the size of its present buffer,
    /// but the peer was told the scale once and for all, so each segment is corrected.
    fn on_wire(&mut self, incoming: Option<&[u8]>, act: impl FnOnce(&mut Machine, &mut Wire)) {
        let (size, is_idle) = (self.input.size, self.is_idle());
        let (own_scale, scale) = match self.peer.window_scale {
            Some(_) => ((size.ilog2() + 1).saturating_sub(u16::BITS), WINDOW_SCALE),
            None => (0, 0),
        };
        let correct = |segment: &mut TcpPacket<&mut [u8]>| {
            self.sent_to.update(|to| to.max(segment.seq_number() + segment.segment_len()));
            if segment.syn() {
                // The first option is the size of segments, and the second is the scale.
                if let [_, _, _, _, 3, 3, offered, ..] = segment.options_mut() {
                    *offered = WINDOW_SCALE;
                }
                return segment.set_window_len(size as u16);
            }
            // smoltcp rounds its window down, and refuses what lies beyond the last that it named.
            // So the edge can move back by almost a unit, and that much is never offered.
            let (unit, units) = (1 << own_scale, usize::from(segment.window_len()));
            let window = if is_idle { size } else { (units * unit).saturating_sub(unit - 1) };
            segment.set_window_len((window >> scale) as u16);
        };
        act(&mut self.machine, &mut self.route.wire().carrying(incoming).correcting(&correct));
    }

    /// Notes what the peer's `syn` says.
    fn meet(&mut self, syn: &TcpPacket<&[u8]>) -> Option<()> {
        let anywhere = (*self.route.ends.peer.ip()).into();
        let syn =
            TcpRepr::parse(syn, &anywhere, &anywhere, &ChecksumCapabilities::ignored()).ok()?;
        self.arrived_to = syn.seq_number;
        self.peer = Peer {
            first_sequence: syn.seq_number,
            max_segment: syn.max_seg_size,
            window_scale: syn.window_scale,
            has_sack: syn.sack_permitted,
            window: syn.window_len.into(),
        };
        Some(())
    }

    fn is_idle(&mut self) -> bool {
        self.inner().send_capacity() == 0
    }

    /// When it will be idle, if nothing happens.
    fn idle_at(&mut self, now: Instant) -> Option<Instant> {
        let is_empty = self.inner().send_queue() + self.inner().recv_queue() == 0;
        let is_emptied = is_empty && !self.is_idle() && self.can_resize();
        self.empty_since = is_emptied.then(|| self.empty_since.unwrap_or(now));
        Some(self.empty_since? + self.round_trip + IDLE)
    }

    /// Whether [`replay`] would lose nothing. It cannot save what lies beyond a missing segment.
    fn can_resize(&mut self) -> bool {
        let has_its_output = match self.inner().state() {
            State::SynReceived | State::Established | State::CloseWait => true,
            State::FinWait1 | State::FinWait2 => self.inner().send_queue() == 0,
            _ => false,
        };
        has_its_output && self.received_to() >= self.arrived_to
    }

    fn get_buffers(&mut self, now: Instant) -> Result<()> {
        let sizes = [self.input.size, self.output.size];
        check_memory(sizes.iter().sum())?;
        if self.can_resize() {
            self.resize(sizes, now);
        }
        Ok(())
    }

    /// Makes a buffer larger if it holds the stream back, and the peer can make use of more.
    fn grow(&mut self, now: Instant) {
        let acknowledged = self.written - self.inner().send_queue();
        let input = self.input.larger_size(self.read, self.round_trip, now);
        let output = self.output.larger_size(acknowledged, self.round_trip, now);
        let input = input.filter(|_| self.peer.window_scale.is_some());
        let output = output.filter(|_| self.peer.window >= self.output.size / 2);
        let largest =
            if self.route.ends.are_local() { LARGEST_LOCAL_BUFFER } else { LARGEST_BUFFER };
        let [input, output] = [input, output].map(|size| size.filter(|&size| size <= largest));
        if input.or(output).is_some() && has_memory_to_spare() {
            self.input.size = input.unwrap_or(self.input.size);
            self.output.size = output.unwrap_or(self.output.size);
            let probe = self.resize([self.input.size, self.output.size], now);
            self.on_wire(Some(&probe), |machine, wire| machine.receive(wire, now));
        }
    }

    /// The number of the peer's next byte in order.
    fn received_to(&mut self) -> TcpSeqNumber {
        number(self.peer.first_sequence, self.read + self.inner().recv_queue())
    }

    /// The number of our first byte that the peer has not acknowledged.
    fn acknowledged_to(&mut self) -> TcpSeqNumber {
        number(self.first_sequence, self.written - self.inner().send_queue())
    }
}

/// The sequence number of the byte at `offset` in a stream whose SYN had `first`.
fn number(first: TcpSeqNumber, offset: usize) -> TcpSeqNumber {
    TcpSeqNumber(first.0.wrapping_add(offset as i32)) + 1
}

fn check_memory(wanted: usize) -> Result<()> {
    match runtime::mem_stats().free < MEMORY_RESERVE + wanted {
        true => Err(Error::new(ErrorKind::OutOfMemory, "no memory is left for connections")),
        false => Ok(()),
    }
}

/// Speed is not worth the last half of the program's memory.
fn has_memory_to_spare() -> bool {
    let memory = runtime::mem_stats();
    memory.free > memory.total / 2 + MEMORY_RESERVE
}
