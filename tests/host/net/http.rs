//! The HTTP server among the examples.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    os::fd::AsRawFd,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use burrow_tests::{Outcome, example};

use crate::{Server, all_of};

const LAST_REQUEST: &str = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";

impl Server {
    /// All that the server says to `request`, up to its close.
    fn ask(&self, request: &str) -> String {
        let mut stream = self.connect();
        stream.write_all(request.as_bytes()).unwrap();
        String::from_utf8(all_of(&stream)).unwrap()
    }

    /// Waits until `main` and the asker's are the only goroutines, and returns the bytes in use.
    fn memory_at_rest(&self) -> usize {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let response = self.ask("GET /stats HTTP/1.0\r\n\r\n");
            if let Some((_, bytes)) = response.split_once("\n2 goroutines\n") {
                return bytes.strip_suffix(" bytes\n").unwrap().parse().unwrap();
            }
            assert!(Instant::now() < deadline, "goroutines leaked: {response}");
            thread::sleep(Duration::from_millis(50));
        }
    }
}

fn statuses(responses: &str) -> Vec<&str> {
    responses.split("HTTP/1.1 ").skip(1).map(|response| &response[..3]).collect()
}

fn reset(stream: TcpStream) {
    let at_once = libc::linger { l_onoff: 1, l_linger: 0 };
    let (value, size) = ((&raw const at_once).cast(), size_of_val(&at_once) as u32);
    let (level, name) = (libc::SOL_SOCKET, libc::SO_LINGER);
    // SAFETY: the option is a `linger`, which outlives the call.
    let status = unsafe { libc::setsockopt(stream.as_raw_fd(), level, name, value, size) };
    assert_eq!(status, 0);
}

#[test]
fn curl_is_served_on_one_connection() {
    let server = Server::start(example("http"));
    let url = |path| format!("http://127.0.0.1:{}/{path}", server.port);
    let mut curl = Command::new("curl");
    curl.args(["-q", "-sS", "--noproxy", "*", "-w", "%{num_connects}\n"]);
    Outcome::of(curl.args([url(""), url("missing"), url("?again")]))
        .succeeds()
        .stdout_is("hello\n1\n404 Not Found\n0\nhello\n0\n");
}

#[test]
fn bad_clients_are_refused_and_leave_nothing_behind() {
    let server = Server::start(example("http").cpus(2));
    let post = |headers: &str, body: &str| format!("POST / HTTP/1.1\r\n{headers}\r\n\r\n{body}");
    let body = "x".repeat(20_000);
    let cases = [
        (post("Content-Length: 20000", &body) + LAST_REQUEST, &["200", "200"][..]),
        (post("Expect: 100-continue", LAST_REQUEST), &["100", "200", "200"]),
        (format!("PUT / HTTP/1.1\r\n\r\n{LAST_REQUEST}"), &["501", "200"]),
        ("\x01 nonsense\r\n\r\n".into(), &["400"]),
        (post("Content-Length: +1", "x"), &["400"]),
        (post("Content-Length: 1\r\nContent-Length: 2", "x"), &["400"]),
        (post("Content-Length: 9999999", ""), &["413"]),
        (post("Transfer-Encoding: chunked", ""), &["411"]),
        (post(&format!("Long: {body}"), ""), &["431"]),
        (post(&["A: b"; 100].join("\r\n"), ""), &["431"]),
    ];
    assert!(server.ask("HEAD / HTTP/1.0\r\n\r\n").ends_with("\r\n\r\n"));

    let before = server.memory_at_rest();
    for _ in 0..50 {
        for (request, expected) in &cases {
            assert_eq!(statuses(&server.ask(request)), *expected, "{request:.80}");
        }
        let half_closed = server.connect();
        (&half_closed).write_all(b"GET / HTTP/1.1\r\n\r\nGET /cut").unwrap();
        half_closed.shutdown(Shutdown::Write).unwrap();
        let responses = String::from_utf8(all_of(&half_closed)).unwrap();
        assert_eq!(statuses(&responses), ["200", "400"]);

        let mut broken = server.connect();
        broken.write_all(b"GET / HTTP/1.1\r\n\r\nGET /cut").unwrap();
        broken.read_exact(&mut [0]).unwrap();
        reset(broken);
    }
    // If one kind of client kept its connection, that would be over 3 MiB.
    let after = server.memory_at_rest();
    assert!(after < before + (2 << 20), "{before} bytes became {after}");
}

#[test]
fn a_client_that_stalls_is_dropped_while_others_are_served() {
    let server = Server::start(example("http").arg(3));
    let mut stalled = server.connect();
    stalled.write_all(b"GET / HTTP/1.1\r\nHo").unwrap();
    assert_eq!(statuses(&server.ask(LAST_REQUEST)), ["200"]);
    let silent = server.connect();
    assert!(all_of(&stalled).starts_with(b"HTTP/1.1 408"));
    assert!(all_of(&silent).is_empty());
    server.memory_at_rest();
}

#[test]
fn twenty_thousand_short_connections_leave_memory_flat() {
    let server = Server::start(example("http").cpus(2));
    let memory_after = |connections| {
        (0..connections).for_each(|_| assert!(server.ask(LAST_REQUEST).ends_with("hello\n")));
        server.memory_at_rest()
    };
    let (before, after) = (memory_after(500), memory_after(20_000));
    assert!(after < before + (1 << 20), "{before} bytes became {after}");
}
