//! A whole network inside the test, on the far end of the guest's Ethernet cable: a router that
//! serves DHCP and DNS, and an echo server beyond it. It loses and mangles some frames.

use std::{
    collections::VecDeque,
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use burrow_tests::{Outcome, Run};
use smoltcp::{
    iface::{Config, Interface, SocketSet},
    phy::{Device, DeviceCapabilities, RxToken, TxToken},
    socket::{tcp, udp},
    time::Instant,
    wire::*,
};

const ROUTER: Ipv4Addr = Ipv4Addr::new(192, 168, 7, 1);
const GUEST: Ipv4Addr = Ipv4Addr::new(192, 168, 7, 50);
const FAR: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 7);
/// The router answers a packet for this with an error.
const NOWHERE: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);

/// The source port and sequence number of a SYN.
pub type Syn = (u16, u32);

/// What the guest sent.
#[derive(Default)]
pub struct Seen {
    pub syns: Vec<Syn>,
    pub echoed: Vec<u8>,
    pub widest_window: usize,
    pub most_in_flight: usize,
}

/// What the network does, besides the usual.
#[derive(Clone, Copy, PartialEq)]
pub enum Terms {
    Open,
    /// DHCP names no router and no name server, as QEMU's does not without `--outbound`.
    Closed,
    /// There is no DHCP.
    Absent,
    /// The ACK of the echo server's FIN is lost once. The guest's port 7 is then told what came next.
    LosingLastAck,
    /// No segment is lost, but each frame from the guest takes a quarter of a second.
    Far,
}

/// Runs the guest on this network.
pub fn run(run: Run, terms: Terms) -> (Outcome, Seen) {
    let device = "virtio-net-pci,netdev=lan,romfile=";
    connect(terms, |backend| {
        let outcome = run.qemu_args(["-netdev", backend, "-device", device]).run();
        outcome.succeeds();
        outcome
    })
}

/// Calls `boot` with the `-netdev`, whose id is `lan`, that leads to this network.
pub fn connect(terms: Terms, boot: impl FnOnce(&str) -> Outcome) -> (Outcome, Seen) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let backend = format!("socket,id=lan,connect={}", socket.local_addr().unwrap());
    let lan = thread::spawn(move || serve(socket.accept().unwrap().0, terms));
    (boot(&backend), lan.join().unwrap())
}

fn serve(cable: TcpStream, terms: Terms) -> Seen {
    cable.set_nodelay(true).unwrap();
    let (sender, on_their_way) = mpsc::channel::<(std::time::Instant, Vec<u8>)>();
    let mut reader = cable.try_clone().unwrap();
    // QEMU puts each frame after its length.
    thread::spawn(move || -> Option<()> {
        loop {
            let mut length = [0; 4];
            reader.read_exact(&mut length).ok()?;
            let mut frame = vec![0; u32::from_be_bytes(length) as usize];
            reader.read_exact(&mut frame).ok()?;
            sender.send((std::time::Instant::now(), frame)).ok()?;
        }
    });
    let (sender, frames) = mpsc::channel();
    let delay = Duration::from_millis(if terms == Terms::Far { 250 } else { 0 });
    let delayer = thread::spawn(move || {
        let (mut line, mut most) = (VecDeque::new(), 0);
        while let Some((sent, frame)) = line.pop_front().or_else(|| on_their_way.recv().ok()) {
            thread::sleep(delay.saturating_sub(sent.elapsed()));
            line.extend(on_their_way.try_iter());
            let is_with_it = |(then, _): &&(_, _)| *then < sent + delay;
            most =
                line.iter().take_while(is_with_it).map(|(_, it)| it.len()).sum::<usize>().max(most);
            _ = sender.send(frame);
        }
        most
    });

    let mut cable = Cable(cable, VecDeque::new());
    let config = Config::new(EthernetAddress([2, 0, 0, 0, 0, 1]).into());
    let mut interface = Interface::new(config, &mut cable, Instant::now());
    interface.update_ip_addrs(|all| all.extend([ROUTER, FAR].map(|ip| IpCidr::new(ip.into(), 24))));
    let mut sockets = SocketSet::new(vec![]);
    let [dhcp, dns] = [67, 53].map(|port| {
        let buffer = || udp::PacketBuffer::new(vec![udp::PacketMetadata::EMPTY; 8], vec![0; 8192]);
        let mut socket = udp::Socket::new(buffer(), buffer());
        socket.bind(port).unwrap();
        sockets.add(socket)
    });
    let buffer = || tcp::SocketBuffer::new(vec![0; 1 << 22]);
    let mut echo = tcp::Socket::new(buffer(), buffer());
    echo.listen((FAR, 7)).unwrap();
    let echo = sockets.add(echo);
    let mut long_answers = tcp::Socket::new(buffer(), buffer());
    long_answers.listen((ROUTER, 53)).unwrap();
    let long_answers = sockets.add(long_answers);

    let (mut seen, mut segments, mut was_slow) = (Seen::default(), 0, false);
    let (mut last_ack, mut scale) = (None, 0);
    loop {
        match frames.recv_timeout(Duration::from_millis(1)) {
            Err(RecvTimeoutError::Disconnected) => {
                return Seen { most_in_flight: delayer.join().unwrap(), ..seen };
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(frame) => {
                if let Some(segment) = segment_in(&frame) {
                    let syn = (segment.src_port(), segment.seq_number().0 as u32);
                    seen.syns.extend((segment.syn() && !seen.syns.contains(&syn)).then_some(syn));
                    segments += usize::from(!segment.payload().is_empty());
                    if let [_, _, _, _, 3, 3, offered, ..] = *segment.options() {
                        scale = offered;
                    } else {
                        let window = usize::from(segment.window_len()) << scale;
                        seen.widest_window = seen.widest_window.max(window);
                    }
                    if [10, 40].contains(&segments) && terms != Terms::Far {
                        continue;
                    }
                    let is_closing =
                        sockets.get::<tcp::Socket>(echo).state() == tcp::State::LastAck;
                    if terms == Terms::LosingLastAck && is_closing {
                        let numbers = (segment.seq_number(), segment.ack_number());
                        let Some(lost) = last_ack.replace(numbers) else { continue };
                        let word = if segment.rst() {
                            "reset"
                        } else if numbers == lost {
                            "same ACK"
                        } else {
                            "other"
                        };
                        sockets
                            .get_mut::<udp::Socket>(dns)
                            .send_slice(word.as_bytes(), (GUEST, 7))
                            .unwrap();
                    }
                }
                if let Some(error) = host_unreachable(&frame) {
                    Plug(&cable.0).consume(error.len(), |bytes| bytes.copy_from_slice(&error));
                }
                cable.1.push_back(frame);
            }
        }
        interface.poll(Instant::now(), &mut cable, &mut sockets);

        let dhcp = sockets.get_mut::<udp::Socket>(dhcp);
        if let Ok(reply) = dhcp.recv().map(|(request, _)| lease(request, terms)) {
            assert!(terms != Terms::Absent, "the guest asked for an address");
            dhcp.send_slice(&reply, (Ipv4Addr::BROADCAST, 68)).unwrap();
        }
        let dns = sockets.get_mut::<udp::Socket>(dns);
        if let Ok((replies, from)) =
            dns.recv().map(|(query, from)| (answers(query, &mut was_slow), from))
        {
            replies.iter().for_each(|reply| dns.send_slice(reply, from).unwrap());
        }
        let long_answers = sockets.get_mut::<tcp::Socket>(long_answers);
        if let Ok([_, _, query @ ..]) =
            long_answers.recv(|bytes| (bytes.len(), bytes.to_vec())).as_deref()
        {
            // This is more than a datagram holds.
            let alias = [&[60][..], &[b'a'; 60], &[0]].concat();
            let mut records = vec![(ALIAS, &alias[..]); 30];
            records.push((ADDRESS, &[192, 0, 2, 7]));
            let reply = reply(query, 0, &records);
            long_answers
                .send_slice(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat())
                .unwrap();
        }
        let echo = sockets.get_mut::<tcp::Socket>(echo);
        match echo.recv(|bytes| (bytes.len(), bytes.to_vec())) {
            Ok(bytes) => {
                _ = echo.send_slice(&bytes);
                seen.echoed.extend(bytes);
            }
            Err(tcp::RecvError::Finished) => echo.close(),
            Err(tcp::RecvError::InvalidState) => {}
        }
    }
}

fn segment_in(frame: &[u8]) -> Option<TcpPacket<&[u8]>> {
    let packet = Ipv4Packet::new_checked(frame.get(ETHERNET_HEADER_LEN..)?).ok()?;
    (packet.next_header() == IpProtocol::Tcp).then(|| TcpPacket::new_unchecked(packet.payload()))
}

/// The router's answer to a frame for [`NOWHERE`].
fn host_unreachable(frame: &[u8]) -> Option<Vec<u8>> {
    let (addresses, packet) = frame.split_at(ETHERNET_HEADER_LEN);
    Ipv4Packet::new_checked(packet).ok().filter(|packet| packet.dst_addr() == NOWHERE)?;
    let mut message = [&[3, 1, 0, 0, 0, 0, 0, 0], &packet[..IPV4_HEADER_LEN + 8]].concat();
    Icmpv4Packet::new_unchecked(&mut message).fill_checksum();
    let (next_header, payload_len) = (IpProtocol::Icmp, message.len());
    let mut header = [0; IPV4_HEADER_LEN];
    Ipv4Repr { src_addr: ROUTER, dst_addr: GUEST, next_header, payload_len, hop_limit: 64 }
        .emit(&mut Ipv4Packet::new_unchecked(&mut header), &Default::default());
    Some([&addresses[6..12], &addresses[..6], &addresses[12..], &header, &message].concat())
}

fn lease(request: &[u8], terms: Terms) -> Vec<u8> {
    let packet = DhcpPacket::new_checked(request).unwrap();
    let mut reply = DhcpRepr::parse(&packet).unwrap();
    reply.message_type = match reply.message_type {
        DhcpMessageType::Discover => DhcpMessageType::Offer,
        _ => DhcpMessageType::Ack,
    };
    reply.your_ip = GUEST;
    reply.subnet_mask = Some(Ipv4Addr::new(255, 255, 255, 0));
    reply.server_identifier = Some(ROUTER);
    if terms != Terms::Closed {
        reply.router = Some(ROUTER);
        reply.dns_servers = Some([ROUTER].into_iter().collect());
    }
    let mut bytes = vec![0; reply.buffer_len()];
    reply.emit(&mut DhcpPacket::new_unchecked(&mut bytes)).unwrap();
    bytes
}

const ADDRESS: u8 = 1;
const ALIAS: u8 = 5;

fn reply(query: &[u8], code: u8, records: &[(u8, &[u8])]) -> Vec<u8> {
    let mut reply = query.to_vec();
    (reply[2], reply[3], reply[7]) = (0x81, 0x80 | code, records.len() as u8);
    for &(kind, data) in records {
        reply.extend([0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 60, 0, data.len() as u8]);
        reply.extend(data);
    }
    reply
}

/// What comes back for a DNS query in a datagram.
fn answers(query: &[u8], was_slow: &mut bool) -> Vec<Vec<u8>> {
    const NO_SUCH_NAME: u8 = 3;
    const TRUNCATED: u8 = 2;
    let reply = |code: u8, records: &[(u8, &[u8])]| reply(query, code, records);
    let (near, far) = ((ADDRESS, &ROUTER.octets()[..]), (ADDRESS, &FAR.octets()[..]));
    match &query[13..][..query[12].into()].to_ascii_lowercase()[..] {
        b"two" => vec![reply(0, &[(ALIAS, b"\x01a\x00"), near, far])],
        b"forged" => {
            let (mut wrong_id, mut cut_short) = (reply(0, &[near]), reply(0, &[near]));
            wrong_id[0] ^= 1;
            cut_short.pop();
            vec![wrong_id, cut_short, reply(0, &[far])]
        }
        b"long" => {
            let mut cut_short = reply(0, &[near]);
            cut_short[2] |= TRUNCATED;
            vec![cut_short]
        }
        b"slow" if !std::mem::replace(was_slow, true) => vec![],
        b"slow" => vec![reply(0, &[far])],
        _ => vec![reply(NO_SUCH_NAME, &[])],
    }
}

/// The connection to QEMU, and the frames that have come from it.
struct Cable(TcpStream, VecDeque<Vec<u8>>);
struct Frame(Vec<u8>);
struct Plug<'a>(&'a TcpStream);

impl Device for Cable {
    type RxToken<'a> = Frame;
    type TxToken<'a> = Plug<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Frame, Plug<'_>)> {
        Some((Frame(self.1.pop_front()?), Plug(&self.0)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Plug<'_>> {
        Some(Plug(&self.0))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.max_transmission_unit = 1514;
        capabilities
    }
}

impl RxToken for Frame {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl TxToken for Plug<'_> {
    /// Each frame comes after a cut-off copy and, if a checksum covers it, a corrupt one.
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(mut self, length: usize, fill: F) -> R {
        let mut frame = vec![0; length];
        let result = fill(&mut frame);
        let mut corrupt = frame.clone();
        let is_ip = EthernetFrame::new_unchecked(&frame).ethertype() == EthernetProtocol::Ipv4;
        corrupt[length - 1] ^= u8::from(is_ip);
        for frame in [&frame[..length / 2], &corrupt, &frame] {
            // This fails once the guest has gone.
            _ = self.0.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat());
        }
        result
    }
}
