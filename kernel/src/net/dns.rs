//! Asking the name servers for a name's IPv4 addresses (RFC 1035).

use super::tcp::TcpStream;
use super::udp::{MAX_DATAGRAM, UdpSocket};
use super::{inbox, network};
use crate::io::{Error, ErrorKind, Read, Result, Write};
use crate::random;
use crate::time::{Duration, Instant};
use alloc::vec::Vec;
use alloc::{format, vec};
use core::net::{Ipv4Addr, SocketAddr};
use smoltcp::wire::{
    DnsFlags, DnsOpcode, DnsPacket, DnsQueryType, DnsQuestion, DnsRcode, DnsRecord, DnsRecordData,
    DnsRepr,
};

const PORT: u16 = 53;
const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 255;
/// How many seconds each server gets, in each round.
const TIME_LIMIT: [u64; 3] = [1, 3, 6];

/// At least one address.
pub fn resolve(name: &str) -> Result<Vec<Ipv4Addr>> {
    let encoded = encode(name).ok_or(Error::new(ErrorKind::InvalidInput, "not a host name"))?;
    let question = DnsQuestion { name: &encoded, type_: DnsQueryType::A };
    let lease = network::start()?.lease()?;
    let mut outcome = Err(lease.lacks("name server", "--dns"));
    for seconds in TIME_LIMIT {
        for server in lease.name_servers.into_iter().flatten() {
            outcome = ask((server, PORT).into(), &question, Duration::from_secs(seconds));
            if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::NotFound) {
                return outcome;
            }
        }
    }
    outcome
}

/// Each label after its length, and then a zero.
fn encode(name: &str) -> Option<Vec<u8>> {
    let mut encoded = Vec::new();
    for label in name.strip_suffix('.').unwrap_or(name).split('.') {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=MAX_LABEL).contains(&label.len()) || !label.bytes().all(is_allowed) {
            return None;
        }
        encoded.push(label.len() as u8);
        encoded.extend(label.bytes());
    }
    encoded.push(0);
    // A mistyped address, such as 10.0.2.256, is no name either.
    let is_numeric = name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    (encoded.len() <= MAX_NAME && !is_numeric).then_some(encoded)
}

/// Each query has a new random port and id, which a forged answer would have to guess.
fn ask(server: SocketAddr, question: &DnsQuestion, time_limit: Duration) -> Result<Vec<Ipv4Addr>> {
    let query = DnsRepr {
        transaction_id: u16::from_ne_bytes(random::array()),
        opcode: DnsOpcode::Query,
        flags: DnsFlags::RECURSION_DESIRED,
        question: DnsQuestion { ..*question },
    };
    let mut message = vec![0; query.buffer_len()];
    query.emit(&mut DnsPacket::new_unchecked(&mut message[..]));
    let exchange = Exchange { server, query, message, deadline: Instant::now() + time_limit };
    exchange.by_udp().unwrap_or_else(|error| {
        let cause = if error.kind() == ErrorKind::TimedOut {
            "it does not answer".into()
        } else {
            format!("{error}")
        };
        Err(Error::new(
            error.kind(),
            format!("cannot ask the name server {}: {cause}", server.ip()),
        ))
    })
}

/// What a server says of a name.
type Answer = Result<Vec<Ipv4Addr>>;

struct Exchange<'a> {
    server: SocketAddr,
    query: DnsRepr<'a>,
    message: Vec<u8>,
    deadline: Instant,
}

impl Exchange<'_> {
    fn time_left(&self) -> Result<Duration> {
        Some(self.deadline - Instant::now())
            .filter(|left| !left.is_zero())
            .ok_or_else(inbox::timed_out)
    }

    fn by_udp(&self) -> Result<Answer> {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        socket.connect(self.server)?;
        socket.send(&self.message)?;
        let mut buffer = vec![0; MAX_DATAGRAM];
        loop {
            socket.set_read_timeout(Some(self.time_left()?))?;
            let length = socket.recv(&mut buffer)?;
            let Some((packet, records)) = self.reply_in(&buffer[..length]) else { continue };
            if packet.flags().contains(DnsFlags::TRUNCATED) {
                return self.by_tcp();
            } else if let Some(answer) = read_answer(&packet, records) {
                return Ok(answer);
            }
        }
    }

    /// For an answer that does not fit a datagram. Each message follows its length (RFC 7766).
    fn by_tcp(&self) -> Result<Answer> {
        let mut stream = TcpStream::connect_timeout(&self.server, self.time_left()?)?;
        stream
            .write_all(&[&(self.message.len() as u16).to_be_bytes(), &self.message[..]].concat())?;
        let (mut bytes, mut chunk) = (Vec::new(), [0; 512]);
        loop {
            stream.set_read_timeout(Some(self.time_left()?))?;
            let count = stream.read(&mut chunk)?;
            bytes.extend_from_slice(&chunk[..count]);
            let whole = bytes
                .split_first_chunk()
                .and_then(|(&length, rest)| rest.get(..u16::from_be_bytes(length).into()));
            if whole.is_some() || count == 0 {
                let answer = whole
                    .and_then(|it| self.reply_in(it))
                    .and_then(|(packet, records)| read_answer(&packet, records));
                return answer.ok_or(Error::new(ErrorKind::InvalidData, "its answer is malformed"));
            }
        }
    }

    /// A reply, and its records. `None` if `bytes` are malformed, or answer something else.
    fn reply_in<'b>(&self, bytes: &'b [u8]) -> Option<(DnsPacket<&'b [u8]>, &'b [u8])> {
        let packet = DnsPacket::new_checked(bytes).ok()?;
        let (records, question) =
            DnsQuestion::parse(&bytes[bytes.len() - packet.payload().len()..]).ok()?;
        let is_ours = packet.transaction_id() == self.query.transaction_id
            && packet.flags().contains(DnsFlags::RESPONSE)
            && question.name.eq_ignore_ascii_case(self.query.question.name);
        is_ours.then_some((packet, records))
    }
}

/// `None` if the records are malformed.
fn read_answer(packet: &DnsPacket<&[u8]>, mut records: &[u8]) -> Option<Answer> {
    // The server has followed any aliases, so every address here is the name's.
    let mut addresses = Vec::new();
    for _ in 0..packet.answer_record_count() {
        let record;
        (records, record) = DnsRecord::parse(records).ok()?;
        if let DnsRecordData::A(address) = record.data {
            addresses.push(address);
        }
    }
    Some(match packet.rcode() {
        DnsRcode::NoError if !addresses.is_empty() => Ok(addresses),
        DnsRcode::NoError | DnsRcode::NXDomain => {
            Err(Error::new(ErrorKind::NotFound, "no such host"))
        }
        code => Err(Error::other(format!("the name server gave no usable answer ({code:?})"))),
    })
}
