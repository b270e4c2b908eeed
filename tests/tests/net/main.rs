//! Networking. A guest reaches only what its test has set up on loopback.

mod download;
mod http;
mod kv;
mod lan;
mod outbound;
mod sockets;

use std::{
    io::Read,
    net::{Ipv4Addr, TcpListener, TcpStream},
    time::Duration,
};

use burrow_tests::{Run, Session, guest};

/// A guest whose port 80 is published.
struct Server {
    session: Session,
    port: u16,
}

/// A port that was free just now. It is below the ports that the host hands out, where another
/// test's client could take it first.
fn free_port() -> u16 {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || (std::process::id() % 200 * 100 + TRIED.fetch_add(1, Relaxed)) as u16 + 10_000;
    std::iter::repeat_with(next)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .unwrap()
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
