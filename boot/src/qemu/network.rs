//! The guest's network: QEMU's user networking, closed unless the user opens it.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddrV4, TcpListener, UdpSocket},
    process::Command,
    str::FromStr,
};

use anyhow::Result;
use clap::Args;

use crate::status::bail_usage;

/// With neither option, the guest has no network device.
#[derive(Args, Clone, Default)]
pub struct Network {
    /// Forward a port of the host to the guest; ADDRESS is 127.0.0.1 unless given (repeatable)
    #[arg(long, value_name = "[ADDRESS:]HOSTPORT:GUESTPORT[/udp]")]
    pub publish: Vec<Forward>,
    /// Let the guest open connections: to the internet, and to the host's loopback as 10.0.2.2
    #[arg(long)]
    pub outbound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forward {
    is_udp: bool,
    host: SocketAddrV4,
    guest_port: u16,
}

impl Network {
    pub fn is_open(&self) -> bool {
        self.outbound || !self.publish.is_empty()
    }

    /// Refuses what QEMU would, but only after the build, and without saying why.
    pub fn check(&self) -> Result<()> {
        let (mut tcp, mut udp) = (Vec::new(), Vec::new());
        for Forward { is_udp, host, .. } in &self.publish {
            let bound = match is_udp {
                true if !self.outbound => bail_usage!(
                    "a UDP port needs --outbound as well: without it, QEMU drops the guest's replies"
                ),
                true => UdpSocket::bind(host).map(|socket| udp.push(socket)),
                false => TcpListener::bind(host).map(|socket| tcp.push(socket)),
            };
            if let Err(error) = bound {
                bail_usage!("cannot publish on {host}: {error}");
            }
        }
        Ok(())
    }

    pub(super) fn attach(&self, qemu: &mut Command) -> Result<()> {
        let Some(backend) = self.backend() else {
            return Ok(());
        };
        // Each connection is a file of QEMU's, and the usual soft limit is 1,024.
        rlimit::increase_nofile_limit(u64::MAX)?;
        // With no option ROM, the firmware spends no time on the device.
        qemu.args(["-netdev", &backend, "-device"])
            .arg("virtio-net-pci,netdev=network,disable-legacy=on,romfile=");
        Ok(())
    }

    fn backend(&self) -> Option<String> {
        let restrict = if self.outbound { "off" } else { "on" };
        let forwards: String = self.publish.iter().map(|it| format!(",{it}")).collect();
        self.is_open()
            .then(|| format!("user,id=network,ipv4=on,ipv6=off,restrict={restrict}{forwards}"))
    }
}

impl fmt::Display for Forward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let protocol = if self.is_udp { "udp" } else { "tcp" };
        write!(f, "hostfwd={protocol}:{}-:{}", self.host, self.guest_port)
    }
}

impl FromStr for Forward {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let (ports, protocol) = text.split_once('/').unwrap_or((&text, "tcp"));
        let is_udp = match protocol.trim() {
            "tcp" => false,
            "udp" => true,
            other => return Err(format!("the protocol is tcp or udp, not {other:?}")),
        };
        let (address, host_port, guest_port) =
            match ports.split(':').map(str::trim).collect::<Vec<_>>()[..] {
                [host, guest] | ["localhost", host, guest] => (Ipv4Addr::LOCALHOST, host, guest),
                [address, host, guest] => match address.parse() {
                    Ok(address) => (address, host, guest),
                    Err(_) => return Err(format!("{address:?} is not an IPv4 address")),
                },
                _ => return Err("expected a form like 8080:80 or 0.0.0.0:8080:80".into()),
            };
        let port = |text: &str| {
            let port = text.parse().ok().filter(|&port| port != 0);
            port.ok_or(format!("{text:?} is not a port from 1 to 65535"))
        };
        Ok(Self {
            is_udp,
            host: SocketAddrV4::new(address, port(host_port)?),
            guest_port: port(guest_port)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backend(publish: &[&str], outbound: bool) -> Option<String> {
        let publish = publish.iter().map(|text| text.parse().unwrap()).collect();
        let backend = Network { publish, outbound }.backend()?;
        Some(backend[backend.find("restrict").unwrap()..].into())
    }

    #[test]
    fn nothing_is_open_that_was_not_asked_for() {
        assert_eq!(backend(&[], false), None);
        assert_eq!(backend(&[], true).unwrap(), "restrict=off");
        assert_eq!(
            backend(&["8080:80"], false).unwrap(),
            "restrict=on,hostfwd=tcp:127.0.0.1:8080-:80"
        );
        assert_eq!(
            backend(&["0.0.0.0:1:2", " localhost:3 : 4/UDP"], true).unwrap(),
            "restrict=off,hostfwd=tcp:0.0.0.0:1-:2,hostfwd=udp:127.0.0.1:3-:4"
        );
    }

    #[test]
    fn a_malformed_forward_is_refused_with_its_cause() {
        for (text, cause) in [
            ("8080", "expected a form"),
            ("0:80", "\"0\" is not a port"),
            ("80:65536", "\"65536\" is not a port"),
            ("1:2,restrict=off", "is not a port"),
            (":1:2", "not an IPv4 address"),
            ("1:2/sctp", "tcp or udp"),
        ] {
            assert!(text.parse::<Forward>().unwrap_err().contains(cause), "{text}");
        }
    }
}
