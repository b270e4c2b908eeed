//! An HTTP/1.1 server with keep-alive, and a goroutine for each connection.
//!
//!     burrow run http --publish 8080:80 [-- SECONDS]
//!     curl localhost:8080/ localhost:8080/stats
//!
//! A client has SECONDS, or else 30, to send each request.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::{format, string::String, vec, vec::Vec};
use burrow::io::{self, ErrorKind, Read, Write};
use burrow::net::{TcpListener, TcpStream};
use burrow::time::{Duration, Instant};
use burrow::{env, eprintln, go, println, runtime};
use core::fmt::Write as _;
use httparse::{EMPTY_HEADER, Request, Status};

const MAX_HEAD: usize = 8 << 10;
const MAX_HEADERS: usize = 64;
const MAX_BODY: usize = 1 << 20;

#[burrow::main]
fn main() -> io::Result<()> {
    let seconds = env::args().nth(1).map_or(Some(30), |text| text.parse().ok().filter(|&n| n > 0));
    let patience = Duration::from_secs(seconds.ok_or(io::Error::other("usage: http [SECONDS]"))?);
    let listener = TcpListener::bind("0.0.0.0:80")?;
    println!("listening on port 80");
    loop {
        let (stream, peer) = listener.accept()?;
        go(move || {
            if let Err(error) = serve(stream, patience) {
                eprintln!("{peer}: {error}");
            }
        });
    }
}

fn route(method: &str, path: &str) -> Response {
    match (method, path.split_once('?').map_or(path, |(path, _query)| path)) {
        ("GET" | "HEAD" | "POST", "/") => Response { status: "200 OK", body: "hello\n".into() },
        ("GET" | "HEAD" | "POST", "/stats") => {
            let (goroutines, bytes) = (runtime::num_goroutine(), runtime::mem_stats().in_use);
            Response { status: "200 OK", body: format!("{goroutines} goroutines\n{bytes} bytes\n") }
        }
        ("GET" | "HEAD" | "POST", _) => Response::plain("404 Not Found"),
        _ => Response::plain("501 Not Implemented"),
    }
}

/// Answers requests until the client is done, or one of them cannot be understood.
fn serve(stream: TcpStream, patience: Duration) -> io::Result<()> {
    stream.set_write_timeout(Some(patience))?;
    let mut client = Client { stream, buffer: vec![0; MAX_HEAD], filled: 0 };
    let mut text = String::with_capacity(256);
    loop {
        let (response, head) = match client.next_request(Instant::now() + patience) {
            Ok(answer) => answer,
            Err(Stop::Refuse(status)) => (Response::plain(status), Head::default()),
            Err(Stop::Done) => return Ok(()),
            Err(Stop::Broken(error)) => return Err(error),
        };
        response.write(&head, &mut text);
        client.stream.write_all(text.as_bytes())?;
        if !head.keep_alive {
            return Ok(());
        }
    }
}

struct Response {
    status: &'static str,
    body: String,
}

impl Response {
    fn plain(status: &'static str) -> Self {
        Self { status, body: format!("{status}\n") }
    }

    fn write(&self, head: &Head, text: &mut String) {
        text.clear();
        text.extend(["HTTP/1.1 ", self.status, "\r\nContent-Type: text/plain; charset=utf-8\r\n"]);
        _ = write!(text, "Content-Length: {}\r\n", self.body.len());
        text.push_str(if head.keep_alive { "\r\n" } else { "Connection: close\r\n\r\n" });
        text.push_str(if head.omits_body { "" } else { &self.body });
    }
}

/// What a request's head says about the exchange.
#[derive(Default)]
struct Head {
    keep_alive: bool,
    omits_body: bool,
    expects_continue: bool,
    body_length: usize,
}

/// Why there is no further request.
enum Stop {
    Done,
    Refuse(&'static str),
    Broken(io::Error),
}

const BAD_REQUEST: Stop = Stop::Refuse("400 Bad Request");
const HEAD_TOO_LARGE: Stop = Stop::Refuse("431 Request Header Fields Too Large");

impl Head {
    fn of(request: &Request) -> Result<Self, Stop> {
        let values = |name| {
            let headers = request.headers.iter();
            headers.filter(move |it| it.name.eq_ignore_ascii_case(name)).map(|it| it.value)
        };
        let has = |name, word: &[u8]| {
            let mut words = values(name).flat_map(|value| value.split(|&byte| byte == b','));
            words.any(|it| it.trim_ascii().eq_ignore_ascii_case(word))
        };
        let body_length = match values("content-length").collect::<Vec<_>>()[..] {
            [] => 0,
            [digits] if digits.iter().all(u8::is_ascii_digit) => {
                String::from_utf8_lossy(digits).parse().map_err(|_| BAD_REQUEST)?
            }
            _ => return Err(BAD_REQUEST),
        };
        if values("transfer-encoding").next().is_some() {
            return Err(Stop::Refuse("411 Length Required"));
        } else if body_length > MAX_BODY {
            return Err(Stop::Refuse("413 Content Too Large"));
        }
        Ok(Self {
            keep_alive: request.version == Some(1) && !has("connection", b"close"),
            omits_body: request.method == Some("HEAD"),
            expects_continue: has("expect", b"100-continue"),
            body_length,
        })
    }
}

struct Client {
    stream: TcpStream,
    buffer: Vec<u8>,
    filled: usize,
}

impl Client {
    /// Reads a request, and works out its response.
    fn next_request(&mut self, deadline: Instant) -> Result<(Response, Head), Stop> {
        if self.filled == 0 {
            // Between requests, a client may leave or fall silent.
            self.fill(deadline).map_err(|_| Stop::Done)?;
        }
        let (response, head, head_length) = loop {
            let mut headers = [EMPTY_HEADER; MAX_HEADERS];
            let mut request = Request::new(&mut headers);
            match request.parse(&self.buffer[..self.filled]) {
                Ok(Status::Complete(length)) => {
                    let response = route(request.method.unwrap(), request.path.unwrap());
                    break (response, Head::of(&request)?, length);
                }
                Ok(Status::Partial) if self.filled < MAX_HEAD => self.fill(deadline)?,
                Ok(Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                    return Err(HEAD_TOO_LARGE);
                }
                Err(_) => return Err(BAD_REQUEST),
            }
        };
        if head.expects_continue {
            self.stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").map_err(Stop::Broken)?;
        }
        // No route wants the body. What follows it is the next request.
        let mut unwanted = head_length + head.body_length;
        while unwanted > self.filled {
            unwanted -= core::mem::take(&mut self.filled);
            self.fill(deadline)?;
        }
        self.buffer.copy_within(unwanted..self.filled, 0);
        self.filled -= unwanted;
        Ok((response, head))
    }

    /// The deadline is for the whole request, so a client cannot stay by sending a byte at a time.
    fn fill(&mut self, deadline: Instant) -> Result<(), Stop> {
        const TIMEOUT: Stop = Stop::Refuse("408 Request Timeout");
        let left = deadline.saturating_duration_since(Instant::now());
        self.stream.set_read_timeout(Some(left)).map_err(|_| TIMEOUT)?;
        match self.stream.read(&mut self.buffer[self.filled..]) {
            Ok(0) => return Err(BAD_REQUEST),
            Ok(count) => self.filled += count,
            Err(error) if error.kind() == ErrorKind::TimedOut => return Err(TIMEOUT),
            Err(error) => return Err(Stop::Broken(error)),
        }
        Ok(())
    }
}
