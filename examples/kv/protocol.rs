//! Redis's protocol, RESP 2. A request is an array of strings, or else words on a line.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

const MAX_LINE: usize = 4096;
const MAX_WORDS: usize = 1 << 16;

/// A command's name, and then its arguments. It is never empty.
pub type Request = Vec<Vec<u8>>;

#[derive(Debug, PartialEq)]
pub enum Reply {
    Status(&'static str),
    Error(String),
    Count(usize),
    Value(Option<Vec<u8>>),
}

impl Reply {
    pub fn write(&self, output: &mut Vec<u8>) {
        match self {
            Self::Status(text) => output.extend(["+", text, "\r\n"].concat().bytes()),
            Self::Error(text) => output.extend(["-ERR ", text, "\r\n"].concat().bytes()),
            Self::Count(count) => output.extend(format!(":{count}\r\n").bytes()),
            Self::Value(None) => output.extend(b"$-1\r\n"),
            Self::Value(Some(value)) => write_string(value, output),
        }
    }
}

pub fn write_request(words: &[impl AsRef<[u8]>], output: &mut Vec<u8>) {
    output.extend(format!("*{}\r\n", words.len()).bytes());
    words.iter().for_each(|word| write_string(word.as_ref(), output));
}

fn write_string(bytes: &[u8], output: &mut Vec<u8>) {
    output.extend(format!("${}\r\n", bytes.len()).bytes());
    output.extend_from_slice(bytes);
    output.extend(b"\r\n");
}

pub fn number<T: core::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Reads requests that arrive in pieces.
pub struct Parser {
    /// The most bytes in the words of one request.
    limit: usize,
    words: Request,
    missing: usize,
    size: usize,
}

impl Parser {
    pub fn new(limit: usize) -> Self {
        Self { limit, words: Vec::new(), missing: 0, size: 0 }
    }

    /// Takes from `input` up to the end of a request. With `None`, call it again with what is left
    /// and more.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Request>, &'static str> {
        while self.missing > 0 || self.words.is_empty() {
            let Some(end) = input.iter().take(MAX_LINE).position(|&byte| byte == b'\n') else {
                return if input.len() < MAX_LINE { Ok(None) } else { Err("the line is too long") };
            };
            let (line, mut rest) = (input[..end].trim_ascii_end(), &input[end + 1..]);
            match line {
                [b'$', digits @ ..] if self.missing > 0 => {
                    let length =
                        number::<usize>(digits).filter(|&length| length <= self.limit - self.size);
                    let length = length.ok_or("the request is too long")?;
                    let Some(word) = rest.split_off(..length + 2) else { return Ok(None) };
                    self.words.push(word.strip_suffix(b"\r\n").ok_or("expected CRLF")?.into());
                    (self.missing, self.size) = (self.missing - 1, self.size + length);
                }
                _ if self.missing > 0 => return Err("expected '$'"),
                [b'*', digits @ ..] => {
                    let count = number(digits).filter(|&count| count <= MAX_WORDS);
                    self.missing = count.ok_or("expected a count of words")?;
                }
                _ => {
                    let words = line.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty());
                    self.words = words.map(Vec::from).collect();
                }
            }
            *input = rest;
        }
        self.size = 0;
        Ok(Some(mem::take(&mut self.words)))
    }
}
