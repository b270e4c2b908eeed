//! Networking. A guest reaches only what its test has set up on loopback.

mod download;
mod http;
mod kv;
mod lan;
mod outbound;
mod sockets;

use std::{
    io::Read,
    net::{Ipv4Addr, TcpStream},
    time::Duration,
};

use burrow_tests::{Run, Session, free_port, guest};

/// A guest whose port 80 is published.
struct Server {
    session: Session,
    port: u16,
}

fn check(name: &str) -> Run {
    guest("net").arg(name)
}

fn published(run: Run, port: u16) -> Run {
    run.option("--publish", format!("{port}:80"))
}

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

fn all_of(mut stream: &TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

impl Server {
    fn start(run: Run) -> Self {
        let port = free_port();
        let mut session = Session::start(published(run.timeout(600), port).command());
        session.wait_for("listening on port 80");
        Self { session, port }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(100))).unwrap();
        stream
    }
}
