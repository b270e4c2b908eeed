//! Moves a connection to a smoltcp socket with other buffers. A socket can only be led by
//! segments, so a stand-in plays the peer's part in a short version of the connection's life.
//! Nothing that either says reaches the network.

use super::{Machine, Peer, Route, Socket, number};
use crate::net::link;
use alloc::vec;
use alloc::vec::Vec;
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::socket::tcp::State;
use smoltcp::time::Instant;
use smoltcp::wire::{IPV4_HEADER_LEN, IpProtocol, TcpControl, TcpPacket, TcpRepr, TcpSeqNumber};

/// RFC 9293's, for a peer that names none. With tiny ones, a replay would take long.
const USUAL_SEGMENT: u16 = 536;
/// How many segments may go at once at the start, and after a pause (RFC 6928).
const FIRST_WINDOW: usize = 10;
/// It fits an IP packet.
const CHUNK: usize = 32 << 10;

struct StandIn {
    route: Route,
    peer: Peer,
    now: Instant,
    /// The numbers in its next segment.
    sequence: TcpSeqNumber,
    acknowledged: TcpSeqNumber,
}

impl Socket {
    /// Gives it buffers of these `sizes`, for input and output. Returns a packet which the socket
    /// will answer with an ACK, for a caller that has a new window to announce.
    pub(super) fn resize(&mut self, sizes: [usize; 2], now: Instant) -> Vec<u8> {
        let Self { route, peer, .. } = *self;
        let (state, has_nagle) = (self.inner().state(), self.inner().nagle_enabled());
        let (sequence, acknowledged) = (self.received_to(), self.acknowledged_to());
        let has_fin = state == State::CloseWait;
        let mut stand_in =
            StandIn { route, peer, now, sequence: sequence + has_fin.into(), acknowledged };
        let output = stand_in.take_output(&mut self.machine);
        let mut input = vec![0; self.inner().recv_queue()];
        _ = self.inner().recv_slice(&mut input);

        let in_flight = (self.sent_to.get().max(acknowledged) - acknowledged).min(output.len());
        let segment = usize::from(peer.max_segment.unwrap_or(0).max(USUAL_SEGMENT));
        let earned = in_flight.max(FIRST_WINDOW * segment).min(sizes[1]);
        let earned = if state == State::SynReceived { 0 } else { earned };
        stand_in.sequence = number(peer.first_sequence, self.read) - 1;
        stand_in.acknowledged = acknowledged - earned;
        self.machine = Machine::new(route, stand_in.acknowledged - 1, sizes);
        let machine = &mut self.machine;

        machine.socket().listen(route.ends.local).expect("it is new");
        stand_in.say(machine, TcpControl::Syn, &[]);
        stand_in.hear(machine);
        if state != State::SynReceived {
            stand_in.open_congestion_window(machine, earned, segment);
            input.chunks(CHUNK).for_each(|chunk| stand_in.say(machine, TcpControl::None, chunk));
            // What is on its way must count as sent, and what is not must not.
            _ = machine.socket().send_slice(&output[..in_flight]);
            stand_in.hear(machine);
            _ = machine.socket().send_slice(&output[in_flight..]);
            stand_in.close_as_far_as(machine, state);
        }
        machine.socket().set_nagle_enabled(has_nagle);

        // Until it has sent an ACK of its own, smoltcp would take more than its buffer holds.
        stand_in.prod(machine)
    }
}

impl StandIn {
    /// smoltcp does not show what it has yet to deliver. But once that is acknowledged, it offers
    /// its whole ring for writing, and the bytes are still there.
    fn take_output(&mut self, machine: &mut Machine) -> Vec<u8> {
        let (length, size) = (machine.socket().send_queue(), machine.socket().send_capacity());
        if length == 0 {
            return Vec::new();
        }
        let end = machine.socket().send(|room| (0, room.as_ptr().addr())).expect("it is open");
        // An ACK that follows a FIN into a full buffer is refused, until the FIN has been answered.
        self.prod(machine);
        self.acknowledged += length;
        self.say(machine, TcpControl::None, &[]);
        let unrolled = machine.socket().send(|ring| {
            assert_eq!(ring.len(), size, "smoltcp has refused an ACK");
            let (newer, older) = ring.split_at(end - ring.as_ptr().addr());
            (0, [older, newer].concat())
        });
        unrolled.expect("it is open").split_off(size - length)
    }

    /// Ends the handshake. A new socket dares to send little, and a segment more for each that is
    /// acknowledged, so it is given `bytes` that count as delivered.
    fn open_congestion_window(&mut self, machine: &mut Machine, bytes: usize, segment: usize) {
        let window = core::mem::replace(&mut self.peer.window, usize::MAX);
        if bytes > 0 {
            self.say(machine, TcpControl::None, &[]);
            _ = machine.socket().send(|_| (bytes, ()));
        }
        let all = self.acknowledged + bytes;
        while self.acknowledged + segment < all {
            self.acknowledged += segment;
            self.say(machine, TcpControl::None, &[]);
        }
        (self.acknowledged, self.peer.window) = (all, window);
        self.say(machine, TcpControl::None, &[]);
    }

    fn close_as_far_as(&mut self, machine: &mut Machine, state: State) {
        if state == State::CloseWait {
            self.say(machine, TcpControl::Fin, &[]);
        }
        if matches!(state, State::FinWait1 | State::FinWait2) {
            machine.socket().close();
            self.hear(machine);
        }
        if state == State::FinWait2 {
            self.acknowledged += 1;
            self.say(machine, TcpControl::None, &[]);
        }
    }

    /// Repeats a byte, which the socket answers at once with its window. Returns that packet.
    fn prod(&self, machine: &mut Machine) -> Vec<u8> {
        let packet = Self { sequence: self.sequence - 1, ..*self }.packet(TcpControl::None, &[0]);
        self.deliver(machine, &packet);
        packet
    }

    /// Lets the socket send what it will.
    fn hear(&self, machine: &mut Machine) {
        machine.transmit(&mut self.route.wire().cut(), self.now);
    }

    fn say(&mut self, machine: &mut Machine, control: TcpControl, payload: &[u8]) {
        self.deliver(machine, &self.packet(control, payload));
        self.sequence += payload.len() + control.len();
    }

    fn deliver(&self, machine: &mut Machine, packet: &[u8]) {
        machine.receive(&mut self.route.wire().cut().carrying(Some(packet)), self.now);
    }

    fn packet(&self, control: TcpControl, payload: &[u8]) -> Vec<u8> {
        let (ends, peer, is_syn) = (self.route.ends, self.peer, control == TcpControl::Syn);
        let scale = peer.window_scale.filter(|_| !is_syn).unwrap_or(0);
        let segment = TcpRepr {
            control,
            ack_number: Some(self.acknowledged).filter(|_| !is_syn),
            window_len: (peer.window >> scale).try_into().unwrap_or(u16::MAX),
            window_scale: peer.window_scale.filter(|_| is_syn),
            max_seg_size: peer.max_segment.filter(|_| is_syn),
            sack_permitted: peer.has_sack && is_syn,
            payload,
            ..ends.reversed().ack(self.sequence, self.acknowledged)
        };
        let (from, to) = (*ends.peer.ip(), *ends.local.ip());
        let mut packet = vec![0; IPV4_HEADER_LEN + segment.buffer_len()];
        let bytes = link::write_header(&mut packet, (from, to), IpProtocol::Tcp);
        let checksums = ChecksumCapabilities::default();
        segment.emit(&mut TcpPacket::new_unchecked(bytes), &from.into(), &to.into(), &checksums);
        packet
    }
}
