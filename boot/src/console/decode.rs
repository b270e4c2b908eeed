//! Splits the bytes of the serial line into the streams and messages of [`burrow_abi::wire`].

use std::{io::BufRead, mem};

use burrow_abi::wire;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Firmware,
    Stdout,
    Stderr,
    Backtrace,
}

#[derive(Debug, PartialEq)]
pub enum Message {
    Text(Stream, Vec<u8>),
    /// The kernel has started.
    Hello,
    WantInput,
    WantSignals,
    Busy,
    Leak,
    /// The guest gives up the connection between its own port and a peer's.
    Abandon(u16, u16),
    Exit(u8),
}

#[derive(Clone, Copy)]
enum State {
    Text,
    /// After an escape.
    Tag,
    /// After a tag that bytes belong to, which are gathered as text.
    Operands(u8),
}

pub struct Decoder {
    stream: Stream,
    state: State,
    /// Text that is not handed out yet.
    text: Vec<u8>,
}

impl Decoder {
    pub fn new() -> Self {
        Self { stream: Stream::Firmware, state: State::Text, text: Vec::new() }
    }

    /// Decodes the next bytes, which may begin and end anywhere.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Vec<Message> {
        let mut messages = Vec::new();
        while let Some((&byte, rest)) = bytes.split_first() {
            // Nearly all bytes are plain text, which is copied up to the next escape in one go.
            if let (Stream::Stdout | Stream::Stderr, State::Text) = (self.stream, self.state) {
                bytes.read_until(wire::ESCAPE, &mut self.text).expect("it reads from memory");
                if self.text.pop_if(|last| *last == wire::ESCAPE).is_some() {
                    self.state = State::Tag;
                }
                continue;
            }
            bytes = rest;
            if self.stream == Stream::Firmware {
                self.firmware_byte(byte, &mut messages);
            } else {
                self.kernel_byte(byte, &mut messages);
            }
        }
        // The other two streams are handed out in whole lines.
        if matches!(self.stream, Stream::Stdout | Stream::Stderr) {
            messages.extend(self.take_text());
        }
        messages
    }

    /// Hands out the text so far. At the end of the input, that may be an unfinished line.
    pub fn take_text(&mut self) -> Option<Message> {
        let is_text = !self.text.is_empty() && !matches!(self.state, State::Operands(_));
        is_text.then(|| Message::Text(self.stream, mem::take(&mut self.text)))
    }

    fn firmware_byte(&mut self, byte: u8, messages: &mut Vec<Message>) {
        self.text.push(byte);
        if self.text.ends_with(wire::HELLO) {
            self.text.truncate(self.text.len() - wire::HELLO.len());
            messages.extend(self.take_text());
            messages.push(Message::Hello);
            self.stream = Stream::Stdout;
        } else if byte == b'\n' {
            messages.extend(self.take_text());
        }
    }

    fn kernel_byte(&mut self, byte: u8, messages: &mut Vec<Message>) {
        match (mem::replace(&mut self.state, State::Text), byte) {
            (State::Operands(tag), _) => {
                self.text.push(byte);
                let port = |high, low| u16::from_be_bytes([high, low]);
                messages.push(match (tag, &self.text[..]) {
                    (wire::EXIT, &[status]) => Message::Exit(status),
                    (wire::ABANDON, &[a, b, c, d]) => Message::Abandon(port(a, b), port(c, d)),
                    _ => return self.state = State::Operands(tag),
                });
                self.text.clear();
            }
            (State::Text, wire::ESCAPE) => self.state = State::Tag,
            (State::Text, _) | (State::Tag, wire::ESCAPE) => {
                self.text.push(byte);
                if self.stream == Stream::Backtrace && byte == b'\n' {
                    messages.extend(self.take_text());
                }
            }
            (State::Tag, tag) => {
                messages.extend(self.take_text());
                match tag {
                    wire::STDOUT => self.stream = Stream::Stdout,
                    wire::STDERR => self.stream = Stream::Stderr,
                    wire::BACKTRACE => self.stream = Stream::Backtrace,
                    wire::WANT_INPUT => messages.push(Message::WantInput),
                    wire::WANT_SIGNALS => messages.push(Message::WantSignals),
                    wire::BUSY => messages.push(Message::Busy),
                    wire::LEAK => messages.push(Message::Leak),
                    wire::EXIT | wire::ABANDON => self.state = State::Operands(tag),
                    _ => {}
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Message::*, Stream::*, *};

    #[test]
    fn messages_do_not_depend_on_where_reads_end() {
        let line =
            b"SeaBIOS\n\xff\xffburrow\xff\xff\xff\xffe!\xffb\t0x1\n\t0x2\n\xffi\xffo?\xffs\xffa\0\x50\xff\x01\xffx\xff";
        for size in 1..=line.len() {
            let mut decoder = Decoder::new();
            let messages: Vec<_> =
                line.chunks(size).flat_map(|chunk| decoder.feed(chunk)).collect();
            let expected = [
                Text(Firmware, b"SeaBIOS\n".into()),
                Text(Firmware, vec![0xff]),
                Hello,
                Text(Stdout, vec![0xff]),
                Text(Stderr, b"!".into()),
                Text(Backtrace, b"\t0x1\n".into()),
                Text(Backtrace, b"\t0x2\n".into()),
                WantInput,
                Text(Stdout, b"?".into()),
                WantSignals,
                Abandon(80, 0xff01),
                Exit(255),
            ];
            assert_eq!(messages, expected, "reads of {size} bytes");
        }
    }
}
