//! Errors that come back for a packet that could not be delivered (RFC 792, and RFC 1122, 3.2.2).

use super::control::Failure;
use super::ends::Ends;
use super::network::Network;
use core::net::{Ipv4Addr, SocketAddrV4};
use smoltcp::wire::{
    IPV4_HEADER_LEN, Icmpv4DstUnreachable as Unreachable, Icmpv4Message, Icmpv4Packet, IpProtocol,
    Ipv4Packet, TcpPacket,
};

/// An error quotes at least this much of what followed the IP header.
const QUOTED: usize = 8;

/// `None` if the message is no such error, for a packet that `to` has sent.
pub fn receive(network: &Network, to: Ipv4Addr, message: &[u8]) -> Option<()> {
    let message = Icmpv4Packet::new_checked(message).ok().filter(Icmpv4Packet::verify_checksum)?;
    let failure = match (message.msg_type(), message.msg_code().into()) {
        (Icmpv4Message::DstUnreachable, code) => match code {
            Unreachable::PortUnreachable | Unreachable::ProtoUnreachable => Failure::Refused,
            Unreachable::NetUnreachable | Unreachable::DstNetUnknown => Failure::NoNetwork,
            Unreachable::FragRequired => Failure::TooLarge,
            _ => Failure::NoHost,
        },
        (Icmpv4Message::TimeExceeded, _) => Failure::NoHost,
        _ => return None,
    };
    let sender = Ipv4Packet::new_unchecked(message.data().get(..IPV4_HEADER_LEN)?).src_addr();
    (sender == to).then(|| bounce(network, message.data(), failure))?
}

/// Tells the socket that sent `packet`, which may be cut short. `None` if there is none.
pub fn bounce(network: &Network, packet: &[u8], failure: Failure) -> Option<()> {
    let header = Ipv4Packet::new_unchecked(packet.get(..IPV4_HEADER_LEN)?);
    let quoted = packet.get(header.header_len().into()..)?.get(..QUOTED)?;
    // UDP has its ports where TCP does.
    let quoted = TcpPacket::new_unchecked(quoted);
    let ends = Ends {
        local: SocketAddrV4::new(header.src_addr(), quoted.src_port()),
        peer: SocketAddrV4::new(header.dst_addr(), quoted.dst_port()),
    };
    match header.next_header() {
        IpProtocol::Tcp => {
            let connection = network.ports.lock().connections.get(&ends.key())?.clone();
            connection.bounce(quoted.seq_number(), failure);
        }
        IpProtocol::Udp => {
            let mailbox = network.ports.lock().datagrams.find(ends.local)?;
            mailbox.bounce(ends.peer, failure);
        }
        _ => return None,
    }
    Some(())
}
