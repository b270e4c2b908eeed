//! Asking the name servers that DHCP named for a name's IPv4 addresses (RFC 1035).

use super::poller;
use super::udp::{MAX_DATAGRAM, UdpSocket};
use crate::io::{Error, ErrorKind, Result};
use crate::time::{Duration, Instant};
use alloc::vec::Vec;
use alloc::{format, vec};
use core::net::Ipv4Addr;
use smoltcp::wire::{
    DnsFlags, DnsOpcode, DnsPacket, DnsQueryType, DnsQuestion, DnsRcode, DnsRecord, DnsRecordData,
    DnsRepr,
};

const PORT: u16 = 53;
const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 255;
/// How many seconds each server gets, in each round.
const PATIENCE: [u64; 3] = [1, 3, 6];

/// At least one address.
pub fn resolve(name: &str) -> Result<Vec<Ipv4Addr>> {
    let encoded = encode(name).ok_or(Error::new(ErrorKind::InvalidInput, "not a host name"))?;
    let question = DnsQuestion { name: &encoded, type_: DnsQueryType::A };
    let network = poller::start()?;
    let mut outcome = Err(Error::new(
        ErrorKind::NetworkUnreachable,
        "the network has no name server: run with --outbound",
    ));
    for seconds in PATIENCE {
        for server in network.lease()?.name_servers.into_iter().flatten() {
            outcome = ask(server, network.random() as u16, &question, Duration::from_secs(seconds));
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

/// Each query has a new random port and `id`, which a forged answer would have to guess.
fn ask(
    server: Ipv4Addr,
    id: u16,
    question: &DnsQuestion,
    patience: Duration,
) -> Result<Vec<Ipv4Addr>> {
    let query = DnsRepr {
        transaction_id: id,
        opcode: DnsOpcode::Query,
        flags: DnsFlags::RECURSION_DESIRED,
        question: DnsQuestion { ..*question },
    };
    let mut buffer = vec![0; MAX_DATAGRAM];
    query.emit(&mut DnsPacket::new_unchecked(&mut buffer[..]));
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.connect((server, PORT))?;
    socket.send(&buffer[..query.buffer_len()])?;
    let deadline = Instant::now() + patience;
    while socket.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now()))).is_ok()
        && let Ok(length) = socket.recv(&mut buffer)
    {
        if let Some(answer) = read_answer(&buffer[..length], &query) {
            return answer;
        }
    }
    Err(Error::new(ErrorKind::TimedOut, format!("the name server {server} does not answer")))
}

/// `None` if `bytes` are malformed, or answer something else.
fn read_answer(bytes: &[u8], query: &DnsRepr) -> Option<Result<Vec<Ipv4Addr>>> {
    let packet = DnsPacket::new_checked(bytes).ok()?;
    let (mut records, question) = DnsQuestion::parse(packet.payload()).ok()?;
    let is_ours = packet.transaction_id() == query.transaction_id
        && packet.flags().contains(DnsFlags::RESPONSE)
        && question.name.eq_ignore_ascii_case(query.question.name);
    is_ours.then_some(())?;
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
        DnsRcode::NoError | DnsRcode::NXDomain if !packet.flags().contains(DnsFlags::TRUNCATED) => {
            Err(Error::new(ErrorKind::NotFound, "no such host"))
        }
        code => Err(Error::other(format!("the name server gave no usable answer ({code:?})"))),
    })
}
