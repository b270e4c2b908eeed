//! Fetches several files at once, one goroutine each, and prints what `cksum` would for each.
//!
//!     burrow run download --outbound -- http://10.0.2.2:8000/a.iso http://example.org/
//!
//! The host's own loopback is 10.0.2.2.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::{format, vec, vec::Vec};
use burrow::io::{self, Error, ErrorKind, Read, Write};
use burrow::{env, eprintln, go, net::TcpStream, println, process, time::Duration};
use httparse::{EMPTY_HEADER, Response, Status};

const PATIENCE: Duration = Duration::from_secs(30);

#[burrow::main]
fn main() {
    let start = |url: alloc::string::String| (url.clone(), go(move || fetch(url.trim())));
    let downloads: Vec<_> = env::args().skip(1).map(start).collect();
    if downloads.is_empty() {
        eprintln!("usage: download http://HOST[:PORT]/PATH...");
        process::exit(2);
    }
    let mut status = 0;
    for (url, download) in downloads {
        match download.join() {
            Ok(sum) => println!("{} {} {url}", sum.value(), sum.length),
            Err(error) => {
                eprintln!("{url}: {error}");
                status = 1;
            }
        }
    }
    process::exit(status);
}

fn fetch(url: &str) -> io::Result<Checksum> {
    let rest = url.strip_prefix("http://").filter(|rest| !rest.contains(char::is_whitespace));
    let rest =
        rest.ok_or(Error::other("expected a URL that starts with http:// and has no spaces"))?;
    let rest = rest.split_once('#').map_or(rest, |(rest, _fragment)| rest);
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let mut stream = match host.contains(':') {
        true => TcpStream::connect(host)?,
        false => TcpStream::connect((host, 80))?,
    };
    stream.set_read_timeout(Some(PATIENCE))?;
    // A server may not answer HTTP/1.0 in chunks, so the body is plain bytes.
    stream.write_all(format!("GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())?;

    let (mut buffer, mut filled) = (vec![0; 32 << 10], 0);
    let (head_length, body_length) = loop {
        match stream.read(&mut buffer[filled..])? {
            0 => return Err(Error::other("the response's head is cut short, or over 32 KiB")),
            count => filled += count,
        }
        if let Some(lengths) = parse_head(&buffer[..filled])? {
            break lengths;
        }
    };
    let (mut sum, mut fresh) = (Checksum::default(), head_length..filled);
    loop {
        let missing = body_length.map_or(usize::MAX, |length| length - sum.length);
        sum.add(&buffer[fresh.start..][..fresh.len().min(missing)]);
        if body_length == Some(sum.length) {
            return Ok(sum);
        }
        fresh = match (stream.read(&mut buffer)?, body_length) {
            (0, None) => return Ok(sum),
            (0, Some(length)) => {
                let message = format!("the body ended after {} of {length} bytes", sum.length);
                return Err(Error::new(ErrorKind::UnexpectedEof, message));
            }
            (count, _) => 0..count,
        };
    }
}

/// Once the head is complete: its length, and the body's if it says.
fn parse_head(bytes: &[u8]) -> io::Result<Option<(usize, Option<usize>)>> {
    let mut headers = [EMPTY_HEADER; 100];
    let mut response = Response::new(&mut headers);
    let parsed = response.parse(bytes).map_err(|error| Error::other(format!("not HTTP: {error}")));
    let Status::Complete(head_length) = parsed? else { return Ok(None) };
    if let (Some(code @ (..=199 | 201..)), Some(reason)) = (response.code, response.reason) {
        return Err(Error::other(format!("the server says {code} {reason}")));
    }
    let header = |name| response.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    if header("transfer-encoding").is_some() {
        return Err(Error::other("the server answers HTTP/1.0 in chunks"));
    }
    let body_length = header("content-length").map(|header| {
        let length = str::from_utf8(header.value).ok().and_then(|text| text.parse().ok());
        length.ok_or(Error::other("the Content-Length is not a number"))
    });
    Ok(Some((head_length, body_length.transpose()?)))
}

/// POSIX's `cksum`: a CRC of the bytes, and then of their length.
#[derive(Clone, Copy, Default)]
struct Checksum {
    crc: u32,
    length: usize,
}

impl Checksum {
    fn add(&mut self, bytes: &[u8]) {
        const POLYNOMIAL: u32 = 0x04c1_1db7;
        for &byte in bytes {
            let shift = |crc: u32, _| (crc << 1) ^ ((crc >> 31) * POLYNOMIAL);
            self.crc = (0..8).fold(self.crc ^ (u32::from(byte) << 24), shift);
        }
        self.length += bytes.len();
    }

    fn value(mut self) -> u32 {
        let significant = (usize::BITS - self.length.leading_zeros()).div_ceil(8);
        self.add(&self.length.to_le_bytes()[..significant as usize]);
        !self.crc
    }
}
